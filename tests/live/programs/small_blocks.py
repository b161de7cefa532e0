from measuring import MB, object_bytes, run, truth

COUNT = 1_000_000
BLOCK = 4096
kept = []


def main():
    objects = [None] * COUNT
    for i in range(COUNT):
        objects[i] = (None, objects)  # @objects
    truth["objects"] = COUNT * object_bytes(objects[0]) / MB

    # The last block stays, so that the heap cannot shrink when the others are freed.
    count = 100 * MB // BLOCK
    blocks = [b"a" * BLOCK for _ in range(count + 1)]  # @first
    del blocks[:-1]
    reused = [b"b" * BLOCK for _ in range(count)]  # @reused
    kept.extend((objects, blocks, reused))


run(main)
