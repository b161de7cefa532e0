"""Debian's Chromium and Firefox, headless, with no name that they can resolve."""

import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.wait import WebDriverWait

# The drivers are named below; a newer Selenium must not look for its own, or report on us.
os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")

WIDTH, HEIGHT = 1400, 1000
GECKODRIVER = shutil.which(
    "geckodriver", path=f"{Path.home()}/.cache/scalene-bpf/geckodriver/bin:{os.environ['PATH']}"
)
CHROMIUM_FLAGS = [
    "--headless=new",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-smooth-scrolling",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    f"--window-size={WIDTH},{HEIGHT}",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.events.testing.asyncClipboard": True,
    "general.smoothScroll": False,
    # Fewer processes start sooner.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
}


class Browser:
    """What the two have in common."""

    url = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, path, address=""):
        if self.url == path.as_uri():  # or only the address would change
            self.visit("about:blank")
        self.url = path.as_uri()
        self.forget_requests()
        self.visit(f"{self.url}#{address}")

    def visit(self, url):
        self.driver.get(url)
        # If the old page rewrites its address meanwhile, Firefox's driver takes that for arrival.
        script = "return [location.href.split('#')[0], document.readyState]"
        self.until(lambda: self.run(script) == [url.partition("#")[0], "complete"], f"not at {url}")

    def forget_requests(self):
        pass

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def until(self, condition, failure):
        # The page may be drawn anew between finding an element and handing it over.
        redrawn = [StaleElementReferenceException]
        wait = WebDriverWait(self.driver, 10, poll_frequency=0.02, ignored_exceptions=redrawn)
        return wait.until(lambda _: condition(), failure)

    def all(self, selector, text=""):
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => (e.textContent + e.ariaLabel).includes(arguments[1]))"  # noqa: E501
        return self.run(script, selector, text)

    def one(self, selector, text=""):
        """The first such element that holds the text, once there is one."""
        return self.until(lambda: self.all(selector, text), f"no {selector} has {text!r}")[0]

    def text(self, selector="body"):
        """Selenium's own way takes seconds on a long table."""
        return self.run("return arguments[0].innerText", self.one(selector)).replace("\xa0", " ")

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def pointer(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def focused(self):
        return self.driver.switch_to.active_element

    def resize(self, width=WIDTH, height=HEIGHT):
        self.driver.set_window_size(width, height)
        self.until(lambda: self.run("return innerWidth") == width, "the window kept its size")

    def clipboard(self):
        return self.driver.execute_async_script("navigator.clipboard.readText().then(arguments[0])")


class Chromium(Browser):
    def __init__(self):
        options = webdriver.ChromeOptions()
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = ChromeService("/usr/bin/chromedriver")
        self.driver = webdriver.Chrome(service=service, options=options)

    def forget_requests(self):
        self.driver.get_log("performance")

    def complaints(self):
        """The console's messages and the requests, but for the page, since the last call."""
        events = (
            json.loads(each["message"])["message"] for each in self.driver.get_log("performance")
        )
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        urls = {event["params"]["request"]["url"] for event in sent}
        return self.driver.get_log("browser") + sorted(urls - {self.url, "data:,"})

    def clipboard(self):
        permissions = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        self.driver.execute_cdp_cmd("Browser.grantPermissions", permissions)
        return super().clipboard()


class Firefox(Browser):
    def __init__(self):
        if not (GECKODRIVER and shutil.which("firefox-esr")):
            reason = "needs firefox-esr, and geckodriver from conda-forge: see .ci/run"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        for flag in ("--headless", f"--width={WIDTH}", f"--height={HEIGHT}"):
            options.add_argument(flag)
        for name, value in FIREFOX_PREFERENCES.items():
            options.set_preference(name, value)
        # The flag lets complaints() read the console.
        service = FirefoxService(
            GECKODRIVER, service_args=["--allow-system-access"], log_path=os.devnull
        )
        self.driver = webdriver.Firefox(service=service, options=options)

    def complaints(self):
        """The console's messages about the page since the last call. A request would be one."""
        script = """
            const messages = Services.console.getMessageArray().map((each) => each.message);
            Services.console.reset();
            return messages;"""
        with self.driver.context(self.driver.CONTEXT_CHROME):
            return [message for message in self.run(script) if self.url in message]
