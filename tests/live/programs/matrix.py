import numpy as np
from measuring import repeats, run, timed

a = b = np.ones((300, 300))


def main():
    n = repeats(lambda: a @ b, 0.4)
    with timed("matmul"):
        for _ in range(n):
            a @ b  # @matmul


run(main)
