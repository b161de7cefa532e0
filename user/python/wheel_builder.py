"""A build backend (PEP 517 and 660) for scalene_bpf, so that pip has nothing to download."""

from __future__ import annotations

import base64
import hashlib
import re
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
METADATA = """\
Metadata-Version: 2.1
Name: scalene-bpf
Version: {version}
Summary: Controls the scalene-bpf profiler from Python and from notebooks
License: MIT
Requires-Python: >=3.8
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: scalene-bpf\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def record_row(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def write_wheel(directory: str, files: dict[str, bytes]) -> str:
    version = re.findall(r"^\s*version: '(.+)'", (ROOT / "meson.build").read_text(), re.M)[0]
    info, name = f"scalene_bpf-{version}.dist-info", f"scalene_bpf-{version}-py3-none-any.whl"
    files[f"{info}/METADATA"] = METADATA.format(version=version).encode()
    files[f"{info}/WHEEL"] = WHEEL.encode()
    files[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    record = "".join(record_row(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    with zipfile.ZipFile(Path(directory, name), "w") as wheel:
        for path, data in {**files, f"{info}/RECORD": record.encode()}.items():
            entry = zipfile.ZipInfo(path)  # with a fixed date, so that builds are reproducible
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    paths = [*sorted(HERE.glob("scalene_bpf/*.py")), HERE / "scalene_bpf/py.typed"]
    files = {f"scalene_bpf/{path.name}": path.read_bytes() for path in paths}
    return write_wheel(wheel_directory, files)


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return write_wheel(wheel_directory, {"scalene_bpf.pth": bytes(HERE) + b"\n"})
