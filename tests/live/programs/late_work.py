"""The same loop, early and late in a run."""

import time

from measuring import repeats, timed


def step():
    return sum(i * i for i in range(2000))


count = repeats(step, 1)
with timed("early"):
    [sum(i * i for i in range(2000)) for _ in range(count)]  # @early
while time.thread_time() < 3.5:  # a second past the clock's first slowing
    step()
with timed("late"):
    [sum(i * i for i in range(2000)) for _ in range(count)]  # @late
