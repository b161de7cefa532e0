"""A pytest suite with a slow test, a fat one and many that are neither."""

import pytest
from work import spin


@pytest.fixture
def rows():
    spin(0.05)
    yield
    spin(0.05)


@pytest.mark.parametrize("number", range(12))
def test_quick(number):
    spin(0.002)


def test_slow():
    spin(0.4)


def test_fat():
    assert len(b"x" * (60 << 20)) > 0


class TestRows:
    @pytest.mark.parametrize("letter", "ab")
    def test_with_fixture(self, rows, letter):
        pass
