"""A read-only FUSE mirror of a directory, which can be made to stop answering."""

import contextlib
import ctypes
import errno
import os
import select
import struct
import threading
import time

import pytest

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 17, 18, 25, 26
OPENDIR, READDIR, RELEASEDIR, INTERRUPT, BATCH_FORGET = 27, 28, 29, 36, 42
KEEP_CACHE, MNT_DETACH = 2, 2
libc = ctypes.CDLL(None, use_errno=True)


class Mount:
    """While it hangs it takes requests, so that not even SIGKILL frees those who sent them."""

    def __init__(self, source, path):
        self.path, self.nodes, self.held = path, [None, source], []
        self.hangs, self.delay, self.is_closed = False, 0, False

    def __enter__(self):
        if not os.access("/dev/fuse", os.W_OK):
            pytest.skip("/dev/fuse is missing or closed to us")
        self.path.mkdir()
        self.fd = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"fd={self.fd},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
        assert libc.mount(b"mirror", bytes(self.path), b"fuse", 0, options) == 0
        self.server = threading.Thread(target=self.serve)
        self.server.start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Whoever still waits gets an error."""
        if not self.is_closed:
            self.is_closed = True
            self.server.join()
            os.close(self.fd)
            libc.umount2(bytes(self.path), MNT_DETACH)

    def serve(self):
        while not self.is_closed:
            if select.select([self.fd], [], [], 0.02)[0]:
                with contextlib.suppress(BlockingIOError):
                    self.held.append(os.read(self.fd, 1 << 21))
            while self.held and not self.hangs:
                self.reply(self.held.pop(0))

    def reply(self, request):
        operation, unique, node = struct.unpack_from("4xIQQ", request[:24])
        if operation in (FORGET, BATCH_FORGET, INTERRUPT):
            return
        time.sleep(self.delay)
        try:
            error, body = 0, self.answer(operation, self.nodes[node], request[40:])
        except OSError as failure:
            error, body = failure.errno, b""
        with contextlib.suppress(FileNotFoundError):
            os.write(self.fd, struct.pack("IiQ", 16 + len(body), -error, unique) + body)

    def attributes(self, path):
        found = path.stat()
        if path not in self.nodes:
            self.nodes.append(path)
        times = [int(found.st_mtime)] * 3
        node = self.nodes.index(path)
        return struct.pack("6Q12x2I20x", node, found.st_size, 0, *times, found.st_mode, 1)

    def answer(self, operation, path, body):
        if operation == INIT:
            return struct.pack("4I4xI40x", 7, 31, 1 << 17, 0, 4096)
        if operation == LOOKUP:
            attributes = self.attributes(path / os.fsdecode(body.split(b"\0")[0]))
            return attributes[:8] + bytes(32) + attributes
        if operation == GETATTR:
            return bytes(16) + self.attributes(path)
        if operation in (OPEN, OPENDIR):
            return struct.pack("8xI4x", KEEP_CACHE if operation == OPEN else 0)
        if operation in (READ, READDIR):
            offset, size = struct.unpack_from("8xQI", body)
            if operation == READDIR:
                return b"".join(self.entries(path)[offset:])
            with path.open("rb") as file:
                return os.pread(file.fileno(), size, offset)
        if operation in (STATFS, RELEASE, RELEASEDIR, FLUSH):
            return bytes(80 if operation == STATFS else 0)
        raise OSError(errno.ENOSYS, "")

    def entries(self, path):
        names = sorted(os.listdir(bytes(path)))
        return [
            struct.pack("QQII", 1, number, len(name), 0) + name + bytes(-len(name) % 8)
            for number, name in enumerate(names, 1)
        ]
