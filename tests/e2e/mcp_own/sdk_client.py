"""Usage: TOOL ARGUMENTS COMMAND... Calls a tool through the installed SDK, and prints the revision and the result."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import mcp
from mcp.client.stdio import stdio_client

tool, arguments, program, *words = sys.argv[1:]
server = mcp.StdioServerParameters(command=program, args=words, env=dict(os.environ))


@asynccontextmanager
async def connect():
    if hasattr(mcp, "Client"):
        async with mcp.Client(server) as client:
            yield client, client.protocol_version
    else:
        async with stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
            yield session, (await session.initialize()).protocolVersion


async def main():
    async with connect() as (client, version):
        assert tool in [it.name for it in (await client.list_tools()).tools]
        result = await client.call_tool(tool, json.loads(arguments))
        print(version, result.content[0].text)


asyncio.run(asyncio.wait_for(main(), 120))
