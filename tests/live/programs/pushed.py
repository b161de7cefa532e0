"""Serves a request for each line of its input, and says when it has. At the end it prints its CPU
time."""

import json
import sys
import time

import flask

app = flask.Flask(__name__)
kept = []
spent = 0


@app.route("/orders/<int:number>")
def order(number):
    global spent
    start = time.thread_time()
    while time.thread_time() < start + 0.2:
        sum(range(20000))  # @cpu
    spent += time.thread_time() - start
    kept.append(b"x" * (20 << 20))  # @kept
    time.sleep(0.1)  # @wait
    return ""


client = app.test_client()
print("ready", flush=True)
for _ in sys.stdin:
    client.get("/orders/7")
    print("served", flush=True)
print(json.dumps({"cpu": spent}))
