import os
import zlib

import numpy
from measuring import repeats, timed

data = os.urandom(1 << 18)
values = numpy.random.default_rng(1).random(100_000)


def squeeze():
    zlib.compress(data)  # @zlib


def order():
    numpy.sort(values)  # @numpy


for work in (squeeze, order):
    with timed(work.__name__):
        for _ in range(repeats(work, 0.4)):
            work()
