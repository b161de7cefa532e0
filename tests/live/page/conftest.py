"""The HTML page, in each browser. No test may cause a console message or a request."""

import pytest
from browser import Chromium, Firefox
from made_profiles import save
from stack_profiles import convert, lock_profile


@pytest.fixture(scope="module", params=[Chromium, Firefox], ids=["chromium", "firefox"])
def browser(request):
    with request.param() as started:
        yield started


@pytest.fixture
def page(browser, tmp_path):
    """Opens a profile's page at an address. The profile may be a made one, not yet saved."""

    def show(profile, address="", *options):
        if isinstance(profile, dict):
            profile = save(tmp_path / "made.json", profile)
        browser.open(convert(profile, tmp_path / "page.html", *options), address)
        return browser

    yield show
    assert browser.complaints() == []


@pytest.fixture
def narrow(browser):
    browser.resize(1024, 768)
    yield
    browser.resize()


@pytest.fixture
def profile(bpf):
    return lock_profile()
