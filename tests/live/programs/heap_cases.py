"""Heaps of one shape each. It builds the one that is named, says "ready" and waits."""

import ctypes
import gc
import itertools
import mmap
import os
import random
import sys
import time
import weakref

MB = 1 << 20
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


class Item:
    def __init__(self, size=0):
        self.data = b"x" * size if size else None


def allocate(size):
    return ctypes.memset(libc.malloc(size), 1, size)


def ready():
    print("ready", flush=True)


def instances():
    global ITEMS, DECOYS
    # Where None has a low address, the items of each look like an object with a count and a type.
    DECOYS = [[None, complex, 0, 0] for _ in range(100_000)]
    ITEMS = [Item() for _ in range(int(sys.argv[2]))]


def parts():
    """20 MB each of garbage, of C's blocks, of free space in both allocators, and of a mapping."""
    global FEW, MAPPED
    pieces = [bytes(215) for _ in range(20 * MB // 256)]
    chunks = [allocate(4000) for _ in range(20 * MB // 4000)]
    for _ in range(20 * MB // 30000):
        allocate(30000)
    gc.disable()
    for _ in range(200):
        cycle = Item(MB // 10)
        cycle.me = cycle
    FEW = pieces[::200]
    for chunk in chunks:
        libc.free(chunk)
    MAPPED = mmap.mmap(-1, 200 * MB, mmap.MAP_PRIVATE)
    for offset in range(0, 20 * MB, 4096):
        MAPPED[offset] = 1
        MAPPED[100 * MB + offset]  # This maps the page of zeros, which is nobody's memory.


def sharing():
    """10 MB under each name, but for the weak references and the list that once had it all."""
    global BY_ID, IN_ORDER, OWNER, WEAK, EMPTIED, CHAIN, UNTOUCHED, NEAR, FAR
    NEAR, FAR = Item(10 * MB), [[]]
    FAR[0].append(NEAR.data)
    IN_ORDER = [Item(MB // 100) for _ in range(1000)]
    BY_ID = dict(enumerate(IN_ORDER))
    OWNER = [Item(MB // 100) for _ in range(1000)]
    WEAK = weakref.WeakSet(OWNER)
    EMPTIED = [None] * 1100 + OWNER
    for _ in OWNER:
        EMPTIED.pop()
    CHAIN = Item()
    for _ in range(100_000):
        link = Item()
        link.next, CHAIN.previous = CHAIN, link
        CHAIN = link
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(Item(10 * MB)))
    UNTOUCHED = bytes(500 * MB)


def hostile():
    global ODD
    ODD = type("\x1b[2J</script><b>x", (), {})()
    ODD.data = {"secret key": b"secret value" * MB}
    setattr(ODD, "secret attribute", b"x" * 10 * MB)
    ODD.listed = type("list", (), {"__slots__": ("a", "b", "c")})()
    ODD.listed.a = b"y" * 5 * MB


def forks():
    global SHARED, OWN
    SHARED = [bytes(1000) for _ in range(40_000)]
    gc.freeze()
    done, announce = os.pipe()
    for _ in range(3):
        if not os.fork():
            OWN = b"x" * 10 * MB
            os.write(announce, b".")
            time.sleep(1000)
    for _ in range(3):
        os.read(done, 1)


def grows():
    """Each line of input makes LOG 8 MB larger, beside churn and something large that is steady."""
    global STEADY, LOG
    STEADY, LOG = [bytes(1000) for _ in range(30_000)], {}
    ready()
    for _ in sys.stdin:
        LOG.update({len(LOG) + i: Item(MB // 128) for i in range(1024)})
        ready()


def churns():
    global STEADY, WINDOW
    STEADY, WINDOW = [Item(100) for _ in range(100_000)], {}
    for turn in itertools.count():
        WINDOW[turn % 2000] = [bytes(random.randrange(3000)) for _ in range(5)]
        [{"id": i, "name": str(i)} for i in range(20)]
        if turn == 6000:
            ready()


def leaks():
    """One line keeps small objects. Another makes temporaries, and so needs the new arenas."""
    global CACHE
    CACHE = {}
    for turn in itertools.count():
        for _ in range(100_000 if turn == 0 else 300):
            CACHE[len(CACHE)] = [str(turn) * 20, time.time()]
        [{"id": i, "name": str(i)} for i in range(5000)]
        time.sleep(0.005)
        if turn == 0:
            ready()


globals()[sys.argv[1]]()
ready()
sys.stdin.readline()
