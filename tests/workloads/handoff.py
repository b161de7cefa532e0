"""Two threads that do nothing but wake each other, 100,000 times a second or more."""

import os
import sys
import threading

TURNS = 50_000 * (int(sys.argv[1]) if sys.argv[1:] else 1)
# Waking an idle CPU of a virtual machine is so slow that on two they would never reach that rate.
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
ping, pong = threading.Lock(), threading.Lock()


def play(mine, other):
    for _ in range(TURNS):
        mine.acquire()
        other.release()


pong.acquire()
partner = threading.Thread(target=play, args=(pong, ping))
partner.start()
play(ping, pong)
partner.join()
