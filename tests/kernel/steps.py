"""What a guest runs. A step is a shell script that leaves NAME.json, NAME.out and NAME.err."""

from compilers import BRIEF_WORK, VARIANTS
from example import EXAMPLE
from harness import BINARY, LIBRARY, PROGRAMS, SYSTEM_PYTHON

# Emulation makes our programs costly, so the default budget would have waits sampled at random.
ROOMY = "--overhead 30"

# Each profiler patches the kernel's code, and QEMU can leave a second, busy CPU running the old
# code, which panics the guest. So what needs only one CPU gets only one.
ONE_CPU = "export CPU_SWITCH=/sys/devices/system/cpu/cpu1/online; echo 0 >$CPU_SWITCH"
NEEDS_TWO_CPUS = {"contention"}


def every(seconds):
    return f"--cpu-sampling-rate {seconds}"


def run(name, options, program, binary=BINARY):
    command = f"{binary} --require-bpf {options} -o {name}.json -- {SYSTEM_PYTHON} {program}"
    return {name: f"{command} >{name}.out 2>{name}.err"}


def launch(name, options, program=None):
    return run(name, options, f"{PROGRAMS}/{program or name}.py --thread")


def attach(name, options, target, once_attached=""):
    script = f"""
mkfifo /tmp/{name}
{target} --wait <>/tmp/{name} >{name}.out &
target=$!
until [ -s {name}.out ]; do sleep 0.2; done
{BINARY} {options} -o {name}.json -p $target 2>{name}.err &
until [ -s {name}.err ]; do sleep 0.2; done
{once_attached}
echo >/tmp/{name}
wait"""
    return {name: script}


def agent():
    script = f"""
mount -t cgroup2 none /sys/fs/cgroup; mkdir /sys/fs/cgroup/shop.service; mkfifo /tmp/agent
{BINARY} agent --cgroup /shop.service --overhead 100 --profile-interval 1h -o 'agent/%S.json' \\
    --listen 9464 2>agent.err &
agent=$!
ip link set lo up
await_processes() {{
    until wget -qO- http://127.0.0.1:9464/metrics | grep -q "_processes $1"; do
        kill -0 $agent || break
        sleep 0.5
    done
}}
await_processes 0
(echo 0 >/sys/fs/cgroup/shop.service/cgroup.procs; exec {SYSTEM_PYTHON} {PROGRAMS}/tenant.py) \\
    <>/tmp/agent >agent.out &
target=$!
await_processes 1
echo keep >/tmp/agent
until grep -q 32 agent.out; do sleep 0.2; done
kill $agent; wait $agent; kill $target; wait
cp agent/shop-*/*.json agent.json"""
    return {"agent": script}


def reservations(overcommit):
    ((name, script),) = launch(
        f"reservations-{overcommit}", f"--no-preload {every(0.01)}", "reservations"
    ).items()
    setting = "/proc/sys/vm/overcommit"
    before = f"echo {overcommit} >{setting}_memory; echo 95 >{setting}_ratio"
    return {name: f"{before}\n{script}\necho 0 >{setting}_memory"}


def all_steps(builds):
    """In their order. `builds` has a binary for each compiler that is to be tried."""
    steps = {
        **launch("contention", f"--exact --cpu-only {every(0.004)}"),
        **launch("native", f"--native --profile-interval 1 --cpu-only {every(0.02)}", "time_kinds"),
        **launch("time_kinds", f"{ROOMY} {every(0.004)}"),
        **launch("big_blocks", f"--exact {every(0.01)}"),
        **launch("copies", f"--exact {every(0.01)}"),
        **launch("churn", f"--no-preload {every(0.004)}"),
        **launch("collector", f"--cpu-only --exact {every(0.01)}"),
        **run("storms", f"--no-preload {every(0.01)}", f"{PROGRAMS}/storms.py calls"),
        **attach(
            "sleepers",
            f"--off {ROOMY} {every(0.004)}",
            f"{SYSTEM_PYTHON} {PROGRAMS}/sleepers.py",
            f"for request in --on --off --on; do {BINARY} ctl $request -p $target; done",
        ),
        **attach(
            "sampled",
            f"--no-heap --overhead 100 {every(0.01)}",
            f"LD_PRELOAD={LIBRARY} {SYSTEM_PYTHON} {PROGRAMS}/sampled.py main",
        ),
        **agent(),
    }
    for clang, binary in builds.items():
        steps.update(run(f"example-{clang}", f"{ROOMY} {every(0.01)}", EXAMPLE, binary))
        for variant in VARIANTS:
            steps.update(run(clang + variant, f"{every(0.01)} {variant}", BRIEF_WORK, binary))
    # This brings the second CPU back, so it comes last.
    last = launch("new_cpu", f"--cpu-only {every(0.02)}")
    return {**steps, **reservations(0), **reservations(2), **last}


def script_for(steps):
    first = [script for name, script in steps.items() if name in NEEDS_TWO_CPUS]
    rest = [script for name, script in steps.items() if name not in NEEDS_TWO_CPUS]
    return "\n".join([*first, ONE_CPU, *rest, "uname -r >release"])
