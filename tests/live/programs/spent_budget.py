"""Uses up the budget for reading stacks at waits, then sleeps in code that reuses one address."""

import sys
import time


def fidget(depth):
    if depth:
        return fidget(depth - 1)
    for _ in range(3000):
        time.sleep(1e-5)
    code = compile("time.sleep(0.002)", sys.argv[1], "exec")
    for line in range(2, 22):
        exec(code.replace(co_firstlineno=line))


fidget(900)
