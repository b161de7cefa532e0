import ctypes

from measuring import MB, run, timed

source, target = bytearray(b"x") * (40 * MB), bytearray(b"y") * (40 * MB)
buffer = ctypes.create_string_buffer(MB)


def main():
    with timed("memcpy"):
        for _ in range(30):
            target[:] = source  # @memcpy
    for _ in range(200):
        ctypes.memmove(ctypes.byref(buffer, 100), buffer, MB // 2)  # @memmove
    for _ in range(100_000):
        source[:64]  # @tiny


run(main)
