"""An OTLP/HTTP receiver, on OpenTelemetry's own protobuf classes.

receiver.py ANSWER,ANSWER… [CERTIFICATE KEY] answers each request in turn as it is told, and then
with success. It prints its port, and then each request as JSON.
"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

answers = [it for it in sys.argv[1].split(",") if it]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = MessageToDict(ExportTraceServiceRequest.FromString(body))
        headers = {name.lower(): value for name, value in self.headers.items()}
        print(json.dumps({"path": self.path, "headers": headers, **request}), flush=True)

        answer, response = answers.pop(0) if answers else "200", ExportTraceServiceResponse()
        if answer == "hang up":
            return
        if answer == "partial":
            response.partial_success.rejected_spans = 1
            response.partial_success.error_message = "too old\x1b[2J"
        reply = b"<html>Sign in</html>" if answer == "page" else response.SerializeToString()
        self.send_response(int(answer) if answer.isdigit() else 200)
        if answer == "429":
            self.send_header("Retry-After", "3600")
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


server = HTTPServer(("127.0.0.1", 0), Handler)
if sys.argv[2:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, "ready", flush=True)
server.serve_forever()
