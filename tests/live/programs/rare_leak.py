"""A leak of 30 KB blocks, too rare for the governed probes to meet among the small ones.

With "shrunk", each block comes to its size by realloc, and another line asks for such sizes.
"""

import json
import os
import random
import sys
import time

from measuring import MB, run, truth

kept = []
document = [{"id": i, "text": "x" * 600} for i in range(100)]


def main():
    reader, writer = os.pipe()
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < 5:
        for _ in range(2000):
            bytes(1000)  # @temporary
        if len(kept) > 40 * elapsed:
            continue
        json.loads(json.dumps(document))  # @temporary
        if "shrunk" in sys.argv:
            os.write(writer, bytes(30_000 + 16 * random.randrange(40)))  # @temporary
            kept.append(os.read(reader, 65536))  # @leak
        else:
            kept.append(bytearray(30_000))  # @leak
    truth.update(rate=sum(map(len, kept)) / MB / elapsed)


run(main)
