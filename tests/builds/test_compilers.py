"""Each clang's BPF programs on this kernel. The kernel tier loads them on others."""

import pytest
from compilers import BRIEF_WORK, CLANGS, VARIANTS, built_with, check_variant
from containers import launch_command
from example import EXAMPLE, check_example
from harness import MEASURES, SYSTEM_PYTHON

pytestmark = [*MEASURES, pytest.mark.parametrize("clang", CLANGS)]


def test_the_example(tmp_path, clang):
    profiler = [built_with(clang), "--require-bpf"]
    check_example(launch_command(tmp_path, [SYSTEM_PYTHON, EXAMPLE], profiler))


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_loads(tmp_path, clang, variant):
    profiler = [built_with(clang), "--require-bpf", variant]
    check_variant(launch_command(tmp_path, [SYSTEM_PYTHON, BRIEF_WORK], profiler), variant)
