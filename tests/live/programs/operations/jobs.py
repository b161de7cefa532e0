"""A Celery worker with its broker in memory."""

import os
import threading

from celery import Celery
from work import report, work

app = Celery(broker="memory://")
app.conf.broker_transport_options = {"polling_interval": 0.01}
app.conf.worker_prefetch_multiplier = 0


@app.task(name="images.resize")
def resize():
    work("images.resize", 0.1)


@app.task(name="mail.send")
def send(address):
    work("mail.send", 0.05)


@app.task
def finish():
    report()
    threading.Timer(0.1, os._exit, [0]).start()


for _ in range(4):
    resize.delay()
    send.delay("s3cret")
finish.delay()
app.Worker(pool="solo", quiet=True, redirect_stdouts=False).start()
