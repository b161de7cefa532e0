"""Brings the second CPU online and works there. Only a QEMU guest gives it the switch."""

import os
import time

from measuring import run, timed, truth


def main():
    truth["cpus_at_first"] = os.sysconf("SC_NPROCESSORS_ONLN")
    with open(os.environ["CPU_SWITCH"], "w") as switch:
        switch.write("1")
    os.sched_setaffinity(0, {1})
    time.sleep(1)  # the profiler may take this long to notice
    end = time.thread_time() + 1
    with timed("work"):
        while time.thread_time() < end:  # @work
            sum(range(10_000))  # @work


run(main)
