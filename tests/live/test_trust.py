"""What the profiler must never do to a target or a bystander, and what a target cannot do to it."""

import contextlib
import os
import random
import re
import select
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest
from containers import attach_to, inside, launch_command, make_root
from harness import (
    BINARY,
    CPU,
    ENVIRONMENT,
    SYSTEM_PYTHON,
    TIMEOUT,
    each_python,
    launch,
    run,
    started,
    wait_until,
)
from tolerance import measured

pytestmark = pytest.mark.usefixtures("bpf")

CHURN = "print(flush=True)\nwhile True: bytes(bytearray(10_000))"
BLOCKED = "input('\\n')"


@contextlib.contextmanager
def python(code, program=SYSTEM_PYTHON, **options):
    """Waits for the first line that the code prints, and keeps it in `said`."""
    with started(program, "-c", code, **options) as process:
        process.said = process.stdout.readline()
        assert process.said, process.stderr.read()
        yield process


@contextlib.contextmanager
def profiling(tmp_path, pid, *options):
    with started(BINARY, "--exact", *options, "-p", pid, cwd=tmp_path) as profiler:
        assert "profiling process" in profiler.stderr.readline()
        yield
        profiler.terminate()
        _, errors = profiler.communicate(timeout=TIMEOUT)
        assert profiler.returncode == 0, errors


def wait_until_blocked(pid):
    """The kernel names its system call only once it has left the CPU."""
    status, call = Path(f"/proc/{pid}/status"), Path(f"/proc/{pid}/syscall")
    wait_until(lambda: "State:\tS" in status.read_text() and call.read_text() != "running\n")


def mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        yield start, end, rights, int(offset, 16), "".join(path)


def own_libc():
    return next(path for *_, path in mappings("self") if path.endswith("/libc.so.6"))


def breakpoints(pid):
    """(path, offset in it) of each byte of code that differs from its file."""
    found = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, rights, offset, path in mappings(pid):
            if "x" in rights and path.startswith("/"):
                on_disk = Path(path).read_bytes()[offset : offset + end - start]
                loaded = os.pread(memory.fileno(), len(on_disk), start)
                for page in range(0, len(on_disk), 4096):
                    pair = on_disk[page : page + 4096], loaded[page : page + 4096]
                    if pair[0] != pair[1]:
                        differing = (n for n, (a, b) in enumerate(zip(*pair)) if a != b)
                        found += [(path, offset + page + n) for n in differing]
    return found


def instruction_starts(path):
    """By objdump, as {offset in the file: bytes in the instruction}."""
    data = Path(path).read_bytes()
    (table,) = struct.unpack_from("Q", data, 32)
    segments = [struct.unpack_from("IIQQ", data, table + 56 * n) for n in range(data[56])]
    (shift,) = (address - offset for kind, flags, offset, address in segments if flags & kind == 1)
    listing = subprocess.check_output(["objdump", "-d", "--insn-width=15", path], text=True)
    rows = re.findall(r"^ +([0-9a-f]+):\t((?:[0-9a-f]{2} )+)", listing, re.M)
    return {int(address, 16) - shift: len(code) // 3 for address, code in rows}


@pytest.fixture(scope="module")
def instructions():
    if os.uname().machine != "x86_64":
        pytest.skip("only x86 has instructions of different lengths")
    return {
        path: instruction_starts(path) for path in (own_libc(), os.path.realpath(SYSTEM_PYTHON))
    }


def test_every_probe_is_on_the_first_byte_of_an_instruction(tmp_path, instructions):
    with python(CHURN) as target, profiling(tmp_path, target.pid):
        found = breakpoints(target.pid)
    assert {path for path, _ in found} == set(instructions)
    assert all(offset in instructions[path] for path, offset in found)


def test_a_forged_choice_of_memcpy_gets_no_probe(tmp_path, instructions):
    code = "import ctypes as c; print(c.cast(c.CDLL(None).memmove, c.c_void_p).value, flush=True)"
    with python(f"{code}; input()") as target:
        real, forged = (struct.pack("Q", int(target.said) + step) for step in (0, 1))
        wait_until_blocked(target.pid)  # after which it copies nothing
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            for start, end, rights, _, path in mappings(target.pid):
                if path.endswith("/libc.so.6") and "x" not in rights:
                    for slot in re.finditer(
                        re.escape(real), os.pread(memory.fileno(), end - start, start)
                    ):
                        os.pwrite(memory.fileno(), forged, start + slot.start())
        with profiling(tmp_path, target.pid):
            found = breakpoints(target.pid)
    assert found and all(offset in instructions[path] for path, offset in found)
    assert "could not be located" in (tmp_path / "scalene-profile.json").read_text()


def test_a_forged_usdt_note_gets_no_probe(tmp_path, instructions):
    original = os.path.realpath(SYSTEM_PYTHON)
    starts, data = instructions[original], bytearray(Path(original).read_bytes())
    with python(BLOCKED) as target, profiling(tmp_path, target.pid):
        sites = sorted(offset for path, offset in breakpoints(target.pid) if path == original)
    # Each note now names the second byte of the next long instruction.
    notes = [note.start() - 24 for note in re.finditer(b"python\0(gc|import)__", data)]
    addresses = sorted((struct.unpack_from("Q", data, at)[0], at) for at in notes)
    for site, (address, at) in zip(sites, addresses, strict=True):
        step = next(n for n in range(1, 64) if starts.get(site + n, 0) > 1) + 1
        struct.pack_into("Q", data, at, address + step)
    forged = Path(shutil.copy(original, tmp_path))
    forged.write_bytes(data)
    with python(BLOCKED, forged) as target, profiling(tmp_path, target.pid):
        assert {Path(path).name for path, _ in breakpoints(target.pid)} == {"libc.so.6"}


def has_trapped(pid):
    """The kernel maps this page into a process at its first return probe or single step."""
    return any(path == "[uprobes]" for *_, path in mappings(pid))


def test_a_bystander_never_traps(tmp_path):
    with python(CHURN) as earlier, python(CHURN) as target:
        with profiling(tmp_path, target.pid), python(CHURN) as later:
            assert breakpoints(target.pid)
            wait_until(lambda: has_trapped(target.pid))
            for bystander in (earlier, later):
                assert not breakpoints(bystander.pid) and not has_trapped(bystander.pid)
        assert not has_trapped(earlier.pid)


def test_a_child_that_is_left_out_does_not_keep_its_parents_probes(tmp_path):
    code = f"import os\n{BLOCKED}\nif os.fork(): os.wait()\nprint(os.getpid(), end='')\n{CHURN}"
    # Copies, because any other profiler that closed a probe on the same files would clear them.
    shutil.copy(own_libc(), tmp_path)
    program, environment = shutil.copy(SYSTEM_PYTHON, tmp_path), {"LD_LIBRARY_PATH": str(tmp_path)}
    parent = python(code, program, env=environment)
    with parent as target, profiling(tmp_path, target.pid, "--no-children"):
        time.sleep(0.5)
        assert breakpoints(target.pid)
        target.stdin.write("\n")
        target.stdin.flush()
        child = int(target.stdout.readline())
        wait_until(lambda: not breakpoints(child), seconds=10)
        assert breakpoints(target.pid)


@pytest.mark.parametrize("options", [[], ["--native"], ["--no-bpf"]], ids=str)
def test_an_attached_process_is_never_stopped_signalled_or_woken(tmp_path, options):
    """To stop it, trace it or run code in it, the kernel would have to switch to it."""

    def state():
        status = Path(f"/proc/{target.pid}/status").read_text()
        fields = re.findall(
            r"^(?:State|TracerPid|SigPnd|ShdPnd|Threads|\w+_switches):.*", status, re.M
        )
        return fields, sorted(os.listdir(f"/proc/{target.pid}/fd")), list(mappings(target.pid))

    block_all = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())"
    with python(f"{block_all}; {BLOCKED}") as target:
        wait_until_blocked(target.pid)
        before = state()
        result = run(*options, "--duration", "0.3", "-p", target.pid, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert state() == before


def test_none_of_the_targets_code_is_run_and_nothing_is_looked_up(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"open('{tmp_path}/runs', 'a').write('python\\n')")
    for name in ("git", "python", "python3", "addr2line", "c++filt"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {name} >>'{tmp_path}/runs'\n")
        (tmp_path / name).chmod(0o755)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with socket.create_server(("127.0.0.1", 0)) as server:
        environment = {
            "PYTHONPATH": str(tmp_path),
            "PATH": str(tmp_path),
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
        }
        code = "import os, zlib\nprint(flush=True)\nwhile True: zlib.compress(os.urandom(99_999))"
        with python(code, cwd=tmp_path, env={**ENVIRONMENT, **environment}) as target:
            options = ["--native", "--duration", "0.3", "-p", target.pid]
            assert run(*options, cwd=tmp_path, env=environment).returncode == 0
        assert not select.select([server], [], [], 0)[0]
    assert (tmp_path / "runs").read_text() == "python\n"


@pytest.mark.parametrize("capture", [launch_command, attach_to])
@pytest.mark.parametrize("how", ["pivot_root", "chroot"])
def test_no_name_leads_out_of_a_containers_root(tmp_path, capture, how):
    secret = tmp_path / "secret.py"
    secret.write_text("password = 'hunter2'\n")
    root = make_root(tmp_path)
    ways = [str(secret), f"../../../../../../../..{secret}", "../../secret.py"]
    ways += [f"/proc/{pid}/root{secret}" for pid in ("self", "1", os.getpid())]
    for number, way in enumerate(ways):
        (root / f"app/{number}.py").symlink_to(way)
    (root / "app/inner.py").write_text("welcome = True\n")
    (root / "app/fair.py").symlink_to("/app/inner.py")
    names = [*ways, *(f"/app/{number}.py" for number in range(len(ways))), "/app/fair.py"]
    (root / "app/main.py").write_text(
        "import measuring, time\nmeasuring.wait_for_profiler()\n"
        "time.sleep(0.4)\n"  # behind a wrapper, a launch finds the interpreter as it runs
        f"for name in {names}: exec(compile('time.sleep(0.02)', name, 'exec'))\n"
    )
    profile = capture(tmp_path, [*inside(root, how), SYSTEM_PYTHON, "/app/main.py"])
    assert "hunter2" not in profile.path.read_text()
    files = profile.json["files"]
    assert all("not available" in files[f"/app/{n}.py"]["source_warning"] for n in range(len(ways)))
    assert files["/app/fair.py"]["lines"][0]["line"] == "welcome = True\n"


def damaged_copies(directory):
    """Of the interpreter: cut short, scribbled on, and with tables that claim a terabyte."""
    original, generator = Path(SYSTEM_PYTHON).read_bytes(), random.Random(1)
    (sections,) = struct.unpack_from("Q", original, 40)
    copies = [(original[:size], size) for size in (64, 1000, 100_000, sections + 200)]
    for start, end in [(16, 800), (800, 100_000), (sections, len(original))] * 3:
        data = bytearray(original)
        for _ in range((end - start) // 20):
            data[generator.randrange(start, end)] = generator.choice([0, 1, 0x7F, 0xFF])
        copies.append((data, len(data)))
    for claim, count in [(1 << 39, original[60]), (1 << 30, 0)]:
        data = bytearray(original)
        for number in range(original[60]):
            struct.pack_into("Q", data, sections + 64 * number + 32, claim)
        data[60] = count  # with 0, the size of the first section is the number of sections
        copies.append((data, 1 << 40))
    for number, (data, size) in enumerate(copies):
        path = directory / f"libpython3.{number}.so"
        path.write_bytes(data)
        os.truncate(path, size)
        yield path
        path.unlink()


def test_a_damaged_file_under_the_name_of_libpython(tmp_path):
    source = tmp_path / "mapper.c"
    source.write_text(
        "#include <fcntl.h>\n#include <sys/mman.h>\n#include <unistd.h>\n"
        "int main(int count, char **words) {\n"
        "  mmap(0, 4 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(words[1], O_RDONLY), 0);\n"
        '  return write(1, "\\n", 1) + pause();\n}\n'
    )
    subprocess.run(["cc", "-o", tmp_path / "mapper", source], check=True)
    for path in damaged_copies(tmp_path):
        with started(tmp_path / "mapper", path) as target:
            target.stdout.readline()
            assert str(path) in Path(f"/proc/{target.pid}/maps").read_text()
            # Through time(1), since a child of our own would start from pytest's peak.
            measured = ["/usr/bin/time", "-qf", "%M", BINARY, "--duration", 0.05, "-p", target.pid]
            with started(*measured, cwd=tmp_path) as profiler:
                errors = profiler.communicate()[1]
            assert profiler.returncode in (0, 1), errors
            assert profiler.returncode == 0 or re.search("not Python|not supported", errors), errors
            assert int(errors.split()[-1]) < 500_000  # kilobytes
            assert target.poll() is None


@pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=str)
@each_python(
    lambda python: python.version[:2] in [(3, 9), (3, 11), (3, 14)] and not python.free_threaded
)
def test_a_target_that_damages_its_frames_and_code(tmp_path, python, options):
    profile = launch(tmp_path, python, "vandal.py", options=options)
    with measured():
        assert profile.sum("work", *CPU) == pytest.approx(profile.truth["work"], rel=0.35)
    assert profile.trust["lost"]["stacks_truncated"] > 0  # the cycle
    assert profile.trust["lost"]["stacks_unreadable"] > 0
