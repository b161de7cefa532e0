"""Fifty clients talking to an echo server on loopback: system calls, and many suspended tasks."""

import asyncio
import sys

MESSAGES = 400 * (int(sys.argv[1]) if sys.argv[1:] else 1)


async def echo(reader, writer):
    while line := await reader.readline():
        writer.write(line)
    writer.close()


async def client(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for number in range(MESSAGES):
        writer.write(b"message %d\n" % number)
        await reader.readline()
    writer.close()


async def main():
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        await asyncio.gather(*(client(port) for _ in range(50)))


asyncio.run(main())
