import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])


def bystander():
    while True:
        threading.Event().wait(0.01)  # @bystander
        time.sleep(0.01)  # @bystander


threading.Thread(target=bystander, daemon=True).start()
library.work(0)  # @waits
library.work(1)  # @helps
