"""How the test programs measure themselves."""

import atexit
import contextlib
import json
import sys
import threading
import time

MB = 2**20
truth = {}
atexit.register(lambda: print(json.dumps(truth)))


@contextlib.contextmanager
def timed(name, clock=time.thread_time):
    start = clock()
    yield
    truth[name] = truth.get(name, 0) + clock() - start


def repeats(work, seconds):
    """How many times to call work() so that it takes about this long on this machine."""
    start, count = time.thread_time(), 0
    while time.thread_time() - start < 0.01:
        work()
        count += 1
    return max(1, int(count * seconds / (time.thread_time() - start)))


def object_bytes(example):
    """The preloaded library sees what is asked for. Arenas and pages show it rounded up."""
    with open("/proc/self/maps") as maps:
        step = 1 if "libscalene-bpf.so" in maps.read() else 16
    return -(-sys.getsizeof(example) // step) * step


def wait_for_profiler():
    if "--wait" in sys.argv:
        print("ready", flush=True)
        sys.stdin.readline()


def run(main):
    wait_for_profiler()
    if "--thread" in sys.argv:
        worker = threading.Thread(target=main)
        worker.start()
        worker.join()
    else:
        main()
