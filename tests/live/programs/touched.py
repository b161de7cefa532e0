from measuring import MB, object_bytes, run, truth

kept = []


def main():
    kept.append(b"x" * (100 * MB))  # @large
    kept.append([b"x" * (32_000 + i % 2) for i in range(100 * MB // 32_000)])  # @mid
    objects = [None] * 1_000_000
    for i in range(len(objects)):
        objects[i] = (None, objects)  # @objects
    kept.append(objects)
    truth.update(large=100, mid=100)
    truth["objects"] = len(objects) * object_bytes(objects[0]) / MB


run(main)
