import sys
import time

from measuring import MB, truth

head, start, count = None, time.monotonic(), 0
while time.monotonic() - start < 2:
    for _ in range(int(sys.argv[1])):
        head = (head,)  # @leak
        count += 1
    time.sleep(0.005)
truth["rate"] = count * sys.getsizeof(head) / MB / (time.monotonic() - start)
