"""Churn, kept objects, kept C blocks and one large block. The argument says where they happen."""

import json
import multiprocessing
import sys
import threading
import time

MB = 2**20
kept = []


def work():
    size = 3000
    for _ in range(100_000):
        bytes(size)  # @churn
    objects, blocks = [None] * 300_000, [None] * 20_000
    for i in range(len(objects)):
        objects[i] = bytes(size // 30 + 11)  # @objects
    for i in range(len(blocks)):
        blocks[i] = b"x" * (size // 2)  # @blocks
    large = b"x" * (size * 10_000)  # @large
    kept.extend((objects, blocks, large))
    truth = {
        "churn": 100_000 * sys.getsizeof(bytes(size)) / MB,
        "objects": len(objects) * sys.getsizeof(objects[0]) / MB,
        "blocks": len(blocks) * sys.getsizeof(blocks[0]) / MB,
        "large": sys.getsizeof(large) / MB,
    }
    time.sleep(0.05)
    print(json.dumps(truth), flush=True)


if __name__ == "__main__":
    where = sys.argv[1]
    if "--wait" in sys.argv:
        print("ready", flush=True)
        sys.stdin.readline()
    if where == "main":
        work()
    else:
        kind = threading.Thread if where == "thread" else multiprocessing.get_context(where).Process
        worker = kind(target=work)
        worker.start()
        worker.join()
