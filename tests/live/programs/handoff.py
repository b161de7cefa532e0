"""Two threads that switch as fast as they can, and then one long wait in the same library call."""

import queue
import threading
import time

from measuring import timed

ping, pong = queue.Queue(), queue.Queue()
ROUNDS = 30_000


def echo():
    for _ in range(ROUNDS):
        pong.put(ping.get())
    time.sleep(0.4)
    pong.put(None)


threading.Thread(target=echo).start()
with timed("fast", time.monotonic), timed("fast_cpu"):
    for i in range(ROUNDS):  # @fast
        ping.put(i)  # @fast
        pong.get()  # @fast
with timed("slow", time.monotonic):
    pong.get()  # @slow
