"""Large copies among so many small ones that a probe on those would be taken off."""

small, large = bytes(1000), bytearray(1 << 20)
for _ in range(400):
    for _ in range(5000):
        small[:200]
    bytes(large)  # @large
