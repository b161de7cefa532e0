"""Blocks a thread under a known stack. Prints its id, then each frame as NAME:LINE."""

import sys
import threading
import time

never = threading.Lock()
never.acquire()


def génère():
    yield never.acquire()


def 深い(depth):
    return 深い(depth - 1) if depth else sorted([1], key=lambda _: next(génère()))


thread = threading.Thread(target=深い, args=(300,), daemon=True)
thread.start()
while sys._current_frames()[thread.ident].f_code.co_name != "génère":
    time.sleep(0.01)
time.sleep(0.05)

frames, frame = [], sys._current_frames()[thread.ident]
while frame:
    frames.append(f"{getattr(frame.f_code, 'co_qualname', frame.f_code.co_name)}:{frame.f_lineno}")
    frame = frame.f_back
print(thread.ident, *frames, flush=True)
sys.stdin.read()
