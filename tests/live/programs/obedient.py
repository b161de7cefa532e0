"""Does what each line of its input says, and answers with the CPU time that it took."""

import subprocess
import sys
import threading
import time

kept = []


def first(n):
    sum(range(n))  # @first


def second(n):
    sum(range(n))  # @second


def third(n):
    sum(range(n))  # @third


def keep(mb):
    kept.append(bytes(mb << 20))  # @keep


def drop(_):
    kept.clear()


def rest(_):
    threading.Thread(target=lambda: time.sleep(1000), daemon=True).start()  # @rest


def spawn(n):
    subprocess.run([sys.executable, __file__], input=b"third %d" % n, capture_output=True)


print("ready", flush=True)
for line in sys.stdin:
    name, amount = line.split()
    start = time.thread_time()
    globals()[name](int(amount))
    print(time.thread_time() - start, flush=True)
