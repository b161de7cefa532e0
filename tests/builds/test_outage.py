"""Back ends that are down for a minute. It is here for its length, and measures no time."""

import json
import time

from harness import BINARY, MEASURES, PROGRAMS, PYPI, started, wait_until
from receiver import FIGURES, OTLP, PYROSCOPE, Receiver, check_intervals, needs_decoder, total

pytestmark = [*MEASURES, needs_decoder]
PATIENCE = 900  # this tier may be starved


def profiles_until(receiver, path, intervals):
    """Waits until all those intervals have come, and leaves out any later ones."""
    saved = [json.loads(interval.read_text()) for interval in intervals]
    end_sec = saved[-1]["start_time_absolute"] + 1e-5
    expected = sum(
        any(each["scalene_bpf"]["totals"][name] for name in names)
        for each in saved
        for names, _ in FIGURES.values()
    )
    deadline = time.monotonic() + PATIENCE
    while True:
        count = len(receiver.taken)
        profiles = [one for one in receiver.profiles(path) if one.start_ns / 1e9 < end_sec]
        if len(profiles) >= expected or time.monotonic() > deadline:
            return profiles
        wait_until(lambda count=count: len(receiver.taken) > count, PATIENCE)


def test_nothing_is_lost_or_counted_twice(tmp_path):
    """One refuses connections from the start. The other goes away behind a port forwarder."""

    def saved():
        return sorted(tmp_path.glob("[0-9]*.json"))

    with Receiver(listens=False) as pyroscope, Receiver() as otlp:
        options = ["--pyroscope", pyroscope.url, "--otlp", otlp.url, "--profile-interval", "5"]
        options += ["-o", tmp_path / "%s.json"]
        with started(BINARY, *options, "--", PYPI, PROGRAMS / "pushed.py") as job:
            assert job.stdout.readline() == "ready\n"
            wait_until(lambda: otlp.taken, PATIENCE)
            otlp.is_gone = True
            for _ in range(6):
                print(file=job.stdin, flush=True)
                assert job.stdout.readline() == "served\n"
                time.sleep(10)
            ended = len(saved())
            otlp.is_gone = False
            pyroscope.listen()
            wait_until(lambda: len(saved()) > ended + 1, PATIENCE)
            intervals = saved()
            for receiver, path in (pyroscope, PYROSCOPE), (otlp, OTLP):
                profiles = profiles_until(receiver, path, intervals)
                check_intervals(profiles, intervals)
                assert total(profiles, "alloc_space") > 6 * 20
