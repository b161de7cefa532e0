"""Stands in for a service: it handles requests until it is stopped, and leaks."""

from __future__ import annotations

import json
import time
import zlib

ROWS = [{"id": i, "name": f"user{i}"} for i in range(2000)]
audit: list[bytes] = []


def handle() -> bytes:
    body = json.dumps(ROWS).encode()
    reply = zlib.compress(body)
    audit.append(body[:20_000])
    return reply


while True:
    handle()
    time.sleep(0.005)
