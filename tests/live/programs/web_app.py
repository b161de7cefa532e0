import os
import time


def app(environ, start_response):
    start = time.thread_time()
    total = sum(i * i for i in range(60_000))  # @handler
    spent = time.thread_time() - start
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [f"{os.getpid()} {spent} {total}".encode()]
