"""Switches the profiler on and off from inside."""

import sys

import scalene_bpf
from assortment.sibling import spin
from measuring import MB, run, timed, truth


def main():
    spin(0.1)  # @before
    early = bytes(30 * MB)  # @before
    truth["started"] = scalene_bpf.start()
    with timed("region"):
        spin(0.3)  # @region
    kept = bytes(50 * MB)  # @allocated
    truth["stopped"] = scalene_bpf.stop()
    spin(0.1)  # @between
    truth["saved"] = scalene_bpf.save(sys.argv[1])
    with scalene_bpf.profiling():
        with scalene_bpf.profiling():
            pass
        with timed("nested"):
            spin(0.1)  # @nested
    spin(0.1)  # @after
    return early, kept


run(main)
