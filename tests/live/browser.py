"""Debian's Chromium, headless, with no name that it can resolve."""

import json

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless=new",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1400,1000",
]


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, path, address=""):
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self.driver.get(f"{path.as_uri()}#{address}")
        self.url = path.as_uri()

    def complaints(self):
        """The console's messages and the requests, but for the page, since the last call."""
        events = (
            json.loads(each["message"])["message"] for each in self.driver.get_log("performance")
        )
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        urls = {event["params"]["request"]["url"] for event in sent}
        return self.driver.get_log("browser") + sorted(urls - {self.url, "data:,"})

    def all(self, selector, text=""):
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => (e.textContent + e.ariaLabel).includes(arguments[1]))"  # noqa: E501
        return self.driver.execute_script(script, selector, text)

    def one(self, selector, text=""):
        """The first such element that holds the text, once there is one."""
        wait = WebDriverWait(self.driver, 10, poll_frequency=0.05)
        return wait.until(lambda _: self.all(selector, text), f"no {selector} has {text!r}")[0]

    def text(self, selector="body"):
        return self.driver.find_element(By.CSS_SELECTOR, selector).text

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def focused(self):
        return self.driver.switch_to.active_element

    def clipboard(self):
        permissions = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        self.driver.execute_cdp_cmd("Browser.grantPermissions", permissions)
        return self.driver.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
