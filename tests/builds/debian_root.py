"""Throw-away copies of the bare Debian 13 root, and commands inside them."""

import contextlib
import shutil
import subprocess

from containers import NAMESPACES
from example import check_example_memory
from harness import ENVIRONMENT, NOBODY, ROOT, Profile

ENTER = """cd "$0" && mount --bind . . && cd "$0" && mount -t proc proc proc &&
mount --rbind /sys sys && mount --rbind /dev dev && exec chroot . "$@" """

# It installs only from what the build_backends fixture put in the root.
PIP = ["env", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=/backends", "/venv/bin/pip"]
USERS = {
    "root": [],
    "nobody": ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"],
}


def inside(root, *command, status=0):
    settings = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8", "TMPDIR": "/tmp"}
    result = subprocess.run(
        [*NAMESPACES, "sh", "-c", ENTER, root, *command],
        env={**ENVIRONMENT, **settings},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def apt_install(root, *packages):
    inside(root, "bash", "-c", 'source /src/scripts/setup.sh; install_missing "$@"', "-", *packages)


@contextlib.contextmanager
def copy_of_root(directory):
    """It has this checkout in /src, and apt works there."""
    bare = subprocess.check_output([ROOT / "scripts/make-debian-root"], text=True).strip()
    root = directory / "root"
    subprocess.run(["cp", "-a", bare, root], check=True)
    try:
        for name in ("hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", root / "etc")
        proxies = ["apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy"]
        (root / "etc/apt/apt.conf.d/proxies").write_bytes(subprocess.check_output(proxies))
        # The copy is thrown away, so nothing need reach the disk.
        (root / "etc/dpkg/dpkg.cfg.d/unsafe-io").write_text("force-unsafe-io\n")
        products = shutil.ignore_patterns(".git", "build", "node_modules")
        shutil.copytree(ROOT, root / "src", ignore=products)
        yield root
    finally:
        shutil.rmtree(root)


def profile_example(root, user, command):
    """`command` is typed, as that user, in a shell in which /venv is active."""
    output = root / "tmp/p.json"
    output.unlink(missing_ok=True)
    script = f". /venv/bin/activate && {command} -o /tmp/p.json /src/docs/example.py"
    inside(root, *USERS[user], "sh", "-c", script)
    profile = Profile(output)
    check_example_memory(profile)
    return profile


def check_installed(root, user):
    """The virtualenv's command gives memory by line, with BPF only for root."""
    assert profile_example(root, user, "scalene-bpf").trust["from_user_space"] == (user != "root")
