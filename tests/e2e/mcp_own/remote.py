"""A streamable HTTP server whose tools misbehave as their names say. Prints its port, then each request."""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

sessions = []
owed = {}


def event(message):
    return f"data: {json.dumps(message)}\r\n\r\n"


def result(request, text):
    return {"jsonrpc": "2.0", "id": request["id"], "result": {"content": [{"type": "text", "text": text}]}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body="", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body, indent=1)).encode())

    def do_DELETE(self):
        print("DELETE", self.headers["Mcp-Session-Id"], flush=True)
        self.answer(200)

    def do_GET(self):
        news = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "news"}}
        message = owed.pop(self.headers["Last-Event-ID"], news)
        self.answer(200, "retry: 999999\n" + event(message), "text/event-stream")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/old":
            return self.answer(307, Location="/mcp")
        method, params = request["method"], request.get("params", {})
        tool, session = params.get("name"), self.headers["Mcp-Session-Id"]
        print(method, tool, session, self.headers["MCP-Protocol-Version"], flush=True)
        reply = {"jsonrpc": "2.0", "id": request.get("id")}
        if method == "initialize":
            sessions.append(f"s{len(sessions)}")
            about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "m", "version": "1"}}
            self.answer(200, {**reply, "result": about}, Mcp_Session_Id=sessions[-1])
        elif "id" not in request:
            self.answer(202)
        elif method == "tools/list":
            schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
            self.answer(200, {**reply, "result": {"tools": [{"name": "mirror", "inputSchema": schema}]}})
        elif tool == "mirror" and "Mcp-Param-Region" not in self.headers:
            self.answer(400, {**reply, "error": {"code": -32020, "message": "mismatch"}})
        elif tool == "expire" and session == "s0":
            self.answer(404)
        elif tool == "resume":
            owed["e1"] = result(request, "resumed")
            self.answer(200, "id: e1\nretry: 10\ndata:\n\nid: e2\ndata: {", "text/event-stream")
        elif tool == "drop":
            self.answer(200, ": nothing\n\n", "text/event-stream")
        elif tool == "flood":
            self.answer(200, "data: " + "x" * (33 << 20), "text/event-stream")
        elif tool == "elsewhere":
            self.answer(307, Location=f"http://localhost:{self.server.server_port}/mcp")
        elif tool == "hang":
            self.answer(200, ": wait\n\n", "text/event-stream")
            self.rfile.read()
            print("closed", flush=True)
        elif tool == "private" and self.headers["Authorization"] != "Bearer made-up-key-1":
            self.answer(401, WWW_Authenticate="Bearer")
        else:
            self.answer(200, event(result(request, str(self.headers))), "text/event-stream")


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if sys.argv[1:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, "ready", flush=True)
server.serve_forever()
