"""Other distributions' ways, imitated in a mount namespace."""

import os
import subprocess

import pytest
from harness import MEASURES, ROOT

pytestmark = MEASURES  # for root


def in_own_mounts(script, directory):
    command = ["unshare", "--mount", "bash", "-ec", script]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "release, package",
    [
        ("ID=debian", "bpftool"),
        ("ID=ubuntu\nID_LIKE=debian", "linux-tools-generic"),
        ("ID=linuxmint\nID_LIKE=ubuntu", "linux-tools-generic"),
        ('ID=linuxmint\nID_LIKE="ubuntu debian"', "linux-tools-generic"),
        ("ID=linuxmint\nID_LIKE=debian", "bpftool"),
    ],
    ids=["Debian", "Ubuntu", "Mint 20", "Mint 21", "LMDE"],
)
def test_the_package_that_has_bpftool(tmp_path, release, package):
    (tmp_path / "os-release").write_text(release + "\n")
    script = f"""mount --bind os-release /etc/os-release
        source {ROOT}/scripts/setup.sh; echo "${{build_packages[@]}}" """
    packages = set(in_own_mounts(script, tmp_path).split())
    assert packages & {"bpftool", "linux-tools-generic"} == {package}


def test_libibertys_headers_where_fedora_has_them(tmp_path):
    source = os.path.relpath(ROOT / "user/target/elf/symbols.c", tmp_path / "build")
    script = f"""mkdir layers && mount -t tmpfs layers layers && mkdir layers/upper layers/work
        mount -t overlay -o lowerdir=/usr/include,upperdir=layers/upper,workdir=layers/work \\
            overlay /usr/include
        mv /usr/include/libiberty/* /usr/include && rmdir /usr/include/libiberty
        meson setup build {ROOT}
        CCACHE_DISABLE=1 ninja -C build {source}^"""
    in_own_mounts(script, tmp_path)
