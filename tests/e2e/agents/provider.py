"""Anthropic, OpenAI and Google on the loopback's port 443, with a model that follows a script.

Usage: provider.py DIR, where DIR holds cert.pem, key.pem and script.json. Each request is added to DIR/requests.jsonl.

The script is a list of [cue, turns]. A request that offers tools gets the next turn of the first entry whose cue it
quotes. A turn is a closing message, or a list of [tool, arguments]. NONCE in a message stands for the one in a
worker's prompt.
"""

import base64
import itertools
import json
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DIR = Path(sys.argv[1])
LOCK = threading.Lock()
IDS = itertools.count()


def next_turn(text, has_tools):
    with LOCK:
        script = json.loads((DIR / "script.json").read_text())
        for cue, turns in script:
            if has_tools and turns and cue in text:
                turn = turns.pop(0)
                (DIR / "script.json").write_text(json.dumps(script))
                nonce = re.search(r"Nonce: (\w+)", text)
                return turn.replace("NONCE", nonce[1]) if nonce and isinstance(turn, str) else turn
    return "Nothing to add."


def anthropic(request, turn):
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = {"id": f"msg_{next(IDS)}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    yield {"type": "message_start", "message": {**message, "model": request["model"]}}
    if isinstance(turn, str):
        stop, blocks = "end_turn", [({"type": "text", "text": ""}, {"type": "text_delta", "text": turn})]
    else:
        stop, blocks = "tool_use", []
        for name, arguments in turn:
            start = {"type": "tool_use", "id": f"toolu_{next(IDS)}", "name": name, "input": {}}
            blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def openai(request, turn):
    response = {"id": f"resp_{next(IDS)}", "model": request["model"]}
    yield {"type": "response.created", "response": response}
    if isinstance(turn, str):
        items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}]
    else:
        items = [
            {"type": "custom_tool_call", "name": name, "input": arguments, "call_id": f"call_{next(IDS)}"}
            if isinstance(arguments, str)
            else {
                "type": "function_call",
                "name": name,
                "arguments": json.dumps(arguments),
                "call_id": f"call_{next(IDS)}",
            }
            for name, arguments in turn
        ]
    for item in items:
        yield {"type": "response.output_item.done", "item": {**item, "id": f"item_{next(IDS)}"}}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.completed", "response": {**response, "status": "completed", "usage": usage}}


def google(turn):
    parts = [{"text": turn}] if isinstance(turn, str) else [{"functionCall": {"name": n, "args": a}} for n, a in turn]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
        "modelVersion": "gemini-2.5-pro",
    }


def jwt(name):
    auth = {"chatgpt_account_id": "made-up-account", "chatgpt_user_id": "made-up-user", "chatgpt_plan_type": "plus"}
    claims = {"exp": 4102444800, "email": "test@example.invalid", "https://api.openai.com/auth": auth}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJub25lIn0.{payload}.{name}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def read_body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def send(self, text, status=200, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    def stream(self, events):
        lines = ((f"event: {it['type']}\n" if "type" in it else "") + f"data: {json.dumps(it)}\n\n" for it in events)
        self.send("".join(lines), kind="text/event-stream")

    def answer(self):
        text, path, host = self.read_body().decode(errors="replace"), self.path.split("?")[0], self.headers["host"]
        login = " ".join(self.headers[name] or "" for name in ("authorization", "x-api-key", "x-goog-api-key"))
        with LOCK, open(DIR / "requests.jsonl", "a") as log:
            print(json.dumps({"host": host, "path": path, "login": login.strip(), "body": text}), file=log)
        request = json.loads(text) if text.startswith("{") else {}
        if path.endswith("/token"):
            access = jwt("renewed-access") if "openai" in host else "renewed-access"
            tokens = {"access_token": access, "refresh_token": "renewed-refresh", "expires_in": 36000}
            self.send(
                json.dumps({**tokens, "id_token": jwt("id"), "token_type": "Bearer", "scope": request.get("scope")})
            )
        elif path.endswith("/v1/messages"):
            self.stream(anthropic(request, next_turn(text, request.get("tools"))))
        elif path.endswith("/responses") and "format" in request.get("text", {}):
            self.stream(openai(request, json.dumps({"title": "A title"})))
        elif path.endswith("/responses") and request:
            self.stream(openai(request, next_turn(text, '"exec_command"' in text or "exec_command(" in text)))
        elif path.endswith(":streamGenerateContent"):
            reply = google(next_turn(text, "functionDeclarations" in text))
            self.stream([{"response": reply} if "request" in request else reply])
        elif path.endswith(":loadCodeAssist"):
            self.send(json.dumps({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "made-up"}))
        elif path.endswith("/accounts/check"):
            routing = dict.fromkeys(["workspace_backend_origin", "account_routing_override"], "NO_CONSTRAINT")
            self.send(json.dumps({"accounts": [{"id": "made-up-account", **routing}]}))
        elif path.endswith("/tokeninfo"):
            self.send(json.dumps({"expires_in": 36000, "scope": "openid"}))
        else:
            self.send("{}", 404)

    do_GET = do_POST = do_HEAD = answer

    def log_message(self, *_):
        pass


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(DIR / "cert.pem", DIR / "key.pem")
server = ThreadingHTTPServer(("127.0.0.1", 443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
print("ready", flush=True)
server.serve_forever()
