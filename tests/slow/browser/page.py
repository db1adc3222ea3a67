"""A page in the browser, as a reader meets it."""

from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

CSS = "css selector"
_TEXTS = """
return [...document.querySelectorAll(arguments[0])]
  .filter((each) => each.checkVisibility()).map((each) => each.innerText.trim())
"""


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def visit(self, address, width=1300, dark=False, media="screen"):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"media": media, "features": [scheme]}
        )
        self.driver.get(address if isinstance(address, str) else address.as_uri())
        # Until it has drawn a frame, Chromium can report the content of an open item as hidden.
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        return self

    def one(self, selector):
        return self.driver.find_element(CSS, selector)

    def all(self, selector):
        return self.driver.find_elements(CSS, selector)

    def texts(self, selector):
        return self.run(_TEXTS, selector)

    def ids(self):
        return self.texts(".eb-row [data-key=id]")

    def opened(self):
        return self.texts(".eb-item[open] [data-key=id]")

    def in_sight(self, selector):
        top = self.run("return arguments[0].getBoundingClientRect().top", self.one(selector))
        return 0 <= top < 800

    def click(self, selector):
        self.run("arguments[0].scrollIntoView({block: 'center'})", element := self.one(selector))
        element.click()

    def select(self, name, value):
        Select(self.one(f"select[name={name}]")).select_by_value(value)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def until(self, condition):
        WebDriverWait(self.driver, 10, 0.05).until(lambda _: condition())
