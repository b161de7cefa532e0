"""A thread enters a sub-interpreter, which imports this file."""

import json
import os
import sys
import time


def inside():
    start, total = time.thread_time(), 0
    for i in range(8_000_000):  # @hot
        total += i  # @hot
    hot, start = time.thread_time() - start, time.monotonic()
    time.sleep(0.3)  # @sleep
    slept = time.monotonic() - start
    block = bytearray(50 << 20)  # @big
    print(json.dumps({"hot": hot, "sleep": slept, "big": len(block) >> 20}), flush=True)


def main():
    modern = sys.version_info >= (3, 13)
    interpreters = __import__("_interpreters" if modern else "_xxsubinterpreters")
    here = os.path.dirname(os.path.abspath(__file__))
    code = f"import sys; sys.path.insert(0, {here!r}); import subinterpreter as m; m.inside()"
    child = interpreters.create()

    def enter():
        interpreters.run_string(child, code)  # @entry

    if "--thread" in sys.argv:
        import threading  # in the sub-interpreter, it would keep destroy() waiting

        thread = threading.Thread(target=enter)
        thread.start()
        thread.join()  # @join
    else:
        enter()
    interpreters.destroy(child)


if __name__ == "__main__":
    main()
