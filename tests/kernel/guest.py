"""Boots one of Debian's kernels under QEMU, with the profiler and Python in its initramfs."""

import compileall
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from example import EXAMPLE
from harness import BINARY, LIBRARY, PROGRAMS, ROOT, SYSTEM_PYTHON

CACHE = Path.home() / ".cache/scalene-bpf/kernels"
ARM64_ROOT = CACHE.parent / "arm64/sysroot"  # scripts/cross-arm64 fills it
SOURCES = [EXAMPLE, *PROGRAMS.glob("*.py")]

MODULE_FILES = """
import atexit, contextlib, ctypes, gc, json, mmap, multiprocessing, sys, tempfile, threading, zlib
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", None) or "", getattr(module, "__cached__", None) or "")
"""

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
export SCALENE_BPF_DEBUG=1 PYTHONDONTWRITEBYTECODE=1
cd /out
{script}
stty -F /dev/ttyS1 raw -echo
tar cz . > /dev/ttyS1
poweroff -f
"""


def kernel_image(series):
    cached = CACHE / f"vmlinuz-{series}"
    if cached.exists():
        return cached
    pattern = rf"^linux-image-{re.escape(series)}\.[0-9].*-cloud-amd64$"
    search = ["apt-cache", "search", "--names-only", pattern]
    if not subprocess.check_output(search) and os.geteuid() == 0:
        subprocess.run(["apt-get", "update"], capture_output=True)
    names = [line.split()[0] for line in subprocess.check_output(search, text=True).splitlines()]
    if not names:
        reason = f"apt offers no Debian {series} kernel; put one at {cached}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    newest = max(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    work = CACHE / f"download-{series}"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    subprocess.run(["apt-get", "download", newest], cwd=work, check=True)
    subprocess.run(["dpkg", "-x", next(work.glob("*.deb")), work], check=True)
    next(work.glob("boot/vmlinuz-*")).rename(cached)
    shutil.rmtree(work)
    return cached


def guest_files():
    files = {BINARY, str(LIBRARY), SYSTEM_PYTHON, "/bin/busybox", *map(str, SOURCES)}
    files.update(subprocess.check_output([SYSTEM_PYTHON, "-Ic", MODULE_FILES], text=True).split())
    for program in [BINARY, SYSTEM_PYTHON, *(name for name in files if name.endswith(".so"))]:
        files.update(
            re.findall(r"/\S+(?= \()", subprocess.check_output(["ldd", program], text=True))
        )
    return filter(os.path.exists, files)


def x86_guest(series, *other_builds):
    """Returns the QEMU command, and the source of each file in the guest."""
    machine = "qemu-system-x86_64 -serial file:console -serial chardev:results"
    boot = ["-kernel", kernel_image(series), "-append", "console=ttyS0 quiet panic=-1"]
    return [*machine.split(), *boot], {name: name for name in [*guest_files(), *other_builds]}


def arm64_guest(series):
    """The same files, from Debian's arm64 packages, with the kernel that Debian defaults to."""
    subprocess.run([ROOT / "scripts/cross-arm64"], check=True)
    names = [name.replace("x86_64", "aarch64") for name in guest_files()]
    files = {name: ARM64_ROOT / name[1:] for name in [*names, "/lib/ld-linux-aarch64.so.1"]}
    files = {name: source for name, source in files.items() if source.exists()}
    files.update({str(program): program for program in SOURCES})
    files[BINARY] = ROOT / "build/arm64/scalene-bpf"
    machine = "qemu-system-aarch64 -machine virt -cpu cortex-a72 -serial file:console"
    ports = "-device pci-serial-2x,chardev2=results"
    (kernel,) = ARM64_ROOT.glob(f"boot/vmlinuz-{series}.*")
    boot = ["-kernel", kernel, "-append", "console=ttyAMA0 quiet panic=-1"]
    return [*machine.split(), *ports.split(), *boot], files


def run_in_guest(guest, script, directory):
    """Runs a shell script there. What it leaves in its directory comes back to ours."""
    root = directory / "root"
    for name in ("proc", "sys", "dev", "tmp", "out"):
        (root / name).mkdir(parents=True)
    command, files = guest
    for name, source in files.items():
        (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, root / name[1:])
    compileall.compile_dir(root / "usr/lib", ddir="/usr/lib", quiet=1)  # slow under emulation
    (root / "init").write_text(INIT.replace("{script}", script))
    (root / "init").chmod(0o755)
    subprocess.run(
        "find . | cpio --quiet -oH newc > ../initramfs", shell=True, cwd=root, check=True
    )

    machine = "-accel tcg -smp 2 -m 2048 -nic none -display none -no-reboot"
    streams = "-initrd initramfs -chardev file,id=results,path=results.tgz"
    subprocess.run(
        [*command, *machine.split(), *streams.split()], cwd=directory, check=True, timeout=1500
    )

    assert (directory / "results.tgz").stat().st_size, (directory / "console").read_text()
    with tarfile.open(directory / "results.tgz") as results:
        results.extractall(directory)
    shutil.rmtree(root)
    (directory / "initramfs").unlink()
