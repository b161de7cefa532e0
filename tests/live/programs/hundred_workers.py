import os
import time

children = []
for _ in range(100):
    if not (child := os.fork()):
        time.sleep(1.5)  # @asleep
        os._exit(0)
    children.append(child)
for child in children:
    os.waitpid(child, 0)
