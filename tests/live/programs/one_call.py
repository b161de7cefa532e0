"""A library builds something steadily. The argument says how the program calls it."""

import os
import signal
import sys
import time
from collections import UserList


def slowly(count):
    return map(
        bytes,
        map(len, map("{0}{1}".format, map(time.sleep, [0.002] * count), ["x" * 20_000] * count)),
    )


kept = UserList()
if sys.argv[1] == "loop":
    for _ in range(100):
        kept.extend(slowly(8))  # @repeated
else:
    kept.extend(slowly(800))  # @once
if sys.argv[1] == "interrupted":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.kill(os.getppid(), signal.SIGTERM)
    time.sleep(0.02)
