import asyncio
import sys
import time

from measuring import timed, truth, wait_for_profiler


async def fetch():
    with timed("fetch", time.monotonic):
        await asyncio.sleep(0.6)  # @fetch


async def outer():
    await fetch()  # @outer


async def rows():
    with timed("rows", time.monotonic):
        await asyncio.sleep(0.9)  # @rows
    yield


async def reader():
    async for _ in rows():
        pass


async def compute():
    await asyncio.sleep(0.9)
    with timed("compute"):
        sum(range(10_000_000))  # @compute


async def main(count):
    tasks = [asyncio.create_task(outer(), name=f"fetch-{n}") for n in range(count)]
    await asyncio.gather(*tasks, reader(), reader(), compute())
    truth["fetchers"] = count


wait_for_profiler()
asyncio.run(main(int(sys.argv[1])))
