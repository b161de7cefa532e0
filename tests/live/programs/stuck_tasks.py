"""Tasks in every state, under a loop that is blocked, and a frame with many kinds of value."""

import asyncio
import json
import sys

WHOLE = [
    None, True, False, 0, -7, 2**64 - 1, 0.1, 100.0, 1e100, float("inf"), "", "a\\b\n\0\x1b[2J",
    "é\x85", "日本\u202e\udc80", "😀", b"\0\xff a", (), (1,), [1, "two", [3.5]], {"key": (1, 2)},
]  # fmt: skip


class Account:
    def __repr__(self):
        raise AssertionError("no code of the target may run")


async def inner():
    await asyncio.sleep(1000)


async def outer():
    await inner()


async def follow(awaitable):
    await awaitable


async def spin():
    while True:
        await asyncio.sleep(0)


def block(shared):
    account, impostor = Account(), type("int", (), {})()
    long_text, huge, many, members = "hunter2" * 1000, 2**64, list(range(1000)), {1, 2}
    loop = []
    loop.append(loop)
    deleted = 1
    del deleted
    truth = {f"v{i}": repr(value) for i, value in enumerate(WHOLE)}
    truth["account"] = f"<Account at {id(account):#x}>"
    truth["impostor"] = f"<int at {id(impostor):#x}>"
    truth["huge"] = f"<int at {id(huge):#x}>"
    names = ", ".join(f"v{i}" for i in range(len(WHOLE)))
    space = {"pause": lambda: shared and (print(json.dumps(truth), flush=True), sys.stdin.read())}
    exec(f"def values({names}): pause()", space)
    space["values"](*WHOLE)
    return long_text, many, members


async def main():
    start = asyncio.create_task
    done = start(asyncio.sleep(0), name="done")
    sleeper = start(outer(), name="sleeper\x1b[2J")
    unnamed = start(inner())
    tasks = [
        done,
        start(follow(sleeper), name="follower"),
        start(follow(asyncio.gather(sleeper, unnamed)), name="gatherer"),
        start(spin(), name="spinner"),
        asyncio.tasks._PyTask(outer(), name="in-python"),
    ]
    await asyncio.sleep(0.01)
    tasks.append(start(inner(), name="unstarted"))
    print(json.dumps({task.get_name(): hex(id(task)) for task in asyncio.all_tasks()}))
    block("in a cell")


asyncio.run(main())
