"""`agent`, always confined to a cgroup or a PID namespace that the test has made."""

import collections
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import types
from pathlib import Path

import interpreters
import pytest
import receiver
import yaml
from cgroups import MOUNT, needs_cgroups, own_cgroup, started_in
from harness import (
    AS_NOBODY,
    BINARY,
    CPU,
    ENVIRONMENT,
    NOBODY,
    PROGRAMS,
    ROOT,
    SYSTEM_PYTHON,
    TIMEOUT,
    Profile,
    libc_code,
    run,
    started,
    wait_until,
)
from tolerance import measured

TENANT = PROGRAMS / "tenant.py"
DEPLOY = ROOT / "user/agent/deploy"
UNIT = DEPLOY / "scalene-bpf-agent.service"
SECRET = "hunter2"
CONTAINER = "0123456789abcdef" * 4
POD = "6f1c0e0a-3b1d-4c55-9a57-0d5a1c2b3e4f"
IN_POD = f"kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/crio-{CONTAINER}.scope"
HOSTILE_NAME = "../../up\x1b[2J" + "é" * 500
TOO_OLD = [python for python in interpreters.installed() if python.version < (3, 8)]


@contextlib.contextmanager
def agent_on(cgroup, *options, prefix=(), **more):
    with started(*prefix, "agent", "--cgroup", cgroup, "--listen", 0, *options, **more) as agent:
        lines = agent.stderr.readline() + agent.stderr.readline()
        assert "profiling the Python processes under" in lines, lines
        agent.port = int(re.search(r"on port (\d+)", lines)[1])
        yield agent


def get(agent, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", agent.port, TIMEOUT)) as client:
        client.request(method, path)
        reply = client.getresponse()
        return reply.status, reply.read().decode()


def metrics_in(text):
    return {
        name: float(value) for name, value in re.findall(r"(?m)^scalene_agent_(\S+) (.*)", text)
    }


def metrics(agent):
    return metrics_in(get(agent, "/metrics")[1])


def tell(process, command):
    print(command, file=process.stdin, flush=True)
    return process.stdout.readline()


def stop(agent):
    agent.send_signal(signal.SIGTERM)
    assert agent.wait(TIMEOUT) == 0, agent.stderr.read()
    return agent.stderr.read()


def by_service(directory, program=TENANT):
    found = collections.defaultdict(list)
    for path in sorted(directory.glob("*/*.json")):
        profile = Profile(path, program)
        found[profile.ours["labels"]["service.name"]].append(profile)
    return dict(found)


def total(profiles, mark, *fields):
    number = next(n for n, text in enumerate(TENANT.read_text().split("\n")) if f"@{mark}" in text)
    files = [one.json["files"].get(str(one.program), {"lines": []}) for one in profiles]
    rows = [row for file in files for row in file["lines"][number : number + 1]]
    return sum(row[field] for row in rows for field in fields)


def pids_of(profiles):
    return {process["pid"] for one in profiles for process in one.ours["processes"]}


def was_probed(profile):
    return profile.trust["coverage"]["allocations"] > 0.5


@pytest.fixture(scope="module")
def story(bpf, tmp_path_factory):
    """One agent sees processes come, work, fork, exec, move and go."""
    if not MOUNT:
        pytest.skip("cgroup v2 is not mounted for writing")
    directory = tmp_path_factory.mktemp("agent")
    seen = types.SimpleNamespace(directory=directory)
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(own_cgroup())
        watched = root / "watched"
        seen.back_end = stack.enter_context(receiver.Receiver())
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(f"\0{root.name}")
        systemd.settimeout(TIMEOUT)

        def tenant(cgroup, python=SYSTEM_PYTHON, wrapper=(), **variables):
            command = [*wrapper, python, TENANT, f"--password={SECRET}", SECRET]
            environment = {**ENVIRONMENT, "TOKEN": SECRET, **variables}
            process = stack.enter_context(started_in(cgroup, *command, env=environment))
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            return process

        def await_metric(name, value):
            wait_until(lambda: metrics(agent)[name] == value, TIMEOUT)

        shop = tenant(watched / "shop.service")
        leaker = tenant(watched / "leaker.service")
        tell(leaker, "leak")
        leaver = tenant(watched / "leaver.service")
        joiner = tenant(root / "outside", OTEL_SERVICE_NAME="joiner")
        seen.libc_before = libc_code(shop.pid)
        options = ["-o", directory / "%H%M%S.json", "--otlp", seen.back_end.url, "--label", "a=b"]
        options += ["--profile-interval", 2, "--health-file", directory / "health.prom"]
        # Room for the hooks, whatever else the host does meanwhile.
        options += ["--overhead", 100]
        environment = {**ENVIRONMENT, "NOTIFY_SOCKET": f"@{root.name}"}
        environment["OTEL_RESOURCE_ATTRIBUTES"] = "host.name=node-1"
        agent = stack.enter_context(
            agent_on(f"/{root.name}/watched", *options, prefix=[BINARY], env=environment)
        )
        seen.notice = systemd.recv(4096).decode()
        await_metric("processes", 3)
        (root / "outside/cgroup.procs").write_text(str(leaver.pid))
        (watched / "cgroup.procs").write_text(str(joiner.pid))

        outsider = tenant(root / "outside")
        stack.enter_context(started_in(watched, "sleep", 1000))
        for python in TOO_OLD[:1]:
            stack.enter_context(started_in(watched, python.path, "-c", "input()"))
        attributes = f"db.password={SECRET}, service.version=1%2C2,host.name=forged"
        pod = tenant(watched / IN_POD, HOSTNAME="web-7", OTEL_RESOURCE_ATTRIBUTES=attributes)
        hostile = tenant(watched, OTEL_SERVICE_NAME=HOSTILE_NAME)
        wait_until(lambda: metrics(agent)["processes_found_total"] >= 5)

        seen.spun_sec = float(tell(shop, "spin"))
        seen.kept_mb = float(tell(pod, "keep"))
        seen.shop_pids = {shop.pid, int(tell(shop, "fork"))}
        tell(hostile, "become")
        await_metric("processes_found_total", 7)
        await_metric("processes", 5)
        seen.outsider = outsider.pid
        tell(leaver, "keep")

        wait_until(lambda: any(map(was_probed, by_service(directory)["leaker"])), TIMEOUT)

        seen.switches = [run("ctl", "--off", "-p", agent.pid)]
        await_metric("on", 0)
        tell(shop, "keep")
        seen.switches += [run("ctl", request, "-p", agent.pid) for request in ("--on", "--save")]
        with socket.create_connection(("127.0.0.1", agent.port)):  # and says nothing
            seen.replies = [get(agent, "/healthz"), get(agent, "/other"), get(agent, "/", "POST")]
        seen.health_file = metrics_in((directory / "health.prom").read_text())
        for process in pod, hostile, joiner, leaker:
            process.kill()
        await_metric("services", 1)
        seen.metrics = metrics(agent)
        seen.messages = stop(agent)
        seen.libc_after = libc_code(shop.pid)
        seen.shops_maps = Path(f"/proc/{shop.pid}/maps").read_text()
    seen.services = by_service(directory)
    return seen


def test_each_service_gets_its_own_figures(story):
    shop, pod = story.services["shop"], story.services["tenant"]
    assert pids_of(shop) == story.shop_pids
    assert total(pod, "spin", *CPU) == total(shop, "keep", "n_malloc_mb") == 0
    assert total(pod, "keep", "n_malloc_mb") == pytest.approx(story.kept_mb, rel=0.02)
    with measured():
        assert total(shop, "child", "wait_sec") > 0.25
        # 50 samples, which on a shared CPU fall at random.
        assert total(shop, "spin", *CPU) == pytest.approx(story.spun_sec, rel=0.5)


def test_only_a_service_that_keeps_growing_has_malloc_probed(story):
    leaker = story.services["leaker"]
    assert not was_probed(leaker[0]) and not any(map(was_probed, story.services["leaver"]))
    assert total(list(filter(was_probed, leaker)), "leak", "n_mallocs") > 0


def test_idle_time_is_each_services_own(story):
    for profile in story.services["leaver"]:
        totals = profile.ours["totals"]
        assert totals["idle_sec"] == pytest.approx(totals["wait_sec"], abs=0.1)
    assert total(story.services["leaver"], "wait", "idle_sec") > 1


def test_only_the_cgroup_is_seen_as_processes_move_and_exec(story):
    names = {name for name in story.services if not name.startswith("../")}
    assert names == {"shop", "leaker", "leaver", "joiner", "tenant", "successor"}
    assert all(story.outsider not in pids_of(profiles) for profiles in story.services.values())
    assert total(story.services["leaver"], "keep", "n_malloc_mb") == 0


def test_labels(story):
    assert story.services["shop"][0].ours["labels"] == {
        "service.name": "shop",
        "host.name": "node-1",
        "systemd.unit": "shop.service",
    }
    assert story.services["tenant"][0].ours["labels"] == {
        "service.name": "tenant",
        "host.name": "node-1",
        "container.id": CONTAINER,
        "k8s.pod.name": "web-7",
        "k8s.pod.uid": POD,
        "service.version": "1,2",
    }


def test_a_hostile_name_is_bounded_and_stays_in_the_directory(story):
    (name,) = (name for name in story.services if name.startswith("../../up"))
    assert len(name.encode()) <= 128 and name.isprintable()
    assert story.services[name][0].path.parent.name.startswith("_._.._up")


def test_no_argument_or_other_variable_is_saved(story):
    profiles = [one for each in story.services.values() for one in each]
    assert profiles and not [one.path for one in profiles if SECRET in one.path.read_text()]


@receiver.needs_decoder
def test_the_back_end_gets_each_service_under_its_labels(story):
    pushed = story.back_end.profiles(receiver.OTLP)
    assert SECRET not in repr(pushed)
    for name, profiles in story.services.items():
        own = [one for one in pushed if one.labels["service.name"] == name]
        assert own and all(one.labels == {**profiles[0].ours["labels"], "a": "b"} for one in own)
        receiver.check_intervals(own, [profile.path for profile in profiles])


def test_a_merge_keeps_the_labels_that_all_share(story, tmp_path):
    paths = [story.services[name][0].path for name in ("shop", "tenant")]
    assert run("merge", *paths, "-o", tmp_path / "sum.json").returncode == 0
    assert Profile(tmp_path / "sum.json").ours["labels"] == {"host.name": "node-1"}


def test_health(story):
    assert [status for status, _ in story.replies] == [200, 404, 501]
    assert {"READY=1", "WATCHDOG=1"} < set(story.notice.split("\n"))
    assert story.health_file.keys() == story.metrics.keys()
    assert not (story.directory / "health.prom").exists()
    assert story.metrics["processes"] == story.metrics["healthy"] == story.metrics["on"] == 1
    assert story.metrics['passed_over_total{cause="unsupported"}'] == len(TOO_OLD[:1])
    assert 0 < story.metrics["requests_sent_total"] <= len(story.back_end.taken)
    made = sum(map(len, story.services.values()))
    assert (
        f"processes: 7 found, {len(TOO_OLD[:1])} passed over; profiles: {made} made"
        in story.messages
    )


def test_the_manual_lists_every_metric(story):
    manual = (ROOT / "docs/fleets.md").read_text()
    assert not {name for name in story.metrics if f"`{name.split('{')[0]}`" not in manual}


def test_ctl_only_switches_it(story):
    assert [result.returncode for result in story.switches] == [0, 0, 1]
    assert "only --on and --off" in story.switches[2].stderr


def test_it_leaves_nothing_in_a_target(story):
    assert story.libc_after == story.libc_before and "libscalene" not in story.shops_maps


def test_in_a_pid_namespace_it_sees_what_is_there(bpf, tmp_path):
    script = f"""{BINARY} agent -o {tmp_path}/%S.json --listen 0 & agent=$!
        read go; OTEL_SERVICE_NAME=inner unshare --pid --fork {SYSTEM_PYTHON} {TENANT}
        kill $agent; wait $agent"""
    namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script]
    with started(*namespace) as shell:
        shell.port = int(shell.stderr.readline().split()[-1])
        assert "that we can see" in shell.stderr.readline()
        with started(SYSTEM_PYTHON, TENANT) as outsider:
            assert outsider.stdout.readline() == tell(shell, "go") == "ready\n"
            wait_until(lambda: metrics(shell)["processes"])
            tell(shell, "fork")
            shell.stdin.close()
            assert shell.wait(TIMEOUT) == 0, shell.stderr.read()
    services = by_service(tmp_path)
    assert list(services) == ["inner"]
    assert len(pids_of(services["inner"])) == 2 and max(pids_of(services["inner"])) < 100


def unit_setting(name):
    (value,) = re.findall(rf"(?m)^{name}=(.*)", UNIT.read_text())
    return value.split()


def daemon_container():
    _, daemon_set = yaml.safe_load_all((DEPLOY / "daemonset.yaml").read_text())
    (container,) = daemon_set["spec"]["template"]["spec"]["containers"]
    return container


def with_rights(capabilities, as_root):
    names = ",".join(["-all", *(f"+{name.lower()}" for name in capabilities)])
    user = [f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
    ambient = [] if as_root else [*user, f"--inh-caps={names}", f"--ambient-caps={names}"]
    return ["setpriv", "--no-new-privs", f"--bounding-set={names}", *ambient]


@pytest.fixture
def guarded_targets(bpf, public):
    """Another user's process with a private source, and one whose libpython has been replaced."""
    source = Path(shutil.copy(TENANT, public))
    os.chown(source, 1234, 1234)
    source.chmod(0o600)
    stranger = ["setpriv", "--reuid=1234", "--regid=1234", "--clear-groups", SYSTEM_PYTHON, source]
    commands = {"stranger": stranger}
    for python in interpreters.supported():
        linked = re.search(r"=> (\S+/libpython\S+)", subprocess.getoutput(f"ldd {python.path}"))
        if linked:
            preload = f"LD_PRELOAD={shutil.copy(linked[1], public)}"
            commands["upgraded"] = ["env", preload, python.path, source]
            break
    else:
        pytest.skip("needs an interpreter with a shared libpython")
    with own_cgroup() as root, contextlib.ExitStack() as stack:
        targets = [
            stack.enter_context(started_in(root / f"{name}.service", *command))
            for name, command in commands.items()
        ]
        assert [target.stdout.readline() for target in targets] == ["ready\n"] * 2
        next(public.glob("libpython*")).unlink()
        yield root, targets, source


@needs_cgroups
def test_the_shipped_rights_are_enough_and_each_is_needed(guarded_targets, public):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this host's perf events take CAP_SYS_ADMIN")
    root, targets, source = guarded_targets
    shipped = [name[len("CAP_") :] for name in unit_setting("AmbientCapabilities")]
    assert unit_setting("CapabilityBoundingSet") == unit_setting("AmbientCapabilities")
    assert daemon_container()["securityContext"]["capabilities"] == {
        "drop": ["ALL"],
        "add": shipped,
    }
    binary = shutil.copy(BINARY, public)

    def prefix(case):
        return [*with_rights([name for name in shipped if name != case], case == "pod"), binary]

    for case in "BPF", "PERFMON":
        with started(*prefix(case), "agent", "--cgroup", root, "-o", public / "%S.json") as agent:
            assert agent.wait(TIMEOUT) == 1 and "no permission to load" in agent.stderr.read()
    with contextlib.ExitStack() as stack:
        agents = {}
        for case in {"unit", "pod", *shipped} - {"BPF", "PERFMON"}:
            options = ["-o", public / case / "%S.json", "--overhead", 100]
            agents[case] = stack.enter_context(agent_on(root, *options, prefix=prefix(case)))

        def has_looked(agent):
            counts = metrics(agent)
            return counts["processes"] + sum(counts[k] for k in counts if "passed_over" in k) == 2

        wait_until(lambda: all(map(has_looked, agents.values())))
        refused = subprocess.run(
            [binary, "ctl", "--off", "-p", str(agents["pod"].pid)], capture_output=True, **AS_NOBODY
        )
        assert b"permission denied" in refused.stderr
        for target in targets:
            tell(target, "keep")
        messages = {case: stop(agent) for case, agent in agents.items()}

    def is_whole(case):
        services = by_service(public / case, source)
        return len(services) == 2 and all(
            total(profiles, "keep", "n_malloc_mb") > 30
            and "# @keep" in profiles[0].path.read_text()
            for profiles in services.values()
        )

    assert {case for case in agents if is_whole(case)} == {"unit", "pod"}
    assert "no permission to read it" in messages["SYS_PTRACE"]
    assert "0 found, 2 passed over" in messages["DAC_READ_SEARCH"]


def test_systemd_accepts_the_installed_unit(tmp_path):
    install = ["meson", "install", "-C", ROOT / "build", "--no-rebuild", "--destdir", tmp_path]
    subprocess.run(install, check=True, capture_output=True)
    (unit,) = tmp_path.glob("usr/local/lib/systemd/system/*")
    assert unit.read_text() == UNIT.read_text()
    unit.write_text(UNIT.read_text().replace("ExecStart=", f"ExecStart={tmp_path}/usr/local/bin/"))
    drop_ins = Path(f"{unit}.d")
    drop_ins.mkdir()
    shutil.copy(DEPLOY / "debian.conf", drop_ins)
    verify = ["systemd-analyze", "verify", "--man=no", unit]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr


def test_the_shipped_command_lines_are_understood(tmp_path):
    """Each gets as far as the cgroup, which is missing, and so profiles nothing."""
    unit = [re.sub(r"^/\w+/scalene-bpf", str(tmp_path), word) for word in unit_setting("ExecStart")]
    entry = json.loads((DEPLOY / "Containerfile").read_text().split("ENTRYPOINT")[1])
    with receiver.Receiver() as back_end:
        (tmp_path / "agent.yaml").write_bytes(f"\ufeffpyroscope: {back_end.url}\r\n".encode())
        pod = [re.sub(r"http:.*", back_end.url, word) for word in daemon_container()["args"]]
        for command in unit, [*entry, *pod, "--listen=0"]:
            result = run(*command[1:], "--cgroup", tmp_path / "missing")
            assert result.returncode == 1 and "cannot watch the cgroup" in result.stderr


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "needs somewhere to send profiles"),
        (["-o", "one.json"], 2, "needs a pattern"),
        (["-o", "-"], 2, "needs a pattern"),
        (["-o", "%S.json", "--profile-interval", "inf"], 2, "needs an interval"),
        (["-o", "%S.json", "system.slice"], 2, "a cgroup goes after --cgroup"),
        (["-o", "%S.json", "--exact"], 2, "does not apply to agent"),
        (["-o", "%S.json"], 1, "not in a cgroup2 file system"),
        (["-o", "%S.json", "--listen", "65536"], 1, "--listen expects a port"),
        (["-o", "%S.json", "--health-file", "notes"], 1, "is not an agent's health file"),
        (["-o", "%S.json", "--health-file", "no/such"], 1, "cannot write no/such"),
    ],
)
def test_bad_input(tmp_path, arguments, status, message):
    (tmp_path / "notes").write_text("mine")
    result = run("agent", "--cgroup", tmp_path, *arguments, cwd=tmp_path)
    assert result.returncode == status and message in result.stderr, result.stderr
    assert (tmp_path / "notes").read_text() == "mine"
