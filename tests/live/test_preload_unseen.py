"""A program and its children behave and print the same with the library as without."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from containers import make_root
from harness import (
    AS_NOBODY,
    BINARY,
    ENVIRONMENT,
    MEASURES,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    each_python,
    started,
)
from tolerance import measured

pytestmark = MEASURES
MUSL_PYTHON = Path.home() / ".cache/scalene-bpf/musl/bin/python3"

SHOW_SELF = """
import os, signal, subprocess, sys, threading
show = "import os; print(list(os.environ.items()), sorted(os.listdir('/proc/self/fd')))"
exec(show)
print(open("/proc/self/environ").read().rstrip("\\0").split("\\0"))
print(len(os.listdir("/proc/self/task")), signal.pthread_sigmask(signal.SIG_BLOCK, []), flush=True)
subprocess.run(["env"])
subprocess.run([sys.executable, "-c", show])
subprocess.run([sys.executable, "-c", show], env={"LC_ALL": "C.UTF-8", "LD_PRELOAD": "libm.so.6"})
os.system("env")
"""
# Each way in which Python starts a program. Errors are printed with the rest.
START_EACH_WAY = """
import os, shlex, subprocess, sys
os.dup2(1, 2)
command = sys.argv[1:]
print(subprocess.run(command).returncode, flush=True)
print(subprocess.run(shlex.join(command) + "; echo $?", shell=True).returncode, flush=True)
print(os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)[1], flush=True)
os.execvp(command[0], command)
"""
SHOW_IN_C = """
#include <stdio.h>
#include <unistd.h>
int main(int count, char **arguments, char **environment)
{
	printf("%d %d\\n", getuid(), geteuid());
	while (*environment)
		puts(*environment++);
}
"""


def same_output(directory, *command, env=None, binary=BINARY, **options):
    """Returns what it printed."""
    options.update(env={**ENVIRONMENT, **(env or {})}, capture_output=True, timeout=TIMEOUT)
    bare = subprocess.run(command, **options)
    output = directory / "profile.json"
    profiled = subprocess.run([binary, "-o", output, "--", *command], **options)
    assert profiled.stdout.decode().splitlines() == bare.stdout.decode().splitlines()
    assert profiled.returncode == bare.returncode
    assert b"ld.so" not in profiled.stderr
    trust = Profile(output).trust
    with measured():  # behind a wrapper, an interpreter can be over before it is found
        assert trust.get("allocation_source") == "preload"
    return bare.stdout.decode()


def as_child(directory, *command, **options):
    return same_output(directory, SYSTEM_PYTHON, "-c", START_EACH_WAY, *command, **options)


def compiled(path, *compiler):
    subprocess.run([*compiler, "-x", "c", "-", "-o", path], input=SHOW_IN_C, text=True, check=True)
    return path


@each_python()
def test_it_sees_its_own_environment(tmp_path, python):
    assert "LD_PRELOAD=" not in same_output(tmp_path, python.path, "-c", SHOW_SELF)


@pytest.mark.parametrize("own", ["", "libjemalloc.so.2", "libm.so.6 libtcmalloc_minimal.so.4"])
def test_it_sees_its_own_preloads(tmp_path, own):
    printed = same_output(tmp_path, SYSTEM_PYTHON, "-c", SHOW_SELF, env={"LD_PRELOAD": own})
    assert f"\nLD_PRELOAD={own}\n" in printed


# A name such as "env" asks for the library, so only what the file is can keep it out.
@pytest.mark.parametrize(
    "compiler",
    [["cc"], ["cc", "-static"], ["musl-gcc"], ["cc", "-fsanitize=address"]],
    ids=" ".join,
)
def test_a_child_in_c(tmp_path, compiler):
    assert as_child(tmp_path, compiled(tmp_path / "env", *compiler)).count("PATH=") >= 4


def test_a_32_bit_child(tmp_path):
    if not os.path.exists("/lib32/libc.so.6"):
        pytest.skip("needs libc6-i386")
    child = shutil.copy("/lib32/libc.so.6", tmp_path / "env")  # it prints its version
    assert as_child(tmp_path, child).count("GNU C Library") == 4


def test_a_musl_interpreter(tmp_path):
    if not MUSL_PYTHON.exists():
        pytest.skip("run scripts/build-musl-python")
    assert as_child(tmp_path, MUSL_PYTHON, "-c", "import os; print(os.environ)").count("PATH'") >= 4


def test_a_setuid_child(public):
    child = compiled(public / "env", "cc")
    child.chmod(0o4755)
    printed = as_child(public, child, binary=shutil.copy(BINARY, public), cwd=public, **AS_NOBODY)
    assert printed.count(f"{AS_NOBODY['user']} 0\n") == 4


def test_an_interpreter_under_a_sanitizer(tmp_path):
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    command = ["env", f"LD_PRELOAD={runtime}", "ASAN_OPTIONS=detect_leaks=0", SYSTEM_PYTHON]
    assert as_child(tmp_path, *command, "-c", "print('fine')").count("fine") == 4


@pytest.mark.parametrize(
    "change",
    [
        "os.chroot(sys.argv[1])",
        "os.system('mount -t tmpfs none /tmp')",
        "os.setgid(65534); os.setuid(65534)",
        "os.seteuid(65534)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))",
        "resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8))",
        "os.closerange(3, 1 << 16)",
    ],
    ids=["root", "mounts", "user", "two_users", "file_size", "descriptors", "closing"],
)
def test_a_child_after_the_program_changes_its_world(tmp_path, change):
    root = make_root(tmp_path)
    script = f"""
import os, resource, sys
os.dup2(1, 2)
os.system("mount --bind /usr " + sys.argv[1] + "/usr")
{change}
if os.fork() == 0:
    print(len([bytes(1000) for _ in range(100_000)]), flush=True)
    os.execv(sys.executable, [sys.executable, "-c", "import os; print(os.environ)"])
print(os.wait()[1])
"""
    printed = same_output(tmp_path, "unshare", "--mount", SYSTEM_PYTHON, "-c", script, root)
    assert printed.startswith("100000\nenviron(") and printed.endswith("\n0\n")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=lambda how: how.name)
@pytest.mark.parametrize("options", [[], ["--no-bpf"]], ids=["bpf", "no-bpf"])
def test_the_program_runs_on_without_us(tmp_path, how, options):
    """Its large blocks fill the ring several times over, and then it starts an interpreter."""
    script = """
import os, subprocess, sys
os.dup2(1, 2)
print("ready", flush=True)
input()
for _ in range(100_000):
    bytes(1 << 20)
print(subprocess.run([sys.executable, "-c", "print('child')"]).returncode, flush=True)
"""
    command = [BINARY, *options, "-o", tmp_path / "p.json", "--", SYSTEM_PYTHON, "-c", script]
    with started(*command) as profiler:
        assert profiler.stdout.readline() == "ready\n"
        profiler.send_signal(how)
        print(file=profiler.stdin, flush=True)
        assert [profiler.stdout.readline() for _ in range(2)] == ["child\n", "0\n"]
        if how == signal.SIGSTOP:
            profiler.send_signal(signal.SIGCONT)
            assert profiler.wait(TIMEOUT) == 0
            trust = Profile(tmp_path / "p.json").trust
            assert trust["lost"]["sampled_blocks"] and "n_malloc_mb" in trust["lower_bounds"]
