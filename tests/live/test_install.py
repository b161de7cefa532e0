"""Each way to install, used from outside the checkout. Nothing stays on this machine."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from harness import (
    ENVIRONMENT,
    PROGRAMS,
    ROOT,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    Terminal,
    run,
    with_sudo_policy,
)

COMMANDS = ["run", "view", "diff", "merge", "ctl", "doctor", "agent"]
JOB = f"--require-bpf -o p.json -- {SYSTEM_PYTHON} big_blocks.py"
IMPORT = f"{SYSTEM_PYTHON} -Ic 'import scalene_bpf; print(scalene_bpf.__file__)'"

# In a mount namespace of its own, the system's directories take changes only in memory.
THROW_AWAY_SYSTEM = """
mkdir layers && mount -t tmpfs layers layers
for top in usr etc var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work overlay /$top
done
"""


def output(*command, **options):
    options = {"env": ENVIRONMENT, "stdin": subprocess.DEVNULL, "timeout": TIMEOUT, **options}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def in_throw_away_system(script, directory):
    return output("unshare", "--mount", "bash", "-ec", THROW_AWAY_SYSTEM + script, cwd=directory)


def options_in_help(*command):
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", run(*command, "--help").stdout, re.M)
    return {spelling for row in rows for spelling in row if spelling}


@pytest.fixture
def job(bpf, public):
    """A directory with a program, which the test must profile into p.json."""
    for name in ("big_blocks.py", "measuring.py"):
        shutil.copy(PROGRAMS / name, public)
    return public


def assert_profiled(job):
    profile = Profile(job / "p.json", job / "big_blocks.py")
    assert profile.sum("512", "held_mb") == pytest.approx(512, rel=0.05)


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", ROOT / "build", "--no-rebuild", "--destdir", directory)
    return directory / "usr/local/share"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    return output(
        ROOT / "scripts/package", "--deb", "--archive", directory, timeout=900
    ).splitlines()


def test_meson_install(job):
    install = f"meson install -C {ROOT}/build --no-rebuild --quiet"
    printed = in_throw_away_system(
        f"{install}; /usr/local/bin/scalene-bpf {JOB}; {IMPORT}; man -w scalene-bpf", job
    )
    assert_profiled(job)
    package, page = printed.splitlines()[-2:]
    assert package.startswith("/usr/local/lib/") and page.endswith("/man1/scalene-bpf.1")


def test_deb(job, packages):
    printed = in_throw_away_system(
        f"""dpkg --no-triggers -i {packages[0]}; /usr/bin/scalene-bpf {JOB}; {IMPORT}
        dpkg --no-triggers --purge scalene-bpf; ! ls /usr/lib/python3/dist-packages/scalene_bpf""",
        job,
    )
    assert_profiled(job)
    assert "/usr/lib/python3/dist-packages/scalene_bpf/__init__.py" in printed
    contents = output("dpkg-deb", "--contents", packages[0])
    assert "system/scalene-bpf-agent.service\n" in contents and "service.d/debian.conf" in contents
    depends = output("dpkg-deb", "--field", packages[0], "Depends")
    needed = re.findall(r"NEEDED +(\w+)", output("objdump", "-p", ROOT / "build/scalene-bpf"))
    assert all(name.lower() in depends for name in needed if name not in ("libm", "libz", "ld"))


@pytest.fixture
def unpacked(job, packages):
    output("tar", "xf", packages[1], "-C", job)
    return next(job.glob("scalene-bpf-*"))


def test_archive_on_a_host_without_our_libraries(job, unpacked):
    names = " ".join(library.name for library in unpacked.glob("lib/*/*"))
    # Python needs zlib as well, so it alone is told where that went.
    launch = JOB.replace(" -- ", " -- env LD_LIBRARY_PATH=moved ")
    in_throw_away_system(
        f"""mkdir moved; cd /usr/lib/$(uname -m)-linux-gnu; cp {names} {job}/moved; rm {names}
        cd {job}; if {ROOT}/build/scalene-bpf --version; then exit 1; fi
        {unpacked}/bin/scalene-bpf {launch}""",
        job,
    )
    assert_profiled(job)


def test_archive_through_a_link_and_with_sudo(job, unpacked):
    (job / "link").symlink_to(unpacked / "bin/scalene-bpf")
    output(*with_sudo_policy(job, "NOPASSWD: ALL"), "./link", "--sudo", *JOB.split(), cwd=job)
    assert_profiled(job)


def test_archive_leaves_the_environment_alone(job, unpacked):
    show = [SYSTEM_PYTHON, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    profiled = output(unpacked / "bin/scalene-bpf", "-o", job / "p.json", "--", *show)
    assert json.loads(profiled) == json.loads(output(*show))


def test_archive_has_a_notice_for_each_library(unpacked):
    documents = unpacked / "share/doc/scalene-bpf"
    notices = dict(re.findall(r"^(lib\S+): (\S+), \S+=", (documents / "NOTICE").read_text(), re.M))
    assert set(notices) == {"libiberty.a", *(library.name for library in unpacked.glob("lib/*/*"))}
    assert "libc.so.6" not in notices
    texts = "".join((documents / notice).read_text() for notice in notices.values())
    cited = re.findall(r"common-licenses/[\w.-]*\w", texts)
    assert cited and all((documents / "licences" / name).is_file() for name in cited)


@pytest.mark.skipif(not os.environ.get("SCALENE_BPF_CLONE"), reason="set SCALENE_BPF_CLONE")
def test_clone(job):
    output("git", "clone", f"file://{ROOT}", "clone", cwd=job)
    output("clone/scripts/run", *JOB.split(), cwd=job, timeout=900)
    assert_profiled(job)


def test_man_page(share):
    page = share / "man/man1/scalene-bpf.1"
    assert not subprocess.run(["groff", "-man", "-ww", "-z", page], capture_output=True).stderr
    text = output("groff", "-man", "-Tascii", "-P-cbou", page)
    listed = text.split("\nOPTIONS\n")[1].split("\nPRIVILEGES\n")[0]
    rows = re.findall(r"^ {7}(?:(-\w), )?(--[\w-]+)", listed, re.M)
    assert {spelling for row in rows for spelling in row if spelling} == options_in_help()


def bash_offers(share, line):
    words = line.split(" ")
    script = f"""source {share}/bash-completion/completions/scalene-bpf.bash
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _scalene_bpf scalene-bpf '{words[-1]}'; echo "${{COMPREPLY[@]}}" """
    return set(output("bash", "-c", script).split())


def fish_offers(share, line):
    script = f"source {share}/fish/vendor_completions.d/scalene-bpf.fish; complete -C '{line}'"
    return {row.split("\t")[0] for row in output("fish", "-Nc", script).splitlines()}


@pytest.mark.parametrize("offers", [bash_offers, fish_offers])
def test_completions_match_the_help(share, offers):
    assert set(COMMANDS) <= offers(share, "scalene-bpf ")
    assert offers(share, "scalene-bpf -") == options_in_help("run")
    for command in COMMANDS:
        assert offers(share, f"scalene-bpf {command} -") == options_in_help(command)
    assert str(os.getpid()) in offers(share, "scalene-bpf -p ")
    assert "--cpu-only" not in offers(share, "scalene-bpf -- true --c")


@pytest.fixture
def shell(request, share, tmp_path):
    start = {
        "bash": ["bash --norc", f". {share}/bash-completion/completions/scalene-bpf.bash"],
        "zsh": ["zsh -f", f"fpath+=({share}/zsh/site-functions); autoload compinit; compinit -uD"],
        "fish": ["fish -NP", f"source {share}/fish/vendor_completions.d/scalene-bpf.fish"],
    }[request.param]
    (tmp_path / "saved.json").touch()
    with Terminal(tmp_path, width=200, height=150) as terminal:
        terminal.type(f"HOME={tmp_path} {start[0]}", "Enter")
        terminal.type(f"{start[1]}; expr 600 + 66", "Enter")
        terminal.screen_with(r"(?m)^666$")
        yield terminal


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"], indirect=True)
def test_the_tab_key(shell):
    for typed, completed in {
        "vie": "view",
        "sav": "saved.json",
        "--requ": "--require-bpf",
        "view --call": "view --callers",
        "view sav": "view saved.json",
        "diff -o sav": "diff -o saved.json",
        "-- whoam": "-- whoami",
        "-- cat sav": "-- cat saved.json",
    }.items():
        shell.type("C-u", f"scalene-bpf {typed}", "Tab")
        shell.screen_with(f"scalene-bpf {completed}")


@pytest.mark.parametrize("shell", ["zsh"], indirect=True)
def test_zsh_completions_match_the_help(shell):
    for command in COMMANDS:
        shell.type("C-u", f"clear; LISTMAX=999; echo begin-$((1 + 1))-{command}", "Enter")
        # Until the prompt is back, the terminal would take Ctrl-D for the end of the input.
        shell.screen_with(rf"begin-2-{command}\n\S+[#%]")
        shell.type(f"scalene-bpf {command} -", "C-d")
        shell.screen_with("show the version")
        shell.type("drawn")  # zsh reads this only after it has written the whole list
        rows = re.findall(r"(?m)^(-.*?) +-- ", shell.screen_with("-drawn"))
        assert set(" ".join(rows).split()) == options_in_help(command)
