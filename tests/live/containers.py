"""Makes containers with util-linux alone, and attaches to what runs in them."""

import shutil
import subprocess
from pathlib import Path

from harness import BINARY, PROGRAMS, TIMEOUT, Profile, started

NAMESPACES = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
ENTER = {
    "pivot_root": 'pivot_root . old && umount -l /old && exec "$@"',
    "chroot": 'exec chroot . "$@"',
}


def make_root(directory, *programs):
    """An empty root with the programs in /app. The system's files are mounted in it later."""
    root = directory / "root"
    for name in ("app", "usr", "proc", "old"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    for name in ("measuring.py", *programs):
        shutil.copy(PROGRAMS / name, root / "app")
    return root


def inside(root, how="pivot_root", overlay=False):
    """A command prefix: new PID and mount namespaces, with this root."""
    usr = "-t overlay overlay -o lowerdir=/usr:old" if overlay else "--bind -o ro /usr"
    script = f'mount --bind "$0" "$0" && cd "$0" && mount {usr} usr && mount -t proc proc proc'
    return [*NAMESPACES, "sh", "-c", f"{script} && {ENTER[how]}", root]


def innermost(pid):
    """The process at the end of a chain of wrappers."""
    child = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
    return innermost(int(child)) if child else pid


def attach_to(directory, command, meanwhile=lambda pid: None, profiler=(BINARY,), **options):
    """Like harness.attach, for any command. `meanwhile` runs just before the attach."""
    output = Path(directory) / "profile.json"
    with started(*command, "--wait", **options) as target:
        assert target.stdout.readline() == "ready\n", target.stderr.read()
        pid = innermost(target.pid)
        meanwhile(pid)
        with started(*profiler, "-o", output, "-p", pid) as attached:
            greeting = attached.stderr.readline()
            assert "profiling process" in greeting, greeting
            printed, errors = target.communicate("\n", timeout=TIMEOUT)
            assert target.returncode == 0, errors
            assert attached.wait(TIMEOUT) == 0, attached.stderr.read()
    return Profile(output, None, printed)


def launch_command(directory, command, profiler=(BINARY,), **options):
    output = Path(directory) / "profile.json"
    with started(*profiler, "-o", output, "--", *command, **options) as process:
        printed, errors = process.communicate(timeout=TIMEOUT)
        assert process.returncode == 0, errors
    return Profile(output, None, printed)
