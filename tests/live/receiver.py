"""A back end on loopback for --pyroscope and --otlp, and what its requests decode to.

OTLP is decoded by OpenTelemetry's generated code, and each pprof by Go's pprof.
"""

import base64
import collections
import contextlib
import functools
import gzip
import http.server
import json
import re
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, PYPI

PYROSCOPE = "/push.v1.PusherService/Push"
OTLP = "/v1development/profiles"
needs_decoder = pytest.mark.skipif(not PYPI.exists(), reason=".ci/run installs OTLP's decoder")

# What each type of sample is, in a saved profile, and how many of its units make one there.
FIGURES = {
    "cpu": (("python_sec", "native_sec", "kernel_sec"), 1e9),
    "wait": (("wait_sec",), 1e9),
    "alloc_space": (("n_malloc_mb",), 2**20),
    "inuse_space": (("in_use_mb",), 2**20),
}
PYROSCOPE_TYPES = {
    "process_cpu:cpu:nanoseconds:cpu:nanoseconds": "cpu",
    "block:delay:nanoseconds:contentions:count": "wait",
    "memory:alloc_space:bytes:space:bytes": "alloc_space",
    "memory:inuse_space:bytes:space:bytes": "inuse_space",
}
OTLP_TYPES = {
    "cpu:nanoseconds": "cpu",
    "off_cpu:nanoseconds": "wait",
    "alloc_space:bytes": "alloc_space",
    "inuse_space:bytes": "inuse_space",
}

Request = collections.namedtuple("Request", "path headers body time")
Reply = collections.namedtuple("Reply", "status headers body", defaults=[{}, b""])
Sample = collections.namedtuple("Sample", "frames labels value")  # the leaf first
Pushed = collections.namedtuple("Pushed", "type labels start_ns samples")
HANG_UP = Reply(None)  # having taken the request


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_expect_100(self):
        receiver = self.server.receiver
        if receiver.is_gone:
            self.close_connection = True
            return False
        return not receiver.invites or super().handle_expect_100()

    def do_POST(self):
        receiver = self.server.receiver
        length = int(self.headers["Content-Length"])
        request = Request(self.path, self.headers, self.rfile.read(length), time.monotonic())
        if len(request.body) < length:
            return
        receiver.tried.append(request)
        reply = receiver.answer(request) or Reply(200)
        if reply.status in (200, None):
            receiver.taken.append(request)
        if not reply.status:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        pass  # a client that leaves


class Receiver:
    """Its port is its own from the start, but refuses connections until listen()."""

    def __init__(self, answer=lambda request: None, tls=None, listens=True, invites=True):
        self.answer, self.invites = answer, invites
        self.tried, self.taken = [], []
        self.is_gone = False  # as behind a port forwarder, which accepts and then hangs up
        self.server = Server(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server.receiver = self
        self.server.socket.bind(("127.0.0.1", 0))
        self.server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server.socket.getsockname()[1]}"
        if tls:
            self.server.socket = tls.wrap_socket(
                self.server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.cleanup = contextlib.ExitStack()
        self.cleanup.callback(self.server.socket.close)
        if listens:
            self.listen()

    def listen(self):
        self.server.server_activate()
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        self.cleanup.callback(self.server.shutdown)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def profiles(self, path):
        requests = [request for request in self.taken if request.path == path]
        found = decode_otlp(requests) if path == OTLP else list(map(decode_push, requests))
        for profile in found:
            check_limits(profile)
        identities = [(one.type, str(one.labels), one.start_ns) for one in found]
        assert len(set(identities)) == len(identities), "a profile came twice"
        return sorted(found, key=lambda profile: profile.start_ns)


def fields(message):
    """From each field's number to its values. All are varints or bytes."""

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (message[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if message[at - 1] < 0x80:
                return value

    found, at = collections.defaultdict(list), 0
    while at < len(message):
        tag, value = varint(), varint()
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = message[at : at + value], at + value
        found[tag >> 3].append(value)
    assert at == len(message)
    return found


@functools.cache
def read_pprof(packed):
    """Its type and its samples. pprof checks every index."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "profile.pb.gz")
        path.write_bytes(packed)
        text = subprocess.check_output(["go", "tool", "pprof", "-raw", path], text=True)
    head, kind, samples, locations = re.match(
        r"(.*)^Samples:\n(\S+)\n(.*)^Locations\n(.*)^Mappings\n", text, re.S | re.M
    ).groups()
    names = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*?[)\]]) [^(]*:\d+(?::\d+)? s=", locations, re.M))
    found = [
        Sample(
            [names[number] for number in stack.split()],
            dict(re.findall(r"(\w+):\[(.*?)\](?= \w+:\[|\s*$)", labels)),
            int(value),
        )
        for value, stack, labels in re.findall(r"^ *(\d+): ([\d ]+)\n( +[a-z].*\n)?", samples, re.M)
    ]
    period = re.search(r"^PeriodType: (\S+) (\S+)", head, re.M).groups()
    return ":".join([*kind.split("/"), *period]), found


def decode_push(request):
    assert request.headers["Content-Type"] == "application/proto"
    (series,) = map(fields, fields(request.body)[1])
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs) and all(re.fullmatch(r"[A-Za-z_]\w*", key) for key in labels)
    assert labels.pop("__delta__") == "false" and labels["service_name"]
    (sample,) = map(fields, series[2])
    (packed,) = sample[1]
    plain = gzip.decompress(packed)
    assert len(plain) < 2e6 / len(PYROSCOPE_TYPES), "an interval must fit in one burst"
    kind, samples = read_pprof(packed)
    kind = PYROSCOPE_TYPES[f"{labels.pop('__name__')}:{kind}"]
    return Pushed(kind, labels, fields(plain)[9][0], samples)


def decode_otlp(requests):
    bodies = []
    for request in requests:
        assert request.headers["Content-Type"] == "application/x-protobuf"
        is_packed = request.headers["Content-Encoding"] == "gzip"
        bodies.append(gzip.decompress(request.body) if is_packed else request.body)
        assert len(bodies[-1]) < 20 << 20
    lines = b"\n".join(map(base64.b64encode, bodies))
    text = subprocess.check_output([PYPI, PROGRAMS / "decode_otlp.py"], input=lines)
    return [
        Pushed(OTLP_TYPES[kind], labels, start_ns, [Sample(*sample) for sample in samples])
        for kind, labels, start_ns, samples in json.loads(text)
    ]


def check_limits(profile):
    assert 0 < len(profile.samples) <= 16000
    assert -600 < time.time() - profile.start_ns / 1e9 < 3600
    for sample in profile.samples:
        labels = {**profile.labels, **sample.labels}
        assert 0 < len(sample.frames) <= 1000
        assert set(sample.labels) <= {"operation", "operation_kind", "caveat"}
        assert len(labels) <= 28 and all(len(value.encode()) <= 2048 for value in labels.values())


def total(profiles, kind, wanted=lambda sample: True):
    """In seconds or MB."""
    samples = [sample for one in profiles if one.type == kind for sample in one.samples]
    return sum(sample.value for sample in samples if wanted(sample)) / FIGURES[kind][1]


def check_intervals(profiles, paths):
    """Each of those saved intervals came with its own totals, and no other came."""
    left = list(profiles)
    for path in paths:
        saved = json.loads(path.read_text())
        start, totals = saved["start_time_absolute"], saved["scalene_bpf"]["totals"]
        own = [one for one in left if abs(one.start_ns / 1e9 - start) < 1e-5]
        left = [one for one in left if one not in own]
        # Each stack's figures are rounded to six decimals.
        rounding = 2e-6 * (len(saved["scalene_bpf"]["stacks"]) + 2)
        for kind, (names, _) in FIGURES.items():
            expected = sum(totals[name] for name in names)
            assert total(own, kind) == pytest.approx(expected, abs=rounding), (path.name, kind)
    assert not left
