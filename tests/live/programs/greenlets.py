import time

import gevent
from measuring import run, timed


def light():
    for _ in range(20):
        with timed("light"):
            sum(range(300_000))  # @light
        gevent.sleep(0.02)  # @parked


def heavy():
    for _ in range(20):
        with timed("heavy"):
            sum(range(900_000))  # @heavy
        gevent.sleep(0.02)  # @parked


def main():
    gevent.joinall([gevent.spawn(light), gevent.spawn(heavy)])
    with timed("blocking", time.monotonic):
        time.sleep(0.6)  # @blocking


run(main)
