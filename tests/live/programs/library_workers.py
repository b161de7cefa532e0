"""The standard library's pools, running none of the program's code."""

import multiprocessing
import random
import resource
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from measuring import timed, wait_for_profiler


def family_cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


data = bytes(random.choices(b"abcd", k=100_000))
squeeze = partial(zlib.compress, data)
wait_for_profiler()
with timed("threads", family_cpu), ThreadPoolExecutor(2, "squeezer") as executor:
    list(executor.map(squeeze, [9] * 10))  # @threads
with timed("processes", family_cpu):
    pool = multiprocessing.get_context("fork").Pool(2)
    pool.map(squeeze, [9] * 10)  # @processes
    pool.close()
    pool.join()
namesake = threading.Thread(target=time.sleep, args=[0.2], name="a name of more than 15 bytes")
namesake.start()
namesake.join()
