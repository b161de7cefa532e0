import time

end = time.thread_time() + 0.2
while time.thread_time() < end:
    sum(range(10_000))
