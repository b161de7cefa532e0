"""Runs one load for ever, and keeps its counts in a file. Arguments: the load and that file."""

from __future__ import annotations

import asyncio
import mmap
import os
import pickle
import sqlite3
import sys
import threading
import time
import xml.etree.ElementTree as ElementTree
from typing import Callable

Count = Callable[[], None]
# The counts: rounds, and the sum and the number of the readings of the host's speed.
COUNTS = 3
READING_PAUSE_SEC = 0.001


def bytecode(count: Count) -> None:
    while True:
        total = 0
        for number in range(5000):
            total += number * number % 7
        count()


def malloc_churn(count: Count) -> None:
    while True:
        for size in range(600, 3600):
            bytes(size)
        count()


def sqlite(count: Count) -> None:
    database = sqlite3.connect(":memory:")
    database.execute("create table t(a, b unique)")
    while True:
        database.executemany("insert into t values(?, ?)", ((n, str(n) * 5) for n in range(200)))
        database.execute("select sum(a) from t where b > '5'").fetchall()
        database.execute("delete from t")
        count()


def xml_and_pickle(count: Count) -> None:
    text = "<a>" + "".join(f'<b c="{n}">{"d" * n * 10}</b>' for n in range(100)) + "</a>"
    while True:
        pickle.loads(pickle.dumps([each.text for each in ElementTree.fromstring(text)]))
        count()


def page_faults(count: Count) -> None:
    block = bytes(1 << 20)
    while True:
        with mmap.mmap(-1, len(block), mmap.MAP_PRIVATE) as memory:
            memory.write(block)
        count()


def asyncio_sockets(count: Count) -> None:
    async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            writer.write(line)

    async def client(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            writer.write(b"message\n")
            await reader.readline()
            count()

    async def main() -> None:
        server = await asyncio.start_server(echo, "127.0.0.1", 0)
        await asyncio.gather(*(client(server.sockets[0].getsockname()[1]) for _ in range(50)))

    asyncio.run(main())


def handoff(count: Count) -> None:
    ping, pong = threading.Lock(), threading.Lock()

    def answer() -> None:
        while pong.acquire():
            ping.release()

    pong.acquire()
    threading.Thread(target=answer, daemon=True).start()
    while True:
        for _ in range(100):
            ping.acquire()
            pong.release()
        count()


def small_reads(count: Count) -> None:
    source = os.open("/dev/zero", os.O_RDONLY)
    while True:
        for _ in range(1000):
            os.read(source, 16)
        count()


LOADS = {
    load.__name__: load
    for load in (
        bytecode,
        malloc_churn,
        sqlite,
        xml_and_pickle,
        page_faults,
        asyncio_sockets,
        handoff,
        small_reads,
    )
}


def time_yardstick() -> float:
    start, total = time.perf_counter(), 0
    for number in range(200):
        total += number * number % 7
    return time.perf_counter() - start


def host_speed() -> float:
    """By the best of three runs of a few microseconds, which has none of our interrupts in it."""
    return 1 / min(time_yardstick(), time_yardstick(), time_yardstick())


def main() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with open(sys.argv[2], "r+b") as file:
        counts = memoryview(mmap.mmap(file.fileno(), 8 * COUNTS)).cast("Q")
    next_reading = 0.0

    def count() -> None:
        nonlocal next_reading
        counts[0] += 1
        if (now := time.perf_counter()) >= next_reading:
            next_reading = now + READING_PAUSE_SEC
            counts[1] += round(host_speed())
            counts[2] += 1

    LOADS[sys.argv[1]](count)


if __name__ == "__main__":
    main()
