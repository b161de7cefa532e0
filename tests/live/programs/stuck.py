"""Threads that wait in every way. It prints where they are, and the addresses of their locks."""

import json
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

LONG = 1000
accounts, ledger = threading.Lock(), threading.Lock()
joined, orphaned = threading.Lock(), threading.RLock()
rescued, twice, by_hand, finished = (threading.Lock() for _ in range(4))
threads = {}


class Store:
    def __init__(self):
        self.size = 0
        self.guard = threading.RLock()
        self.changed = threading.Condition(threading.Lock())

    def by_acquire(self, met):
        self.guard.acquire()
        met.wait()
        with self.changed:
            pass

    def by_condition(self, met):
        with self.changed:
            met.wait()
            self.guard.acquire()
            self.guard.release()


def start(name, function, *arguments):
    threads[name] = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    threads[name].start()
    return threads[name]


def transfer(met):
    with accounts:
        met.wait()
        with ledger:
            pass


def audit(met):
    with open(__file__), ledger:
        met.wait()
        for _ in range(1):
            try:
                raise KeyError
            except KeyError:
                enter(accounts)


def enter(lock):
    with lock:
        pass


def cross(first, second, met):
    with first:
        met.wait()
        enter(second)


def cross_with_timeout(first, second, met):
    with first:
        met.wait()
        second.acquire(timeout=LONG)


def cross_after_release(first, second, released, met):
    with first:
        first.release()
        released.set()
        met.wait()
        enter(second)


def join_under(lock, name, timeout):
    with lock:
        start(name, enter, lock).join(timeout)


def await_signal(lock):
    with lock:
        lock.acquire()


def reenter():
    with twice:
        enter(twice)


def rescue():
    time.sleep(LONG)
    rescued.release()


def hold_by_hand(lock, met):
    lock.acquire()
    met.wait()
    time.sleep(LONG)
    lock.release()


def left_its_with(met):
    with finished:
        pass
    met.wait()
    time.sleep(LONG)


def wait_inside_with(lock, entered):
    with lock:
        entered.set()
        threading.Condition(lock).wait()


def start_deadlocks():
    met = threading.Barrier(2)
    start("transfer", transfer, met)
    start("audit", audit, met)
    met = threading.Barrier(2)
    start("by_acquire", store.by_acquire, met)
    start("by_condition", store.by_condition, met)
    start("joiner", join_under, joined, "joined", None)
    start("reenter", reenter)


def start_pair(name, function, first):
    second, met = threading.Lock(), threading.Barrier(2)
    start(name, function, first, second, met)
    start(name + "-other", cross, second, first, met)


def start_lookalikes():
    start_pair("timed", cross_with_timeout, threading.Lock())
    start_pair("rescued", cross, rescued)
    start("rescuer", rescue)
    on_timer = threading.Lock()
    start_pair("on-timer", cross, on_timer)
    threads["timer"] = threading.Timer(LONG, on_timer.release)
    threads["timer"].name, threads["timer"].daemon = "timer", True
    threads["timer"].start()
    start("timed-joiner", join_under, threading.Lock(), "timed-joined", LONG)
    start("signalled", await_signal, threading.Lock())

    first, second = threading.Lock(), threading.Lock()
    released, met = threading.Event(), threading.Barrier(3)
    start("let-go", cross_after_release, first, second, released, met)
    released.wait()
    start("took-over", hold_by_hand, first, met)
    start("let-go-other", cross, second, first, met)


def start_others():
    met = threading.Barrier(2)
    start("by-hand", hold_by_hand, by_hand, met)
    met.wait()
    start("after-hand", enter, by_hand)
    start("left", left_its_with, met)
    met.wait()
    finished.acquire()
    start("after-left", enter, finished)
    lock, entered = threading.Lock(), threading.Event()
    start("condition", wait_inside_with, lock, entered)
    entered.wait()
    lock.acquire()
    start("after-condition", enter, lock)
    start("consumer", queue.Queue().get)
    start("late", enter, accounts)
    # A new thread would get the id of one that has ended, so the waiter starts first.
    taken = threading.Event()
    start("after-orphan", lambda: taken.wait() and enter(orphaned))
    start("gone", orphaned.acquire).join()
    del threads["gone"]
    taken.set()


def stack(frame):
    code = frame.f_code
    here = [code.co_name, code.co_filename, frame.f_lineno]
    return [here, *(stack(frame.f_back) if frame.f_back else [])]


def report():
    frames = sys._current_frames()
    found = {name: [t.native_id, stack(frames[t.ident])] for name, t in threads.items()}
    locks = dict(accounts=accounts, ledger=ledger, guard=store.guard)
    return {"threads": found, "locks": {name: hex(id(lock)) for name, lock in locks.items()}}


def work():
    while True:
        with accounts, orphaned, ledger:
            time.sleep(0.0005)
        with ledger:
            sum(range(1000))


store = Store()
if sys.argv[1:] == ["pool"]:
    pool = ThreadPoolExecutor(8)
    for _ in range(8):
        pool.submit(work)
else:
    start_deadlocks()
    start_lookalikes()
    start_others()
print("ready", flush=True)
for _ in sys.stdin:
    print(json.dumps(report()), flush=True)
