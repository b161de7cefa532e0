"""The magics, in a real IPython kernel."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from browser import Chromium
from harness import BINARY, ENVIRONMENT, MEASURES, ROOT, SYSTEM_PYTHON, TIMEOUT, with_sudo_policy
from tolerance import measured

pytestmark = MEASURES
NOBODY = 65534
EXECUTE = """
import json, sys, nbclient, nbformat
cells = [nbformat.v4.new_code_cell(source) for source in json.load(sys.stdin)]
notebook = nbformat.v4.new_notebook(cells=cells)
arguments = ["--HistoryManager.enabled=False"]
nbclient.NotebookClient(notebook, allow_errors=True, extra_arguments=arguments).execute()
print(json.dumps([cell.outputs for cell in notebook.cells]))
"""


def execute(*cells, sudo_policy=None):
    """Returns each cell's outputs: by MIME type, by stream, and the name of any error."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.copytree(ROOT / "user/python/scalene_bpf", home / "scalene_bpf")
        shutil.copy(BINARY, home / "scalene-bpf")
        (home / "tmp").mkdir()
        for directory in (home, home / "tmp"):
            os.chown(directory, NOBODY, NOBODY)
        places = {"HOME": name, "TMPDIR": f"{name}/tmp", "PATH": f"{name}:/usr/bin:/bin"}
        result = subprocess.run(
            [
                *(with_sudo_policy(home, sudo_policy) if sudo_policy else []),
                SYSTEM_PYTHON,
                "-c",
                EXECUTE,
            ],
            input=json.dumps(cells),
            env={**ENVIRONMENT, **places, "SCALENE_BPF_BINARY": ""},
            cwd=home,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, result.stderr
        assert not list((home / "tmp").rglob("*.py"))
    return [by_kind(outputs) for outputs in json.loads(result.stdout)]


def by_kind(outputs):
    found = {}
    for output in outputs:
        if output["output_type"] == "display_data":
            found.update(output["data"])
        elif output["output_type"] == "execute_result":
            found["value"] = output["data"]["text/plain"]
        elif output["output_type"] == "stream":
            found[output["name"]] = found.get(output["name"], "") + output["text"]
        else:
            found["error"] = output["ename"]
    return found


def first_under(title, cell):
    assert title in cell.get("text/plain", ""), cell
    return cell["text/plain"].split(title)[1].splitlines()[1]


def check_hottest(cell, source):
    """A line that fills fresh memory can take as long, if the host is slow to provide the pages."""
    hottest = first_under("Hottest lines", cell)
    with measured():
        assert source in hottest


def check_inline_page(path, output):
    path.write_text(f'<meta charset="utf-8">{output}')
    with Chromium() as browser:
        browser.open(path)
        browser.driver.switch_to.frame(0)
        assert "import zlib" not in browser.one(".content").text
        browser.one("nav a", "Source").click()
        assert browser.one(".content", "import zlib")


def test_the_demo_shows_the_hot_line_and_the_allocation(tmp_path, record_property):
    notebook = json.loads((ROOT / "docs/demo.ipynb").read_text())
    demo = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    loaded, cell, statement, after, failing, mistaken = execute(
        *demo,
        "len(log), total",
        "%%scalene --profile-only 'cell_,ipykernel_'\ncount(2_000_000)\n{}['{total}']",
        "%scrun --frobnicate print('ran')",
    )
    assert not loaded and "stderr" not in cell and int(cell["value"]) > 0
    record_property(
        "lines", [first_under(title, cell) for title in ("Hottest lines", "Most memory")]
    )
    assert re.search(r"95\.4M.*log = b", first_under("Most memory", cell))
    check_inline_page(tmp_path / "cell.html", cell["text/html"])
    assert "modified" not in cell["text/plain"] and "run_cell_magic" not in cell["text/plain"]

    assert "i * i % 7" in first_under("Hottest lines", statement) and "text/html" not in statement
    assert after["value"] == f"(100000000, {sum(i * i % 7 for i in range(5_000_000))})"
    assert failing["error"] == "KeyError" and "i * i" in first_under("Hottest lines", failing)
    assert "--frobnicate" in mistaken["stderr"] and "stdout" not in mistaken
    check_hottest(cell, "packed = zlib.compress(log, 9)")


SMALL = "%load_ext scalene_bpf", "%%scalene\nkept = b'x' * (40 << 20)\nsum(range(20_000_000))"


def test_an_unprivileged_kernel_gets_time_and_is_told_what_is_missing():
    _, cell = execute(*SMALL, sudo_policy="PASSWD: /bin/false")
    assert "memory by line" in cell["stderr"]
    check_hottest(cell, "sum(range(20_000_000))")


def test_with_sudo_it_gets_memory_too():
    _, cell = execute(*SMALL, sudo_policy="NOPASSWD: ALL")
    assert re.search(r"40\.0M.*kept = ", first_under("Most memory", cell)) and "error" not in cell
