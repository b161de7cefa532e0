"""An event loop with nothing to do: no Python code runs until the profiler has gone."""

import sys


async def parked(sleep):
    await sleep(1000)  # @parked


async def with_asyncio():
    tasks = [asyncio.create_task(parked(asyncio.sleep)) for _ in range(3)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    await asyncio.wait(tasks)


async def with_trio():
    print("ready", flush=True)
    await parked(trio.sleep)


if sys.argv[1] == "trio":
    import trio

    trio.run(with_trio)
else:
    import asyncio

    import uvloop

    uvloop.new_event_loop().run_until_complete(with_asyncio())
