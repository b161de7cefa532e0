"""Plants holders of each kind and then waits. With "traced" it prints tracemalloc's size of each.

Usage: holders.py SCALE plain|traced
"""

import _tracemalloc as tracemalloc  # The module itself needs more than a minimal build has.
import collections
import functools
import gc
import json
import sys
import threading

try:
    from array import array
except ImportError:
    array = None
try:
    import numpy
except ImportError:
    numpy = None

N = int(sys.argv[1])
sizes = {}


class Order:
    def __init__(self, number):
        self.number = number + 1000
        self.note = f"order number {number}"


class Point:
    __slots__ = ("x", "y")


class Store:
    __slots__ = ("rows",)


class Part:
    pass


class Settings:
    pass


def planted(path, make):
    before = tracemalloc.get_traced_memory()[0]
    holder = make()
    sizes[path] = (tracemalloc.get_traced_memory()[0] - before) / 2**20
    return holder


def point(number):
    made = Point()
    made.x, made.y = number / 2, number / 3
    return made


def remembering():
    seen = {f"seen {i}" for i in range(N)}
    return lambda key: key in seen


def filled_cache():
    @functools.lru_cache(maxsize=N)
    def render(number):
        return f"page {number} " * 4

    for number in range(N):
        render(number + 1000)
    return render


def producing():
    pending = [str(i) * 5 for i in range(N)]
    yield
    yield pending


def started(generator):
    next(generator)
    return generator


def work(ready):
    batch = planted("<thread loader>.work().batch", lambda: [(i, str(i)) for i in range(N)])
    ready.set()
    threading.Event().wait()
    return batch


gc.disable()
if sys.argv[2] == "traced":
    tracemalloc.start()

CACHE = planted(
    "__main__.CACHE",
    lambda: {f"secret{i}": {"id": i + 1000, "tags": [str(i), i / 2]} for i in range(N)},
)
QUEUE = planted("__main__.QUEUE", lambda: collections.deque(bytes(100 + i % 9) for i in range(N)))
store = Store()
store.rows = planted("__main__.store.rows", lambda: [point(i) for i in range(N)])
app = Part()
app.registry = Part()
app.registry.orders = planted("__main__.app.registry.orders", lambda: [Order(i) for i in range(N)])
is_known = planted("__main__.is_known.<closure>.seen", remembering)
render = planted("__main__.render", filled_cache)
Settings.table = planted("__main__.Settings.table", lambda: tuple(10**30 + i for i in range(N)))
RECENT = planted(
    "__main__.RECENT", lambda: collections.OrderedDict((i + 1000, f"é{i}") for i in range(N))
)
stream = planted("__main__.stream.producing().pending", lambda: started(producing()))
RAW = planted("__main__.RAW", lambda: bytearray(b"x" * N * 40))
if array:
    REALS = planted("__main__.REALS", lambda: array("d", [1.0]) * N * 5)
if numpy:
    ARRAYS = planted("__main__.ARRAYS", lambda: [numpy.ones((N // 100, 8)) for _ in range(100)])
    VIEW = planted("__main__.VIEW", lambda: numpy.ones(N * 10)[::2])
    LABELS = planted(
        "__main__.LABELS", lambda: numpy.array([f"label {i}" for i in range(N)], dtype=object)
    )
ready = threading.Event()
threading.Thread(target=work, args=[ready], name="loader", daemon=True).start()
ready.wait()

print(json.dumps(sizes), flush=True)
sys.stdin.readline()
