"""Each thing that the doctor looks at is broken in a mount namespace of our own, or for nobody."""

import contextlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import interpreters
import pytest
from harness import BINARY, ENVIRONMENT, PROGRAMS, SYSTEM_PYTHON, each_python, started

pytestmark = pytest.mark.usefixtures("bpf")

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
WAIT = "import sys; sys.stdout.write('\\n'); sys.stdout.flush(); sys.stdin.read()"


def doctor(*arguments, prefix=(), binary=BINARY):
    """Returns {topic: (verdict, text and remedies)}, after checking the status against them."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        command = [*prefix, shutil.copy(binary, directory), "doctor", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
    found = re.findall(
        r"^(ok|note|FAIL) +(.{14}) (.*(?:\n +(?:remedy|detail):.*)*)", result.stdout, re.M
    )
    rows = {topic.strip(): (verdict, text) for verdict, topic, text in found}
    failures = [text for verdict, text in rows.values() if verdict == "FAIL"]
    assert result.returncode == bool(failures), result.stdout + result.stderr
    assert all("remedy:" in text for text in failures), result.stdout
    return rows


def check(row, verdict, *phrases):
    assert row[0] == verdict and all(phrase in row[1] for phrase in phrases), row


@contextlib.contextmanager
def waiting(*command):
    with started(*command) as target:
        assert target.stdout.readline() == "\n"
        yield target.pid


def test_a_healthy_host():
    rows = doctor()
    topics = {"Kernel", "BTF", "Capabilities", "Lockdown", "Perf events", "Seccomp", "Yama"}
    assert topics < set(rows)
    check(rows["BPF programs"], "ok")
    assert rows["Uprobes"][1].startswith("attach")
    assert all(verdict != "FAIL" for verdict, _ in rows.values())


def test_a_kernel_is_judged_by_what_it_can_do_and_not_by_its_number():
    rows = doctor(prefix=["setarch", "--uname-2.6"])
    check(rows["Kernel"], "ok", "Linux 2.6.")
    assert all(verdict != "FAIL" for verdict, _ in rows.values())


def test_a_kernel_without_perf_events():
    rows = doctor(prefix=[SYSTEM_PYTHON, PROGRAMS / "without_perf_events.py"])
    check(rows["Kernel"], "note", "lacks")
    check(rows["BPF programs"], "FAIL", "this kernel lacks", "perf event")


def test_a_rejection_by_the_verifier_is_our_fault(tmp_path):
    """Under another licence the verifier refuses the programs the helpers that they call."""
    broken = Path(shutil.copy(BINARY, tmp_path))
    broken.write_bytes(broken.read_bytes().replace(b"Dual MIT/GPL", b"Dual MIT/XYZ"))
    rows = doctor(binary=broken)
    check(rows["BPF programs"], "FAIL", "verifier", "fault in scalene-bpf", "GPL")
    assert "6.1" not in rows["BPF programs"][1] and "lacks" not in rows["Kernel"][1]


def test_too_few_descriptors():
    rows = doctor(prefix=["prlimit", "--nofile=16"])
    check(rows["BPF programs"], "FAIL", "descriptors", "16 open files", "ulimit -n")


def test_an_unprivileged_user():
    with waiting(SYSTEM_PYTHON, "-c", WAIT) as pid:
        rows = doctor("-p", pid, prefix=AS_NOBODY)
    check(rows["Capabilities"], "FAIL", "CAP_BPF", "sudo")
    check(rows["BPF programs"], "FAIL")
    check(rows["Process"], "FAIL", "permission", "sudo")


def test_root_of_a_user_namespace():
    check(doctor(prefix=["unshare", "--map-root-user"])["Capabilities"], "FAIL", "user namespace")


def test_the_proc_of_another_namespace():
    check(doctor(prefix=["unshare", "--pid", "--fork"])["/proc"], "FAIL", "mount -t proc")


@pytest.mark.parametrize(
    ("path", "text", "topic", "remedy"),
    [
        ("/sys/kernel/btf/other", "", "BTF", "CONFIG_DEBUG_INFO_BTF"),
        ("/sys/kernel/security/lockdown", "none integrity [confidentiality]", "Lockdown", "boot"),
        ("/proc/sys/kernel/yama/ptrace_scope", "3", "Yama", "reboot"),
        ("/proc/sys/kernel/other", "", "Perf events", "CONFIG_PERF_EVENTS"),
    ],
)
def test_a_setting_that_stands_in_the_way(path, text, topic, remedy):
    """A tmpfs hides the real settings from the doctor alone."""
    directory = "/".join(path.split("/")[:4])
    script = f"mount -t tmpfs none {directory} && mkdir -p {Path(path).parent} && "
    script += f"echo '{text}' >{path} && exec \"$@\""
    check(doctor(prefix=["unshare", "--mount", "sh", "-c", script, "-"])[topic], "FAIL", remedy)


@each_python()
def test_the_interpreter_and_its_probes(python):
    query = "import sysconfig; print(sysconfig.get_config_var('WITH_DTRACE') or 0)"
    has_usdt = json.loads(subprocess.check_output([python.path, "-c", query]))
    with waiting(python.path, "-c", WAIT) as pid:
        rows = doctor("-p", pid)
    check(rows["Interpreter"], "ok", "CPython " + str(python).removesuffix("t"))
    check(rows["Allocator"], "ok", "glibc")
    check(rows["malloc probes"], "ok")
    check(rows["memcpy probe"], "ok")
    check(rows["GC probes"], "ok" if has_usdt else "note")
    assert ("Objects" in rows) == python.free_threaded


def test_another_allocator_and_greenlets():
    command = ["env", "LD_PRELOAD=libjemalloc.so.2", SYSTEM_PYTHON, "-c", "import greenlet;" + WAIT]
    with waiting(*command) as pid:
        rows = doctor("-p", pid)
    check(rows["Allocator"], "note", "libjemalloc")
    check(rows["Greenlets"], "note")


def test_a_wrapper():
    with waiting("sh", "-c", '"$@"; true', "-", SYSTEM_PYTHON, "-c", WAIT) as pid:
        rows = doctor("-p", pid)
    check(rows["Wrapper"], "note")
    check(rows["Interpreter"], "ok", "CPython")


def test_a_process_that_cannot_be_profiled():
    with waiting("sh", "-c", "echo; read line") as pid:
        check(doctor("-p", pid)["Interpreter"], "FAIL", "not Python")
    for python in interpreters.installed():
        if python.version < (3, 8):
            with waiting(python.path, "-c", WAIT) as pid:
                check(doctor("-p", pid)["Interpreter"], "FAIL", str(python), "not supported")
