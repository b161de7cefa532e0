"""One of an agent's processes. It obeys each line of its input, and prints a figure."""

import os
import sys
import time

kept = []


def spin():
    start = time.thread_time()
    while time.thread_time() - start < 1:
        sum(range(100000))  # @spin
    return time.thread_time() - start


def keep():
    kept.append(b"x" * (32 << 20))  # @keep
    return 32


def leak():
    print(flush=True)
    while True:
        kept.append(b"x" * 8192)  # @leak
        time.sleep(0.01)


def fork():
    if not os.fork():
        time.sleep(0.3)  # @child
        os._exit(0)
    return os.wait()[0]


def become():
    os.execve(sys.executable, [sys.executable, __file__], {"OTEL_SERVICE_NAME": "successor"})


print("ready", flush=True)
for line in sys.stdin:  # @wait
    print(globals()[line.strip()](), flush=True)
