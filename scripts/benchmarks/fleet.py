"""What an agent costs: over 100 processes that come and go, and to a busy one among them.

Everything runs in cgroups that are made here, and the agent sees no others.
"""

from __future__ import annotations

import base64
import contextlib
import gzip
import http.server
import json
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any, Iterator

from . import steady, steady_load
from .costs import bpf_maps
from .running import ENVIRONMENT, PROGRAMS, Setup, must_run, print_heading, print_row

PYPI = Path.home() / ".cache/scalene-bpf/pythons/pypi/bin"
PROCESSES = 100
MEAN_LIFE_SEC = 300
READINGS = 20
CPU_TARGET_PERCENT = 2
MEMORY_TARGET_MB = 200
SLOWDOWN_TARGET = 1.02
WARM_UP_SEC = 3
SWITCH_SEC = 0.15  # coming on, it reads every blocked thread's stack
SLACK_MB = 5
SLACK_DESCRIPTORS = 30

IDLE = """
import json, time
while True:
    json.dumps(list(range(1000)))
    time.sleep(1)
"""
LEAK_LINE = "leaky.py:6"
LEAKY = """import json, time
kept, start = [], time.monotonic()
while True:
    json.loads(json.dumps([{"id": n, "text": "x" * n} for n in range(100)]))
    while len(kept) < (time.monotonic() - start) / 60 * 128:
        kept.append(b"x" * 8192)
    time.sleep(0.25)
"""


class Receiver(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    bodies: list[bytes] = []  # noqa: RUF012

    def do_POST(self) -> None:
        self.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class Host:
    """A tree of cgroups, with the agent in one branch and its targets in another."""

    def __init__(self, setup: Setup) -> None:
        mount = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.M)
        assert mount, "cgroup v2 is not mounted"
        self.setup = setup
        self.root = Path(mount[1], f"scalene-soak-{os.getpid()}")
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.idlers: list[str] = []
        self.random = random.Random(1)
        (setup.directory / "idle.py").write_text(IDLE)
        (self.root / "targets").mkdir(parents=True)

    def start(self, cgroup: str, *command: object, **options: Any) -> subprocess.Popen[bytes]:
        (self.root / cgroup).mkdir()
        enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.root / cgroup]
        self.processes[cgroup] = subprocess.Popen(
            list(map(str, [*enter, *command])), env=ENVIRONMENT, cwd=self.setup.directory, **options
        )
        return self.processes[cgroup]

    def stop(self, cgroup: str) -> None:
        (self.root / cgroup / "cgroup.kill").write_text("1")
        self.processes.pop(cgroup).wait()
        while "populated 1" in (self.root / cgroup / "cgroup.events").read_text():
            time.sleep(0.01)
        (self.root / cgroup).rmdir()

    def add_idlers(self, count: int) -> None:
        """Each is a new container, and so a new set of labels."""
        for _ in range(count):
            self.idlers.append(f"targets/docker-{self.random.getrandbits(256):064x}.scope")
            self.start(self.idlers[-1], self.setup.python, "-I", "idle.py")

    def replace_an_idler(self) -> None:
        self.stop(self.idlers.pop(self.random.randrange(len(self.idlers))))
        self.add_idlers(1)

    def usage(self) -> tuple[float, float, int]:
        """CPU seconds, MB and descriptors, of the agent with its helpers and its BPF maps."""
        cpu_sec = int((self.root / "agent/cpu.stat").read_text().split()[1]) / 1e6
        maps = bpf_maps(self.processes["agent"].pid)
        mb, descriptors = sum(int(each["memlock"]) for each in maps) / 2**20, 0
        for pid in (self.root / "agent/cgroup.procs").read_text().split():
            with contextlib.suppress(OSError, IndexError):
                rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                mb += int(re.findall(r"^Pss: +(\d+)", rollup, re.M)[0]) / 2**10
                descriptors += len(os.listdir(f"/proc/{pid}/fd"))
        return cpu_sec, mb, descriptors


@contextlib.contextmanager
def host_with_agent(setup: Setup) -> Iterator[Host]:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host = Host(setup)
    try:
        scope = ["--cgroup", host.root / "targets", "--health-file", "health.prom"]
        url = f"http://127.0.0.1:{server.server_port}"
        host.start("agent", setup.binary, "agent", *scope, "--otlp", url, *setup.options)
        yield host
    finally:
        for cgroup in list(host.processes):
            host.stop(cgroup)
        (host.root / "targets").rmdir()
        host.root.rmdir()


def start_site(host: Host) -> str:
    """Django's own admin site under gunicorn, in three processes. Returns a page's URL."""
    must_run([str(PYPI / "django-admin"), "startproject", "shop", str(host.setup.directory)])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        options = ["--workers=2", f"--bind=fd://{fd}", "--log-level=error", "shop.wsgi"]
        host.start("targets/shop.service", PYPI / "gunicorn", *options, pass_fds=[fd])
        return f"http://127.0.0.1:{listener.getsockname()[1]}/admin/login/"


def decoded(bodies: list[bytes]) -> Any:
    lines = b"\n".join(map(base64.b64encode, bodies))
    command = [PYPI / "python", PROGRAMS / "decode_otlp.py"]
    return json.loads(subprocess.check_output(command, input=lines))


def report_what_was_sent() -> bool:
    """Returns whether the leak is in it."""
    services: dict[str, list[tuple[int, bytes]]] = {"shop": [], "leaky": [], "idle": []}
    for body in Receiver.bodies:
        plain = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
        name = re.search(rb"service\.name\x12.\n.(shop|leaky|idle)", plain, re.S)
        if name:
            services[name[1].decode()].append((len(body), plain))
    print_heading("Service", "Requests", "Median bytes", "Most bytes")
    for service, requests in services.items():
        sizes = [size for size, _ in requests] or [0]
        print_row(service, str(len(requests)), f"{statistics.median(sizes):.0f}", str(max(sizes)))

    site = decoded([plain for _, plain in services["shop"]])
    operations = {labels.get("operation") for *_, samples in site for _, labels, _ in samples}
    print("\nThe site's operations:", *sorted(filter(None, operations)))

    minutes, on_line, in_all = [], [], []
    for kind, _, start_ns, samples in decoded([plain for _, plain in services["leaky"]]):
        if kind == "inuse_space:bytes":
            minutes.append(start_ns / 60e9)
            in_all.append(sum(value for _, _, value in samples) / 2**20)
            on_line.append(sum(v for stack, _, v in samples if LEAK_LINE in stack[0]) / 2**20)
    for where, held in ("in the leaking process", in_all), (f"at {LEAK_LINE}", on_line):
        print(f"\nMB held {where}:", *(f"{mb:.1f}" for mb in held))
    # The line is known once the growth has brought the probes. The last interval may be short.
    known = [(minute, mb) for minute, mb in zip(minutes[:-1], on_line) if mb]
    if len(known) < 2:
        return False
    # It may be given what it leaked before that in one step.
    steps = zip(known, known[1:])
    rate: float = statistics.median(
        (new - old) / (end - start) for (start, old), (end, new) in steps
    )
    print(f"\nThat line rises by {rate:.2f} MB a minute, of 1.00")
    return 0.75 < rate < 1.25


def soak(setup: Setup, minutes: float) -> bool:
    """Print the tables, and return whether the targets are met."""
    (setup.directory / "leaky.py").write_text(LEAKY)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with host_with_agent(setup) as host:
        page = start_site(host)
        host.start("targets/leaky.service", setup.python, "-I", "leaky.py")
        host.add_idlers(PROCESSES - 4)
        print_heading("Minute", "CPU", "Memory", "Descriptors")
        start, step_sec = time.monotonic(), 60 * minutes / READINGS
        readings = [(0.0, 0.0, 0)]
        for number in range(1, READINGS + 1):
            usages = []
            while time.monotonic() < start + number * step_sec:
                time.sleep(0.5)
                opener.open(page).read()
                if host.random.random() < 0.5 * PROCESSES / MEAN_LIFE_SEC:
                    host.replace_an_idler()
                    usages.append(host.usage())
            usages.append(host.usage())
            cpu_sec = usages[-1][0]
            mb, descriptors = max(each[1] for each in usages), max(each[2] for each in usages)
            percent = 100 * (cpu_sec - readings[-1][0]) / step_sec
            readings.append((cpu_sec, mb, descriptors))
            cells = f"{percent:.2f}%", f"{mb:.1f} MB", str(descriptors)
            print_row(f"{number * step_sec / 60:g}", *cells)
        health = (setup.directory / "health.prom").read_text()
        host.processes["agent"].send_signal(signal.SIGTERM)
        status = host.processes["agent"].wait()

    print("", *re.findall(r"^scalene_agent_(.* [^0].*)", health, re.M), sep="\n")
    percent = 100 * readings[-1][0] / (60 * minutes)
    early = readings[: READINGS * 2 // 3 + 1]
    most_mb = max(mb for _, mb, _ in readings)
    more_mb = most_mb - max(mb for _, mb, _ in early)
    more_descriptors = max(n for _, _, n in readings) - max(n for _, _, n in early)
    print(f"\nWith its start, the agent took {percent:.2f}% of a core and up to {most_mb:.0f} MB")
    print(f"The last third added {more_mb:.1f} MB and {more_descriptors} descriptors")
    shows_leak = report_what_was_sent()
    is_small = percent <= CPU_TARGET_PERCENT and most_mb <= MEMORY_TARGET_MB
    is_level = more_mb <= SLACK_MB and more_descriptors <= SLACK_DESCRIPTORS
    return status == 0 and is_small and is_level and shows_leak


def slowdowns(setup: Setup, loads: list[str]) -> bool:
    """Each load in turn is one of the agent's 100 processes."""
    counter = steady.new_counter(setup)
    met = True
    with host_with_agent(setup) as host:
        host.add_idlers(PROCESSES - 1)
        print_heading("Load", "Slowdown")
        for load in loads:
            cgroup = f"targets/{load}.service"
            host.start(cgroup, setup.python, "-I", steady_load.__file__, load, counter)
            ratio, error = steady.slowdown(
                setup, host.processes["agent"].pid, counter, WARM_UP_SEC, SWITCH_SEC
            )
            must_run([setup.binary, "ctl", "--on", "--pid", str(host.processes["agent"].pid)])
            host.stop(cgroup)
            print_row(load, f"{ratio:.3f} ± {error:.3f}")
            met &= ratio <= SLOWDOWN_TARGET
    return met
