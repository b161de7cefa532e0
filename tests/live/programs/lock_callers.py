import threading
import time
import zlib

from measuring import timed

lock = threading.Lock()
kept = []


def take(held):
    held.wait()
    with lock:  # @lock
        pass


def hold(held, seconds):
    with lock:
        held.set()
        time.sleep(seconds)


def contended(seconds):
    held = threading.Event()
    threading.Thread(target=hold, args=(held, seconds)).start()
    held.wait()
    return held


def patient():
    held = contended(0.9)
    with timed("patient", time.monotonic):
        take(held)  # @patient


def hasty():
    held = contended(0.3)
    with timed("hasty", time.monotonic):
        take(held)


def count():
    total = 0
    for number in range(3_000_000):
        total += number % 7  # @count


def pack():
    kept.append(bytes(40 * 2**20))  # @kept
    zlib.compress(kept[-1])  # @pack


patient()
hasty()
count()
packer = threading.Thread(target=pack)
packer.start()
packer.join()
