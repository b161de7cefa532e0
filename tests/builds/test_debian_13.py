"""A build from nothing in a bare Debian 13, whose glibc, libbpf, Zydis and compilers are newer."""

import os
import platform

import pytest
from compilers import BRIEF_WORK, VARIANTS, check_variant
from debian_root import PIP, USERS, apt_install, check_installed, copy_of_root, inside
from example import check_example
from harness import MEASURES, ROOT, Profile
from starvation import AWAIT_PROFILER
from tolerance import measured

pytestmark = MEASURES


def profile_in(root, *arguments):
    inside(root, "/src/scripts/run", "--require-bpf", "-o", "/p.json", *arguments)
    return Profile(root / "p.json")


@pytest.fixture(scope="module")
def root(bpf, tmp_path_factory):
    """A copy of the bare root after its first scripts/run."""
    with copy_of_root(tmp_path_factory.mktemp("debian")) as root:
        apt_install(root, "ccache")  # so that pip's build need not compile the same files again
        (root / "etc/ccache.conf").write_text("hash_dir = false\n")
        assert not os.path.lexists(root / "usr/bin/gcc")
        inside(root, "/src/scripts/run", "--version")
        yield root


@pytest.fixture(scope="module")
def from_git(root, build_backends):
    """The root, with a virtualenv into which pip installed a git URL."""
    apt_install(root, "git", "python3-venv")
    build_backends(root)
    commit = "git init && git add . && git -c user.name=a -c user.email=a@example.com commit -m a"
    inside(root, "sh", "-c", f"cd /src && {commit}")
    inside(root, "python3", "-m", "venv", "/venv")
    inside(root, *PIP, "install", "git+file:///src")
    return root


@pytest.mark.parametrize("user", USERS)
def test_pip_installs_a_git_url(from_git, user):
    check_installed(from_git, user)
    (wheel,) = from_git.glob("venv/lib/*/site-packages/scalene_bpf-*.dist-info/WHEEL")
    assert f"Tag: py3-none-linux_{platform.machine()}" in wheel.read_text()


def test_the_example(root):
    check_example(profile_in(root, "--", "python3", "/src/docs/example.py"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_loads(root, variant):
    program = "/src" / BRIEF_WORK.relative_to(ROOT)
    check_variant(profile_in(root, variant, "--", "python3", program), variant)


def test_apt_offers_every_package_of_the_tests(root):
    every = '"${unit_packages[@]}" "${live_packages[@]}" "${kernel_packages[@]}"'
    inside(root, "bash", "-c", f"source /src/scripts/setup.sh; apt-get install --simulate {every}")


def test_a_package_with_a_new_name_is_installed_only_once(root):
    install = ["bash", "-c", "source /src/scripts/setup.sh; install_missing libtcmalloc-minimal4"]
    assert "installing" in inside(root, *install).stderr
    assert list(root.glob("usr/lib/*/libtcmalloc_minimal.so.4"))
    assert inside(root, *install).stderr == ""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="copies are counted only on x86-64")
@pytest.mark.parametrize(
    "tunable",
    ["", "glibc.cpu.x86_rep_movsb_threshold=0x1000000", "glibc.cpu.hwcaps=-ERMS"],
    ids=["this CPU", "as on AMD", "no ERMS"],
)
def test_large_copies_among_small_ones(root, tunable):
    program = "/src/tests/live/programs/mixed_copies.py"
    source = f"{AWAIT_PROFILER}import runpy; runpy.run_path({program!r})"
    profile = profile_in(root, "--", "env", f"GLIBC_TUNABLES={tunable}", "python3", "-c", source)
    (line,) = (line for line in profile.json["files"][program]["lines"] if "@large" in line["line"])
    with measured():
        assert line["copy_mb"] == pytest.approx(400, rel=0.05)
