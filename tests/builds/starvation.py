"""This tier runs at the idle priority, where a profiler can stand still as its program runs."""

# For the start of a program that a wrapper execs, and that the profiler must therefore find by
# polling. It looks between two answers on its control socket. With no profiler this does nothing.
AWAIT_PROFILER = """import _socket, os
name = f"\\0scalene-bpf/{os.stat('/proc/self/ns/pid').st_ino}/{os.getpid()}"
for _ in range(2):
    control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    if control.connect_ex(name) == 0:
        control.send(b"on")
        control.recv(100)
    control.close()
"""
