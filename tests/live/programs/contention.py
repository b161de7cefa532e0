"""Two threads that want the GIL all the time. Off the CPU, they wait for it or for a CPU."""

import threading
import time

from measuring import timed, truth, wait_for_profiler


def queued():
    """How long this thread has stood ready, waiting for a CPU."""
    with open("/proc/thread-self/schedstat") as counts:
        return int(counts.read().split()[1]) / 1e9


def first():
    with timed("first_wall", time.monotonic), timed("first_cpu"):
        while time.monotonic() < end:  # @first
            sum(range(100))  # @first
    truth["first_queued"] = queued()


def second():
    with timed("second_wall", time.monotonic), timed("second_cpu"):
        while time.monotonic() < end:  # @second
            sum(range(100))  # @second
    truth["second_queued"] = queued()


wait_for_profiler()
end = time.monotonic() + 1
threads = [threading.Thread(target=first), threading.Thread(target=second)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()  # @join
for name in ("first", "second"):
    truth[name] = truth[f"{name}_wall"] - truth[f"{name}_cpu"]
