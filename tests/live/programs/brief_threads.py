import threading
import time

from measuring import repeats, truth

N = 100 * repeats(lambda: sum(range(100)), 0.0004)
spent = []


def work():
    start = time.thread_time()
    sum(range(N))  # @work
    spent.append(time.thread_time() - start)


for _ in range(2000):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
truth.update(work=sum(spent), median=sorted(spent)[1000])
