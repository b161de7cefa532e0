"""The wheel that scripts/package makes, and pip on a host that cannot build."""

import platform
import re
import shlex
import shutil
import ssl
import subprocess
import zipfile

import pytest
from compilers import LINGER
from debian_root import (
    PIP,
    USERS,
    apt_install,
    check_installed,
    copy_of_root,
    inside,
    profile_example,
)
from harness import ENVIRONMENT, MEASURES, NOBODY, PYPI, ROOT, Profile, each_python
from receiver import Receiver
from starvation import AWAIT_PROFILER
from tolerance import measured

pytestmark = MEASURES
UV = PYPI.with_name("uv")
needs_uv = pytest.mark.skipif(not UV.exists(), reason=".ci/run installs uv")
OUR_LIBRARIES = ["bpf", "elf", "dw", "glib", "jansson", "yaml", "Zydis", "curl", "protobuf-c"]
HOSTS_OWN = {"libc.so.6", "libm.so.6", "libresolv.so.2", "libz.so.1"}


def output(*command, cwd=None, **settings):
    environment = {**ENVIRONMENT, "SCALENE_BPF_BINARY": "", **settings}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=1800
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    printed = output(ROOT / "scripts/package", "--wheel", directory)
    (wheel,) = directory.iterdir()
    assert printed == f"{wheel}\n"
    return wheel


@pytest.fixture(scope="module")
def root(bpf, wheel, build_backends, tmp_path_factory):
    """A Debian with Python and sudo, and the wheel in a fresh virtualenv."""
    with copy_of_root(tmp_path_factory.mktemp("debian")) as root:
        apt_install(root, "python3-venv", "sudo")
        build_backends(root)
        assert not [name for name in OUR_LIBRARIES if any(root.glob(f"usr/lib/*/lib{name}[.-]*"))]
        shutil.copy(wheel, root)
        inside(root, "python3", "-m", "venv", "/venv")
        inside(root, *PIP, "install", f"/{wheel.name}")
        yield root


def test_auditwheel_passes_it(wheel):
    tag = re.fullmatch(r"scalene_bpf-[\d.]+-py3-none-(manylinux_2_\d+_\w+)\.whl", wheel.name)[1]
    verdict = " ".join(output(ROOT / "build/wheel-tools/bin/auditwheel", "show", wheel).split())
    assert f'is consistent with the following platform tag: "{tag}"' in verdict
    assert tag.endswith(platform.machine())


@pytest.mark.parametrize("user", USERS)
def test_in_a_root_without_our_libraries(root, user):
    check_installed(root, user)


@pytest.mark.parametrize("command", ["scalene-bpf --sudo", 'sudo "$(command -v scalene-bpf)"'])
def test_the_manuals_ways_under_sudo(root, command):
    assert command in (ROOT / "docs/install.md").read_text()
    (root / "etc/sudoers.d/nobody").write_text("nobody ALL = NOPASSWD: ALL\n")
    profile = profile_example(root, "nobody", command)
    assert not profile.trust["from_user_space"] and profile.path.stat().st_uid == NOBODY.pw_uid
    (root / "tmp/paths.py").write_text(LINGER + "import sys; print(sys.path)")
    script = f". /venv/bin/activate && {command} -o /tmp/p.json /tmp/paths.py"
    assert "/venv/lib/" in inside(root, *USERS["nobody"], "sh", "-c", script).stdout


def test_it_takes_only_glibc_and_zlib_from_the_host(root):
    def from_the_host(path):
        loaded = re.findall(r"(\S+) => (\S+)", inside(root, "ldd", path).stdout)
        return {name for name, place in loaded if not place.startswith("/venv/")}

    assert from_the_host("/venv/bin/scalene-bpf") <= HOSTS_OWN
    preloaded = output("objdump", "-p", root / "venv/lib/libscalene-bpf.so")
    assert re.findall(r"(?:NEEDED|RPATH|RUNPATH) +(\S+)", preloaded) == ["libc.so.6"]


def test_its_libcurl_trusts_the_hosts_authorities_where_fedora_has_them(root, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    output(*request.split(), "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    (root / "etc/pki/tls/certs").mkdir(parents=True)
    shutil.copy(certificate, root / "etc/pki/tls/certs/ca-bundle.crt")
    without_debians = "mount -t tmpfs none /etc/ssl && unset SSL_CERT_FILE SSL_CERT_DIR"
    # A profiler that is ending waits only 5 s for a back end, and this one may be starved.
    (root / "tmp/waits.py").write_text(
        "import os, time\nend = time.monotonic() + 120\n"
        "while not os.path.exists('/tmp/pushed') and time.monotonic() < end: time.sleep(0.05)\n"
    )
    with Receiver(lambda request: (root / "tmp/pushed").touch(), tls=context) as receiver:
        push = f"/venv/bin/scalene-bpf --otlp {receiver.url} --profile-interval 1 /tmp/waits.py"
        inside(root, "sh", "-c", f"{without_debians} && {push}")
    assert receiver.tried


def test_a_launched_command_keeps_its_signals_and_environment(root):
    source = shlex.quote(AWAIT_PROFILER + LINGER)
    show = ["sh", "-c", f"grep -E 'SigIgn|SigBlk' /proc/self/status; exec python3 -c {source}"]
    bare = inside(root, *show).stdout
    for command in (["/venv/bin/scalene-bpf"], ["/venv/bin/python", "-m", "scalene_bpf"]):
        assert inside(root, *command, "-o", "/p.json", "--", *show).stdout == bare
    # In the C locale, a Python that stood before the binary would add LC_CTYPE.
    show = ["/usr/bin/python3", "-c", LINGER + "import os; print(dict(os.environ))"]
    clean = ["env", "-i", "PYTHONCOERCECLOCALE=0"]
    profiled = inside(root, *clean, "/venv/bin/scalene-bpf", "-o", "/p.json", "--", *show)
    assert profiled.stdout == inside(root, *clean, *show).stdout


def test_it_has_a_notice_for_each_library(wheel):
    def stem(name):
        return re.sub(r"-[0-9a-f]{8}$", "", name.split(".")[0])

    (notices,) = (
        path / "licenses" for path in zipfile.Path(wheel).iterdir() if ".dist-info" in path.name
    )
    listed = dict(re.findall(r"^(lib\S+): (\S+), \S+=", (notices / "NOTICE").read_text(), re.M))
    carried = re.findall(r"/share/scalene-bpf/(\S+)", "\n".join(zipfile.ZipFile(wheel).namelist()))
    assert len(listed) == len(carried) + 1 and listed.pop("libiberty.a")
    assert all(any(stem(file).startswith(stem(name)) for file in carried) for name in listed)
    texts = "".join((notices / notice).read_text() for notice in listed.values())
    cited = re.findall(r"common-licenses/[\w.-]*\w", texts)
    assert cited and all((notices / "licences" / name).is_file() for name in cited)
    assert (notices / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_a_build_names_what_it_lacks_and_the_package_alone_needs_none_of_it(root):
    error = inside(root, *PIP, "install", "--target", "/site", "/src", status=1).stderr
    assert re.search(r"cannot find a C compiler, clang, .*libbpf >=1.1, ", error), error
    named = re.search(r"sudo apt-get install (.*)", error)[1].split()
    listed = inside(root, "bash", "-c", 'source /src/scripts/setup.sh; echo "${build_packages[@]}"')
    assert {*named, "meson", "ninja-build", "python3"} == set(listed.stdout.split())

    alone = re.search(r"pip install \./(\S+)", error)[1]
    inside(root, *PIP, "install", "--target", "/site", f"/src/{alone}")
    source = "import scalene_bpf; print(scalene_bpf.start())"
    assert inside(root, "env", "PYTHONPATH=/site", "python3", "-c", source).stdout == "False\n"


def check_profiles(directory, *command, **settings):
    program = directory / "job.py"
    program.write_text(
        LINGER + "import sys\nheld = b'x' * (64 << 20)  # @held\nprint(sys.version)\n"
    )
    printed = output(*command, "-o", "p.json", program, cwd=directory, **settings)
    with measured():
        held = Profile(directory / "p.json", program).sum("held", "n_peak_mb")
        assert held == pytest.approx(64, rel=0.05)
    return printed


@pytest.fixture
def uv(tmp_path):
    """Its settings. Another scalene-bpf is first on PATH, and fails."""
    (tmp_path / "decoy").mkdir()
    (tmp_path / "decoy/scalene-bpf").symlink_to("/bin/false")
    return dict(
        PATH=f"{tmp_path}/decoy:/usr/bin:/bin",
        UV_OFFLINE="1",
        UV_CACHE_DIR=tmp_path / "cache",
        UV_TOOL_DIR=tmp_path / "tools",
        UV_TOOL_BIN_DIR=tmp_path / "bin",
    )


@needs_uv
def test_uv_tool_install(tmp_path, wheel, uv):
    output(UV, "tool", "install", wheel, **uv)
    check_profiles(tmp_path, tmp_path / "bin/scalene-bpf", **uv)


@needs_uv
def test_uvx(tmp_path, wheel, uv):
    check_profiles(tmp_path, UV.with_name("uvx"), "--from", wheel, "scalene-bpf", **uv)


@needs_uv
@each_python(lambda python: "musl" not in python.path)
def test_the_package_finds_the_binary_that_came_with_it(tmp_path, wheel, uv, python):
    output(UV, "venv", "--python", python.path, tmp_path / "venv", **uv)
    installed = tmp_path / "venv/bin/python"
    output(UV, "pip", "install", "--python", installed, wheel, **uv)
    printed = check_profiles(tmp_path, installed, "-m", "scalene_bpf", **uv)
    assert printed == output(python.path, "-c", "import sys; print(sys.version)")


@pytest.mark.parametrize("place", ["--target", "--prefix"])
def test_pips_other_places(tmp_path, wheel, uv, place):
    pip = [ROOT / "build/wheel-tools/bin/pip", "install", "--no-index"]
    output(*pip, place, tmp_path / "place", wheel)
    (package,) = tmp_path.glob("place/**/scalene_bpf")
    check_profiles(tmp_path, "python3", "-m", "scalene_bpf", PYTHONPATH=package.parent, **uv)
