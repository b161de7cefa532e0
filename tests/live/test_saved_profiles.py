"""Both forms of a saved profile, the released format, and files that were edited or damaged."""

import gzip
import json
import subprocess

import pytest
from harness import BINARY, ROOT, SYSTEM_PYTHON, run
from stack_profiles import convert

FIXTURES = ROOT / "tests/fixtures"
RELEASED = sorted(FIXTURES.glob("format-1/*.json"))
CURRENT = FIXTURES / "format-2.json"
ENDINGS = (".txt", ".html", ".folded", ".speedscope.json", ".pb.gz", ".json", ".sbpf")


def reports(profile, directory):
    outputs = [directory / f"report{ending}" for ending in ENDINGS]
    result = run("view", profile, *(word for path in outputs for word in ("-o", path)))
    assert result.returncode == 0, result.stderr
    return {path.name: hash(path.read_bytes()) for path in outputs}


def refusal(tmp_path, data):
    (tmp_path / "bad").write_bytes(data)
    result = run("view", "bad", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    return message


def assert_has_all_of(old, new, path=""):
    if isinstance(old, dict):
        for key, value in old.items():
            assert_has_all_of(value, new[key], f"{path}/{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), path
        for index, pair in enumerate(zip(old, new)):
            assert_has_all_of(*pair, f"{path}/{index}")
    elif path.endswith("/n_copy_mb_s"):  # the release divided by a sum's length before rounding it
        assert new == pytest.approx(old, rel=1e-5), path
    else:
        assert old == new, path


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_a_released_profile_keeps_every_figure_through_the_compact_form(tmp_path, released):
    compact = convert(released, tmp_path / "p.sbpf")
    old = json.loads(released.read_text())
    new = json.loads(convert(compact, tmp_path / "p.json").read_text())
    assert (old["scalene_bpf"].pop("format"), new["scalene_bpf"]["format"]) == (1, 2)
    assert_has_all_of(old, new)
    assert json.loads(gzip.decompress(compact.read_bytes())) == {"scalene_bpf": new["scalene_bpf"]}
    assert reports(compact, tmp_path) == reports(released, tmp_path)


@pytest.mark.usefixtures("bpf")
def test_a_large_profile_is_small_when_compact(tmp_path):
    if subprocess.run([SYSTEM_PYTHON, "-c", "import pandas"], capture_output=True).returncode:
        pytest.skip(f"{SYSTEM_PYTHON} has no pandas")
    whole, compact = tmp_path / "p.json", tmp_path / "p.sbpf"
    program = ROOT / "tests/workloads/pandas_join.py"
    result = run("--profile-all", "-o", whole, "-o", compact, "--", SYSTEM_PYTHON, program)
    assert result.returncode == 0, result.stderr
    assert compact.stat().st_size < 8_000_000 < whole.stat().st_size
    from_compact = reports(compact, tmp_path)
    assert from_compact == reports(whole, tmp_path)
    assert from_compact["report.sbpf"] == hash(compact.read_bytes())


def test_diff_and_merge_go_by_content(tmp_path):
    repeated = FIXTURES / "format-1/repeat.json"
    compact = convert(repeated, tmp_path / "p.sbpf").rename(tmp_path / "compact.json")
    whole = convert(repeated, tmp_path / "p.json").rename(tmp_path / "whole.sbpf")
    verdicts, sums = [], []
    for other in (repeated, compact, whole):
        verdicts.append(json.loads(run("diff", "--format", "json", repeated, other).stdout))
        sums.append(run("merge", repeated, other, "-o", "-").stdout)
    assert verdicts[0] == verdicts[1] == verdicts[2] and verdicts[0]["runs"]["new"] == 3
    assert sums[0] == sums[1] == sums[2] and "sums 6 runs" in sums[0]


@pytest.mark.parametrize("ending", [None, ".sbpf"])
def test_a_sum_of_sums_counts_once_and_keeps_the_differences(tmp_path, ending):
    merged = FIXTURES / "format-1/merged.json"
    merged = convert(merged, tmp_path / f"p{ending}") if ending else merged
    run("merge", merged, CURRENT, CURRENT, "-o", tmp_path / "sum.json")
    trust = json.loads((tmp_path / "sum.json").read_text())["scalene_bpf"]["trust"]
    assert [note for note in trust["notes"] if "profile sums" in note] == [trust["count_note"]]
    assert "sums 3 profiles" in trust["count_note"]
    assert trust["differences"] == ["whether they were recorded with BPF"]


@pytest.mark.parametrize("fixture", [FIXTURES / "format-1/native.json", CURRENT], ids=["1", "2"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n").encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["bom", "indented", "sorted", "gzipped"],
)
def test_a_profile_saved_by_another_tool(tmp_path, fixture, resave):
    (tmp_path / "p.json").write_bytes(resave(fixture.read_text()))
    expected = json.loads(convert(fixture, tmp_path / "a.json").read_text())
    assert json.loads(convert(tmp_path / "p.json", tmp_path / "b.json").read_text()) == expected


def test_a_profile_from_a_pipe(tmp_path):
    compact = convert(CURRENT, tmp_path / "p.sbpf").read_bytes()
    piped = subprocess.run([BINARY, "view", "/dev/stdin"], input=compact, capture_output=True)
    assert b"zlib.compress(padded)" in piped.stdout


def test_scalenes_members_are_not_read(tmp_path):
    text = CURRENT.read_text()
    _, end = json.JSONDecoder().raw_decode(text, text.index("{", 1))
    with open(tmp_path / "p.json", "w") as file:
        file.write(text[:end])
        file.truncate(3 << 30)
    assert reports(tmp_path / "p.json", tmp_path) == reports(CURRENT, tmp_path)
    assert "truncated" in refusal(tmp_path, text[: end - 1].encode())


def test_a_damaged_compact_profile(tmp_path):
    data = convert(CURRENT, tmp_path / "p.sbpf").read_bytes()
    for kept in (2, 10, len(data) // 2, len(data) - 1):
        assert "truncated" in refusal(tmp_path, data[:kept])
    wrong_checksum = data[:-8] + bytes(byte ^ 1 for byte in data[-8:-4]) + data[-4:]
    assert "damaged" in refusal(tmp_path, wrong_checksum)


@pytest.mark.parametrize(
    ("field", "edit"),
    [
        ("lineno", lambda file: file["lines"].append(file["lines"][1])),
        ("lineno", lambda file: file["text"].pop()),
        ("lineno", lambda file: file["functions"][1].__setitem__(0, 0)),
        ("held", lambda file: file["functions"][1][-1].update(held=[1])),
        ("name", lambda file: file["functions"][1].pop()),
        ("python_sec", lambda file: file.update(lines=[["lineno", "python_sec"], [1]])),
        ("lines", lambda file: file["lines"].pop(0)),
        ("text", lambda file: file["text"].append(7)),
        ("path", lambda file: file.pop("path")),
        ("lines", lambda file: file.pop("lines")),
    ],
)
def test_a_damaged_sparse_file(tmp_path, field, edit):
    profile = json.loads(CURRENT.read_text())
    edit(profile["scalene_bpf"]["files"][0])
    assert f'a "{field}" field' in refusal(tmp_path, json.dumps(profile).encode())


@pytest.mark.parametrize(
    ("start", "filling", "mb", "phrase"),
    [
        (b'{"scalene_bpf":', b" ", 2049, "larger than 2 GB"),
        (b'{"scalene_bpf":{"command":["', b"a", 129, "more than 128 MB"),
        (b'{"scalene_bpf":{"stacks":[', b"0,", 40, "more than 20000000 entries"),
        (b'{"scalene_bpf":{"stacks":', b"[", 1, "depth"),
    ],
    ids=["length", "value", "entries", "nesting"],
)
def test_limits_hold_after_decompression(tmp_path, start, filling, mb, phrase):
    piece = gzip.compress(filling * ((1 << 20) // len(filling)))
    assert phrase in refusal(tmp_path, gzip.compress(start) + piece * mb)


def test_a_format_1_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "p.json", "w") as file:
        file.write(RELEASED[0].read_text())
        file.truncate(3 << 30)
    assert "larger than 2 GB" in run("view", tmp_path / "p.json").stderr
