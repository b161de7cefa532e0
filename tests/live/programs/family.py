import multiprocessing
import sys
import time


def work(results):
    start = time.thread_time()
    while time.thread_time() - start < 0.3:  # @work
        sum(range(50_000))  # @work
    spent = time.thread_time() - start
    kept = bytes(40 * 2**20)  # @kept
    results.put(spent)
    return kept


if __name__ == "__main__":
    from measuring import truth

    context = multiprocessing.get_context(sys.argv[1])
    results = context.SimpleQueue()
    truth["work"] = 0
    for _ in range(2):
        worker = context.Process(target=work, args=(results,))
        worker.start()
        truth["work"] += results.get()
        worker.join()
