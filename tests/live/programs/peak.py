"""Two larger blocks are gone by the peak. The argument is the size of the last, in MB."""

import sys

from measuring import MB

for size in 60, 50:
    block = bytearray(size * MB)  # @gone
    del block
first = bytearray(40 * MB)  # @first
last = bytearray(int(sys.argv[1]) * MB)  # @last
del first, last
