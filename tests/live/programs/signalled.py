"""Takes every signal itself. For each line of input, prints those that came since the last."""

import json
import os
import signal
import sys

ALL = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
signal.pthread_sigmask(signal.SIG_BLOCK, ALL)
print(os.getpid(), flush=True)
for line in sys.stdin:
    # A copy would follow the first closely, and is taken at once so that the two cannot merge.
    came, patience = [], 30
    print("listening", flush=True)
    while info := signal.sigtimedwait(ALL, patience):
        came.append(info.si_signo)
        patience = float(line)
    print(json.dumps(came), flush=True)
