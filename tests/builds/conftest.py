import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def build_backends(tmp_path_factory):
    """A function that gives a root what pip would fetch for a build, as it may not reach PyPI."""
    directory = tmp_path_factory.mktemp("backends")
    wanted = ["meson-python", "ninja", "patchelf", "flit_core"]
    download = ["-m", "pip", "download", "--only-binary", ":all:", "--dest", directory, *wanted]
    subprocess.run([sys.executable, *download], check=True)
    return lambda root: shutil.copytree(directory, root / "backends")
