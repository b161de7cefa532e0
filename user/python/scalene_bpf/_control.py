"""The client of the profiler's control socket: one packet each way to a connection."""

from __future__ import annotations

import _socket  # `socket` takes milliseconds to import, and gevent replaces it
import errno
import os
import sys
import time

_PACKET_BYTES = 8192
_INT_BYTES = 4
_COPY_BYTES = 1 << 20


def _int_at(data: bytes, index: int) -> int:
    return int.from_bytes(data[index * _INT_BYTES :][:_INT_BYTES], sys.byteorder)


def _parent(pid: int) -> int:
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as status:
        return int(status.read(1024).rpartition(b")")[2].split()[1])


def _connect_to(name: str, deadline: float) -> _socket.socket | None:
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        connection.setblocking(False)
        while (failure := connection.connect_ex(name)) == errno.EAGAIN:  # its queue is full
            if time.monotonic() > deadline:
                break
            time.sleep(0.005)
        if not failure:
            # Anyone can bind an abstract name. The credentials are a PID, a UID and a GID.
            peer = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 3 * _INT_BYTES)
            if _int_at(peer, 1) in (0, os.getuid(), os.geteuid()):
                return connection
    except BaseException:
        connection.close()
        raise
    connection.close()
    return None


def _connect(deadline: float) -> _socket.socket | None:
    """A profiler listens under the PID of its target: this process, or one of its ancestors."""
    try:
        namespace, pid = os.stat("/proc/self/ns/pid").st_ino, os.getpid()
        while pid:
            connection = _connect_to(f"\0scalene-bpf/{namespace}/{pid}", deadline)
            if connection:
                return connection
            pid = _parent(pid)
    except (OSError, IndexError, ValueError):  # not Linux, a sandbox, or an ancestor has exited
        pass
    return None


def _copy(source: int, destination: str) -> None:
    """The file is replaced whole or not at all."""
    temporary = os.path.join(os.path.dirname(destination), f".scalene-bpf-{os.urandom(6).hex()}")
    try:
        with open(temporary, "xb") as file:
            while block := os.pread(source, _COPY_BYTES, file.tell()):
                file.write(block)
        os.replace(temporary, destination)
    except OSError as error:
        raise OSError(f"cannot write {destination}: {error.strerror}") from None
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)


def _exchange(connection: _socket.socket, request: str, destination: str | None) -> None:
    connection.send(os.fsencode(request), _socket.MSG_NOSIGNAL)
    reply, extras, _, _ = connection.recvmsg(
        _PACKET_BYTES, _socket.CMSG_LEN(_INT_BYTES), _socket.MSG_CMSG_CLOEXEC
    )
    descriptors = [
        _int_at(data, 0) for _, kind, data in extras if kind == _socket.SCM_RIGHTS and data
    ]
    try:
        if reply != b"ok":
            raise OSError(os.fsdecode(reply).partition(" ")[2] or "the profiler has ended")
        if destination is not None:
            if not descriptors:
                raise OSError("the report did not arrive; this process may be out of descriptors")
            _copy(descriptors[0], destination)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _complain(request: str, error: OSError) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(2, os.fsencode(f'scalene_bpf: "{request}" failed: {error}\n'))
    except OSError:
        pass


def ask(request: str, timeout: float, destination: str | None = None) -> bool:
    """Returns whether a profiler did it. A report in the reply goes to `destination`."""
    deadline = time.monotonic() + timeout
    connection = _connect(deadline)
    if not connection:
        return False
    try:
        connection.settimeout(min(max(deadline - time.monotonic(), 0.001), 86400))
        _exchange(connection, request, destination)
    except OSError as error:
        _complain(f"save {destination}" if destination else request, error)
        return False
    finally:
        connection.close()
    return True
