import zlib

zlib.compress(str(list(range(200_000))).encode())
