"""A unittest suite that needs nothing installed."""

import ctypes
import time
import unittest

from work import counted, kept, report, work


class Cases(unittest.TestCase):
    def setUp(self):
        work(self.id(), 0.06)

    def test_größe_大(self):
        with counted(self.id()):
            kept.append(b"x" * (40 << 20))
            time.sleep(0.05)

    def test_without_the_gil(self):
        with counted(self.id()):
            for _ in range(30):
                libc.free(ctypes.c_void_p(libc.malloc(1 << 20)))


class Inheriting(Cases):
    test_größe_大 = None

    def setUp(self):
        with counted(self.id()):
            time.sleep(0.01)


libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
unittest.main(argv=["cases"], exit=False)
work("between tests", 0.05)
report()
