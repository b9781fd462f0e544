"""The official SDK's streamable HTTP server, on a port that it prints."""

import socket
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import Field

server = MCPServer("echo")


@server.tool()
def echo(message: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Message"})]) -> str:
    return f"Echo: {message}"


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], "ready", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
