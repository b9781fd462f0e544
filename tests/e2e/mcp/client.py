"""Makes calls through the official SDK, of either era: client.py MODE CALLS COMMAND..."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import mcp
from mcp import types

mode, calls, command, *args = sys.argv[1:]


async def sample(*_):
    return types.CreateMessageResult(
        role="assistant", model="none", content=types.TextContent(type="text", text="Paris")
    )


async def elicit(*_):
    return types.ElicitResult(action="decline")


async def roots(*_):
    return types.ListRootsResult(roots=[types.Root(uri=f"file://{os.getcwd()}")])


@asynccontextmanager
async def connect():
    server = mcp.StdioServerParameters(command=command, args=args, env=dict(os.environ))
    callbacks = {"sampling_callback": sample, "elicitation_callback": elicit, "list_roots_callback": roots}
    if mode == "old":
        async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams, **callbacks) as session:
            yield session, (await session.initialize()).protocolVersion
    else:
        async with mcp.Client(server, **callbacks) as client:
            yield client, client.protocol_version


async def main():
    results = []
    async with connect() as (client, version):
        await client.list_tools()
        for together in json.loads(calls):
            results += await asyncio.gather(*(client.call_tool(*call) for call in together))
    print(json.dumps({"version": version, "results": [it.model_dump(mode="json", by_alias=True) for it in results]}))


asyncio.run(main())
