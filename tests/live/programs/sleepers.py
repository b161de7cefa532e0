import threading
import time

from measuring import timed, wait_for_profiler

lock = threading.Lock()
lock.acquire()


def sleep():
    time.sleep(1000)  # @sleeper


def block():
    lock.acquire()  # @blocked


for work in (sleep, sleep, sleep, block):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.02)
wait_for_profiler()

with timed("busy"), timed("wall", time.monotonic):
    end = time.thread_time() + 0.6
    while time.thread_time() < end:  # @busy
        sum(range(50_000))  # @busy
