"""Two threads that want the GIL all the time. Whatever is not CPU time is waiting for it."""

import threading
import time

from measuring import timed, truth, wait_for_profiler


def first():
    with timed("first_wall", time.monotonic), timed("first_cpu"):
        while time.monotonic() < end:  # @first
            sum(range(100))  # @first


def second():
    with timed("second_wall", time.monotonic), timed("second_cpu"):
        while time.monotonic() < end:  # @second
            sum(range(100))  # @second


wait_for_profiler()
end = time.monotonic() + 1
threads = [threading.Thread(target=first), threading.Thread(target=second)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()  # @join
for name in ("first", "second"):
    truth[name] = truth[f"{name}_wall"] - truth[f"{name}_cpu"]
