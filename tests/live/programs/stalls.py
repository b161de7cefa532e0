"""Holds an event loop in the ways that are named, and keeps it busy or idle in others."""

import asyncio
import contextlib
import gc
import multiprocessing
import sys
import threading
import time

from measuring import repeats, truth, wait_for_profiler


@contextlib.contextmanager
def held(name):
    start = time.monotonic()
    yield
    truth.setdefault(name, []).append(time.monotonic() - start)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:  # @spin
        sum(range(50))  # @spin


async def sleeper():
    with held("sleep"):
        time.sleep(0.1)  # @sleep


async def sleeps():
    # One after another, with no poll in between.
    await asyncio.gather(sleeper(), sleeper())


async def dozes():
    await asyncio.sleep(0.2)
    with held("doze"):
        time.sleep(0.3)  # @doze


async def computes():
    for _ in range(2):
        with held("spin"):
            spin(0.13)
        await asyncio.sleep(0)


async def chats():
    with held("chat"):
        for _ in range(40):
            time.sleep(0.003)  # @chat


def hog(count):
    with held("hog"):
        sum(range(count))  # @hog


async def starves():
    count = 10_000 * repeats(lambda: sum(range(10_000)), 0.35)
    thread = threading.Timer(0.02, hog, [count])
    thread.start()
    while thread.is_alive():
        await asyncio.sleep(0.005)


async def collects():
    gc.disable()
    heap = []
    while "collect" not in truth or truth["collect"][-1] < 0.15:
        for _ in range(100):
            heap.append([[] for _ in range(10_000)])
            await asyncio.sleep(0)
        with held("collect"):
            gc.collect()  # @collect
        await asyncio.sleep(0)
    gc.freeze()
    while heap.pop() and heap:
        await asyncio.sleep(0)


async def churns():
    end = time.monotonic() + 0.15
    while time.monotonic() < end:
        await asyncio.sleep(0)


async def brief(work, seconds):
    work(seconds)


async def behaves():
    await asyncio.gather(*(brief(spin, 0.002) for _ in range(75)))
    await asyncio.gather(*(brief(time.sleep, 0.04) for _ in range(4)))
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[0.15])
    child.start()
    waiting = asyncio.get_running_loop().run_in_executor(None, time.sleep, 0.15)
    await asyncio.gather(waiting, asyncio.sleep(0.15))


async def main(names):
    for name in names:
        await asyncio.sleep(0.03)
        await globals()[name]()


kind, *names = [word for word in sys.argv[1:] if word != "--wait"]
if kind != "asyncio":
    import uvloop
wait_for_profiler()
if kind == "asyncio":
    asyncio.run(main(names))
elif kind == "uvloop":
    uvloop.run(main(names))
else:
    uvloop.new_event_loop().run_until_complete(main(names))
