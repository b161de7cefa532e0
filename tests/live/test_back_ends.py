"""--pyroscope and --otlp, against a receiver on loopback."""

import base64
import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
import types

import pytest
from harness import (
    BINARY,
    ENVIRONMENT,
    MEASURES,
    PROGRAMS,
    PYPI,
    SYSTEM_PYTHON,
    TIMEOUT,
    attached,
    run,
    started,
    wait_until,
    with_sudo_policy,
)
from receiver import (
    HANG_UP,
    OTLP,
    PYROSCOPE,
    Receiver,
    Reply,
    check_intervals,
    needs_decoder,
    total,
)
from tolerance import measured

pytestmark = MEASURES
each_protocol = pytest.mark.parametrize("path", [PYROSCOPE, OTLP], ids=["pyroscope", "otlp"])
SERVICE = PROGRAMS / "pushed.py"
SECRET = "s3cret+/="
# It must outlast a hold-up of the sampler: a profile with no samples is not sent.
WORK = "import time; sum(range(3_000_000)); time.sleep(0.4)"
BRIEF = ["--no-bpf", "--", SYSTEM_PYTHON, "-c", WORK]
PROFILER_FAILED = 125
PATIENT = {**ENVIRONMENT, "OTEL_EXPORTER_OTLP_TIMEOUT": "600000"}


def line_marked(mark):
    (number,) = (
        number
        for number, text in enumerate(SERVICE.read_text().splitlines(), 1)
        if text.endswith(f"# @{mark}")
    )
    return lambda sample: sample.frames[0] == f"order ({SERVICE}:{number})"


@pytest.fixture(scope="module")
def served(bpf, tmp_path_factory):
    """Three requests to a Flask service, with an interval ended by ctl --save after each."""
    directory = tmp_path_factory.mktemp("served")
    credentials = directory / "credentials"
    credentials.write_bytes(
        "\ufeff# Grafana Cloud\r\n\r\nexport PYROSCOPE_BASIC_AUTH_USER = 123\r\n"
        f"PYROSCOPE_BASIC_AUTH_PASSWORD='{SECRET}'\r\nPYROSCOPE_TENANT_ID=shop # ours".encode()
    )
    env = {
        **ENVIRONMENT,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{SECRET}, x-team=a%2Cb",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment=test,zone=overruled",
        "PYROSCOPE_TENANT_ID": "overruled",
    }
    with Receiver() as receiver:
        options = ["--pyroscope", receiver.url, "--otlp", receiver.url + "/"]
        options += ["--credentials", credentials, "--label", "zone=b", "--profile-interval", "30m"]
        options += ["-o", directory / "%H%M%S.json"]
        with started(BINARY, *options, "--", PYPI, SERVICE, env=env, cwd=directory) as job:
            assert job.stdout.readline() == "ready\n"
            for _ in range(3):
                print(file=job.stdin, flush=True)
                assert job.stdout.readline() == "served\n"
                assert run("ctl", "--save", "--pid", job.pid).returncode == 0
            wait_until(lambda: len(receiver.taken) >= 3 * 5)
            output, errors = job.communicate(timeout=TIMEOUT)
    assert job.returncode == 0, errors
    return types.SimpleNamespace(
        directory=directory,
        requests=receiver.taken,
        profiles={path: receiver.profiles(path) for path in (PYROSCOPE, OTLP)},
        truth=json.loads(output),
        errors=errors,
    )


@needs_decoder
@each_protocol
class TestAService:
    def test_totals_are_those_of_each_interval(self, served, path):
        assert len(list(served.directory.glob("*.json"))) == 4
        check_intervals(served.profiles[path], served.directory.glob("*.json"))

    def test_figures_are_on_their_lines_and_operation(self, served, path):
        profiles = served.profiles[path]
        operation = dict(operation="GET /orders/<int:number>", operation_kind="http")
        for kind, mark in dict(cpu="cpu", wait="wait", alloc_space="kept").items():
            samples = [s for one in profiles if one.type == kind for s in one.samples]
            marked = list(filter(line_marked(mark), samples))
            assert marked and all(operation.items() <= s.labels.items() for s in marked)
            assert all(sample.frames[-1].startswith("<module> (") for sample in marked)
        assert total(profiles, "alloc_space", line_marked("kept")) == pytest.approx(60, abs=1)
        with measured():
            cpu = total(profiles, "cpu", line_marked("cpu"))
            assert cpu == pytest.approx(served.truth["cpu"], rel=0.3)
            assert total(profiles, "wait", line_marked("wait")) >= 0.29

    def test_held_memory_rises_from_interval_to_interval(self, served, path):
        held = [one for one in served.profiles[path] if one.type == "inuse_space"]
        assert [total([one], "inuse_space", line_marked("kept")) for one in held[:3]] == (
            pytest.approx([20, 40, 60], abs=1)
        )

    def test_labels(self, served, path):
        expected = {
            "service.name": "pushed",
            "host.name": socket.gethostname(),
            "deployment.environment": "test",
            "zone": "b",
        }
        if path == PYROSCOPE:
            expected = {key.replace(".", "_"): value for key, value in expected.items()}
        for profile in served.profiles[path]:
            assert {k: v for k, v in profile.labels.items() if k != "caveat"} == expected

    def test_credentials_go_in_headers_and_nowhere_else(self, served, path):
        basic = "Basic " + base64.b64encode(f"123:{SECRET}".encode()).decode()
        expected = {
            PYROSCOPE: [basic, "shop", None],
            OTLP: [f"Bearer {SECRET}", None, "a,b"],
        }
        for request in served.requests:
            names = ["Authorization", "X-Scope-OrgID", "x-team"]
            assert [request.headers[name] for name in names] == expected[request.path]
        saved = [file.read_text() for file in served.directory.glob("*.json")]
        assert "s3cret" not in "".join([served.errors, str(served.profiles[path]), *saved])


@needs_decoder
def test_a_profile_past_the_limits_keeps_its_totals(tmp_path):
    with Receiver() as receiver:
        options = ["--pyroscope", receiver.url, "--otlp", receiver.url, "--profile-interval", "30m"]
        program = [SYSTEM_PYTHON, PROGRAMS / "many_stacks.py"]
        result = run(*options, "-o", tmp_path / "%H.json", "--", *program)
    assert result.returncode == 0, result.stderr
    for path in PYROSCOPE, OTLP:
        profiles = receiver.profiles(path)
        check_intervals(profiles, tmp_path.iterdir())
        assert total(profiles, "alloc_space", lambda s: s.frames[-1] == "[other stacks]") > 100


def test_with_no_files_named_none_is_written_and_the_environment_is_whole(tmp_path):
    program = f"{WORK}; import json, os; print(json.dumps(dict(os.environ)))"
    with Receiver(invites=False) as receiver:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url + "/prefix",
            "OTEL_EXPORTER_OTLP_HEADERS": "key=general",
            "OTEL_EXPORTER_OTLP_PROFILES_HEADERS": "key=specific",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "none",
        }
        (tmp_path / "credentials").write_text("OTEL_SERVICE_NAME=from-the-file\n")
        options = ["--otlp", "env", "--credentials", "credentials", "--no-bpf"]
        result = run(*options, "--", SYSTEM_PYTHON, "-c", program, env=env, cwd=tmp_path)
    seen = json.loads(result.stdout)
    assert {name: seen[name] for name in seen if name.startswith("OTEL_")} == env
    assert [file.name for file in tmp_path.iterdir()] == ["credentials"]
    (request,) = receiver.taken
    assert request.path == "/prefix" + OTLP and request.headers.get_all("key") == ["specific"]
    assert b"from-the-file" in request.body
    assert f"sent 1 request to {receiver.url} (" in result.stderr


def test_a_proxy_and_credentials_in_the_clear():
    with Receiver() as proxy:
        env = dict(http_proxy=proxy.url, no_proxy="", NO_PROXY="", PYROSCOPE_AUTH_TOKEN=SECRET)
        result = run("--pyroscope", "http://profiles.invalid", *BRIEF, env=env)
    assert {request.path for request in proxy.taken} == {"http://profiles.invalid" + PYROSCOPE}
    assert "credentials go to http://profiles.invalid unencrypted" in result.stderr


@pytest.fixture
def sleeper():
    program = "import time\nprint(flush=True)\nwhile True: time.sleep(0.01)"
    with started(SYSTEM_PYTHON, "-c", program) as target:
        target.stdout.readline()
        yield ["--no-bpf", "--profile-interval", "0.2", "-p", target.pid]


def push_until(count, replies, option, sleeper):
    """Gives those replies first, and interrupts the profiler once so many requests are taken."""
    receiver = Receiver(lambda request: replies.pop(0) if replies else None)
    with receiver, attached(option, receiver.url, *sleeper) as profiler:
        wait_until(lambda: len(receiver.taken) >= count)
        profiler.send_signal(signal.SIGINT)
        errors = profiler.stderr.read()
    assert len({request.body for request in receiver.taken}) == len(receiver.taken)
    return receiver, errors


def test_retries_honour_retry_after_and_repeat_the_request(sleeper):
    replies = [Reply(429, {"Retry-After": "2"}), Reply(503)]
    receiver, errors = push_until(5, replies, "--otlp", sleeper)
    first, second, third = receiver.tried[:3]
    assert first.body == second.body == third.body and second.time - first.time >= 2
    assert "HTTP 429; keeping the profiles" in errors and "takes profiles again" in errors
    assert re.search(rf"sent {len(receiver.taken)} requests .* 2 retried, 0 dropped", errors)


def test_what_may_have_arrived_is_not_sent_again(sleeper):
    """The second is on a connection that has been used, where libcurl would try again itself."""
    _, errors = push_until(4, [None, HANG_UP], "--pyroscope", sleeper)
    assert "did not confirm a profile" in errors and "0 retried, 1 dropped" in errors


def test_a_slow_back_end_gets_many_requests_at_once(sleeper):
    """Pyroscope answers only when it has stored a batch. This one waits for four to be in it."""
    replies, batch, filled = [None] * 4, threading.Barrier(4), threading.Event()

    def answer(request):
        if replies:
            return replies.pop()
        if not filled.is_set():
            batch.wait(TIMEOUT)
            filled.set()

    with Receiver(answer) as receiver, attached("--otlp", receiver.url, *sleeper, env=PATIENT):
        assert filled.wait(TIMEOUT)


def test_a_stalled_back_end_delays_neither_the_capture_nor_ctrl_c(sleeper, tmp_path):
    released = threading.Event()
    with Receiver(lambda request: released.wait(TIMEOUT) and None) as receiver:
        options = ["--otlp", receiver.url, "--pyroscope", receiver.url, "-o", tmp_path / "%H.sbpf"]
        with started(BINARY, *options, *sleeper, env=PATIENT) as profiler:
            wait_until(lambda: len(receiver.tried) >= 2 and len(list(tmp_path.iterdir())) > 4)
            start = time.monotonic()
            profiler.send_signal(signal.SIGINT)
            _, errors = profiler.communicate(timeout=TIMEOUT)
            seconds = time.monotonic() - start
        released.set()
    assert profiler.returncode == 1 and len(re.findall(r"sent 0 .*lack of time", errors)) == 2
    with measured():
        assert seconds < 5


PARTIAL_SUCCESS = b"\x0a\x0b\x08\x01\x12\x07too old"
ECHO = f"bad request from Bearer {SECRET}\x1b[2J".encode()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(400, {"Content-Type": "text/plain"}, ECHO), "400, bad request from Bearer ***␛[2J"),
        (Reply(401, {"Content-Type": "text/plain"}, ECHO[:-8]), "401; check the credentials"),
        (Reply(500, body=b"\x12\x06broken"), "HTTP 500, broken"),
        (Reply(307, {"Location": "/elsewhere"}), "redirects are not followed"),
        (Reply(200, body=PARTIAL_SUCCESS), "in part or whole: too old"),
        (Reply(200, {"Content-Type": "text/html"}, b"<p>Sign in"), "answered with a web page"),
    ],
    ids=["400", "401", "500", "redirect", "partial", "page"],
)
def test_a_refusal_is_final_and_is_said(reply, words):
    with Receiver(lambda request: reply) as receiver:
        env = {"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {SECRET}"}
        result = run("--otlp", receiver.url, *BRIEF, env=env)
    assert len(receiver.tried) == 1 and result.returncode == PROFILER_FAILED
    assert words in result.stderr and "1 dropped" in result.stderr and "s3c" not in result.stderr


def test_with_the_back_end_down_a_program_keeps_its_status():
    with Receiver(listens=False) as receiver:
        result = run("--pyroscope", receiver.url, *BRIEF[:-1], BRIEF[-1] + "; exit(3)")
    assert result.returncode == 3 and f"cannot send to {receiver.url}" in result.stderr
    assert "lack of time" not in result.stderr


class TestTls:
    @pytest.fixture(scope="class")
    def keys(self, tmp_path_factory):
        directory = tmp_path_factory.mktemp("keys")
        for name, subject in dict(server="IP:127.0.0.1", other="DNS:other.invalid").items():
            command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", "-days", "1"]
            command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
            command += ["-addext", f"subjectAltName={subject}"]
            command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
        return directory

    def push(self, keys, name, option, env, client=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(keys / f"{name}.pem", keys / f"{name}.key")
        if client:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(keys / f"{client}.pem")
        with Receiver(tls=context) as receiver:
            return run(option, receiver.url, *BRIEF, env=env, cwd=keys), receiver.tried

    def test_a_private_authority(self, keys):
        result, tried = self.push(keys, "server", "--pyroscope", {"SSL_CERT_FILE": "server.pem"})
        assert tried and result.returncode == 0, result.stderr

    def test_a_client_certificate(self, keys):
        files = dict(
            CERTIFICATE="server.pem", CLIENT_CERTIFICATE="other.pem", CLIENT_KEY="other.key"
        )
        env = {f"OTEL_EXPORTER_OTLP_{ending}": file for ending, file in files.items()}
        result, tried = self.push(keys, "server", "--otlp", env, client="other")
        assert tried and result.returncode == 0, result.stderr

    @pytest.mark.parametrize(
        ("name", "env"),
        [("server", {}), ("other", {"SSL_CERT_FILE": "other.pem"})],
        ids=["unknown authority", "another host's"],
    )
    def test_a_bad_certificate_gets_nothing(self, keys, name, env):
        result, tried = self.push(keys, name, "--otlp", env)
        assert not tried and result.returncode == PROFILER_FAILED
        assert re.search("cannot send to .*certificate", result.stderr)


class TestSudo:
    @pytest.fixture
    def as_user(self, public):
        def as_user(*arguments, **env):
            command = [*with_sudo_policy(public, "NOPASSWD: ALL"), shutil.copy(BINARY, public)]
            command += ["--sudo", *arguments]
            with started(*command, cwd=public, env={**ENVIRONMENT, **env}) as job:
                return job.communicate(timeout=TIMEOUT)[1], job.returncode

        return as_user

    def test_a_launch_keeps_the_credentials(self, as_user):
        with Receiver() as receiver:
            options = ["--pyroscope", "env", *BRIEF[1:]]
            env = dict(PYROSCOPE_SERVER_ADDRESS=receiver.url, PYROSCOPE_AUTH_TOKEN=SECRET)
            errors, status = as_user(*options, **env)
        assert status == 0, errors
        assert {each.headers["Authorization"] for each in receiver.taken} == {f"Bearer {SECRET}"}

    def test_an_attach_asks_for_a_file(self, as_user, sleeper):
        with Receiver() as receiver:
            options = ["--pyroscope", receiver.url, "-p", sleeper[-1]]
            errors, status = as_user(*options, PYROSCOPE_AUTH_TOKEN=SECRET)
        assert status == 1 and "sudo would drop PYROSCOPE_AUTH_TOKEN;" in errors
        assert "s3cret" not in errors


@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        ("--otlp http://me:s3cret@HOST", {}, "no user, password or query"),
        ("--pyroscope me:s3cret@HOST", {}, "no user, password or query"),
        ("--otlp http://HOST?key=s3cret", {}, "no user, password or query"),
        ("--otlp HOST", {}, "expects a URL such as"),
        ("--otlp ftp://HOST", {}, "expects a URL such as"),
        ("--otlp env", {}, "OTEL_EXPORTER_OTLP_ENDPOINT is not set"),
        ("--otlp URL", {"OTEL_EXPORTER_OTLP_HEADERS": "Bearer s3cret"}, "not a list such as"),
        ("--otlp URL", {"OTEL_EXPORTER_OTLP_HEADERS": "a=s3cret%0D%0Ab: c"}, "line break"),
        ("--otlp URL", {"OTEL_EXPORTER_OTLP_TIMEOUT": "10s"}, "milliseconds"),
        ("--otlp URL", {"OTEL_EXPORTER_OTLP_CLIENT_KEY": "s3cret"}, "a PEM file's path"),
        ("--pyroscope URL", {"PYROSCOPE_BASIC_AUTH_PASSWORD": "s3cret"}, "USER is not set"),
        ("--pyroscope URL", {"PYROSCOPE_HTTP_HEADERS": "a: s3cret"}, "is not JSON"),
        ("--pyroscope URL --credentials bare", {}, "bare:2: expected NAME=VALUE"),
        ("--pyroscope URL --credentials padded", {}, "sets no variable that we read"),
        ("--pyroscope URL --credentials missing", {}, "cannot read missing"),
        ("--pyroscope URL --label __name__=x", {}, "begin with a letter"),
        ("--pyroscope URL --profile-interval 2h", {}, "up to 30m"),
        ("--pyroscope URL --repeat 3", {}, "remove --pyroscope"),
        ("--service shop", {}, "add --pyroscope URL or --otlp URL"),
    ],
)
def test_bad_settings_stop_the_launch_and_show_no_secret(tmp_path, options, env, words):
    (tmp_path / "bare").write_text("# token\r\ns3cret\r\n")
    (tmp_path / "padded").write_text("s3cret==\n")
    with Receiver(listens=False) as receiver:
        host = receiver.url.removeprefix("http://")
        options = options.replace("URL", receiver.url).replace("HOST", host).split()
        result = run(*options, "--", "echo", "ran", env=env, cwd=tmp_path)
    assert result.returncode == PROFILER_FAILED and not result.stdout
    assert words in result.stderr and "s3cret" not in result.stderr
