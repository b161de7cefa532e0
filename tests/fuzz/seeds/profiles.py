"""Writes seeds for the profile target: the released fixture made small, and with newer fields."""

import gzip
import json
import sys
from pathlib import Path

profile = json.loads((Path(__file__).parents[2] / "fixtures/format-1.json").read_text())
ours = profile["scalene_bpf"]
((path, file),) = profile["files"].items()

del profile["samples"][3:], ours["imports"][2:], ours["frames"][2:], ours["stacks"][2:]
del file["lines"][:-3], file["functions"][1:]
for number, row in [*enumerate(file["lines"], 1), (1, file["functions"][0])]:
    row["lineno"] = number
    del row["held_samples"][2:], row["memory_samples"][2:]
file["lines"][0]["native_leaves"] = [{"module": "libz.so", "function": "deflate", "seconds": 0.1}]
ours["frames"][0].update(file=path, line=2)
ours["frames"].append({"file": "libz.so", "function": "f", "line": 0, "native": True, "offset": 8})
ours["stacks"][0].update(frames=[0, 1, 2], python_sec=0.5, wait_sec=0.1, n_malloc_mb=3)
ours["stacks"][1].update(frames=[1, 0], native_sec=0.2, await_sec=0.1, held_mb=2)
ours["slice_sec"] = 0.5
ours["threads"][0].update(first_slice=1, slices=[[0.1, 0.1, 0, 0.2, 0, 0, 1], [0] * 6 + [None]])
profile["max_footprint_lineno"] = 1

Path(sys.argv[1], "small").write_text(json.dumps(profile, separators=(",", ":")))

numbers = ["start_time_absolute", "elapsed_time_sec", "sampling_period_sec", "samples"]
amounts = {"cpu": 1, "python": 0.5, "wall": 2, "peak": 30}
run: dict[str, object] = {
    **dict.fromkeys([*numbers, "allocation_coverage"], 1),
    **dict.fromkeys(["lost_share", "status"], 0),
    "memory": "allocations",
    "lower_bounds": {"allocated": True},
    "totals": amounts,
    "files": {path: {"count": amounts}},
}
ours["runs"] = [run] * 3
Path(sys.argv[1], "runs").write_text(json.dumps(profile, separators=(",", ":")))

# The same in format 2, where "scalene_bpf" has it all, plain and gzipped.
text = [row["line"] for row in file["lines"]]
held = [mb for _, mb in profile["samples"]]
file["lines"] = [["lineno", "python_sec", "n_peak_mb"], [1, 0.5, 0], [2, 0.1, 7, {"held": held}]]
file["functions"] = [["lineno", "wait_sec"], [1, 0.5, {"name": "f", "async_task_names": ["t"]}]]
file["leaks"] = {"2": {"likelihood": 1, "velocity_mb_s": 2, "evidence": "blocks", "frames": [0]}}
own = {**profile, **ours, "format": 2, "files": [{**file, "path": path, "text": text}]}
del own["scalene_bpf"], own["runs"]
pause = dict.fromkeys(["total", "longest", "blocked", "computed", "collected", "gil"], 0.1)
stall = {"file": path, "line": 2, "function": "f", "count": 2, "frames": [0, 1]}
own["stalls"] = [{**stall, **{f"{name}_sec": seconds for name, seconds in pause.items()}}]
own["ending"] = {"status": None, "signal": 9, "oom_killed": True}
own["processes"][0].update(role="main", ending={"status": 1})
own["frames"][2]["compiled"] = True
size = {"mb": 30, "growth_mb": 20}
amount = {"count": 2, "growth_count": -1, **size}
holder = {"path": "app.rows", "type": "list", **amount}
parts = "objects garbage c_blocks free_python free_malloc overhead static unexplained"
own["heap"] = {
    **dict.fromkeys(["processes", "growth_sec", "swapped_mb", "unread", "changed"], 2),
    "parts": dict.fromkeys(parts.split(), size),
    "types": [{"name": "list", **amount}],
    "c_blocks": [{"bytes": 32, **amount}],
    "holders": [{**holder, "parent": None}, {**holder, "parent": 0, "shared": True, "also": "a"}],
}
sparse = json.dumps({"scalene_bpf": own}, separators=(",", ":")).encode()
Path(sys.argv[1], "sparse").write_bytes(sparse)
Path(sys.argv[1], "compact").write_bytes(gzip.compress(sparse))
