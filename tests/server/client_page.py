"""The chat page in headless Chromium."""

import shutil

from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from harness import ServerTest, wait_for
from models import QWEN

MARKDOWN = [
    "# Title\n\n**Bold** `a<b` &lt;\n\n",
    "- one\n- two\n\n| a |\n|---|\n| 1 |\n\n",
    "```c\nif (a < b) {}\n```\n",
]
HOSTILE = (
    '<img src=x onerror="document.title=1"> <script>document.title=1</script>\n\n'
    "[run](javascript:document.title=1) ![spy](http://localhost:1/spy.png)"
)


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in "--headless", "--no-sandbox", "--no-proxy-server", "--disable-dev-shm-usage", "--window-size=1100,760":
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page(ServerTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def visit(self, *arguments, **options):
        self.browser.get(self.serve(*arguments, **options).url)
        self.addCleanup(self.browser.execute_script, "localStorage.clear()")

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def click(self, label):
        self.browser.find_elements(By.XPATH, f"//button[.='{label}']")[-1].click()

    def type(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def settle(self):
        wait_for(lambda: not self.find("#stop").is_displayed())

    def say(self, *keys):
        self.type(*keys, Keys.ENTER)
        self.settle()

    def test_shows_markdown_folded_reasoning_and_the_speed(self):
        self.visit(["<think>", "Hmm", "</think>", *MARKDOWN], template=QWEN)
        self.say("Hi")
        for selector, expected in [
            (".text h1", ["Title"]),
            ("strong", ["Bold"]),
            (".text li", ["one", "two"]),
            ("td", ["1"]),
            (".text code", ["a<b", "if (a < b) {}"]),
            ("details div", ["Hmm"]),
        ]:
            self.assertEqual(self.texts(selector), expected)
        self.assertFalse(self.find("details div").is_displayed())
        self.find("summary").send_keys(Keys.ENTER)
        self.assertTrue(self.find("details div").is_displayed())
        self.assertRegex(self.find(".note").text, r"7 tokens, [\d.]+ tokens/s")

    def test_keeps_what_is_written_as_text_and_asks_no_other_site(self):
        self.visit([HOSTILE])
        self.say("<b>mine</b>")
        self.assertEqual(self.texts("#messages :is(img, script, b), nav b"), [])
        self.assertIn("<script>document.title=1</script>", self.find(".assistant").text)
        self.assertEqual(self.texts("#messages a"), ["spy"])
        self.assertEqual(self.browser.title, "Quern")
        loaded = self.browser.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
        self.assertEqual([url for url in loaded if not url.startswith(self.server.url)], [])

    def test_streams_until_it_is_stopped(self):
        self.visit(["word", "<|silent|>"], "-c", "4000000", controls=["<|silent|>"], loops=True)
        for stop in lambda: self.type(Keys.ESCAPE), lambda: self.click("Stop"):
            self.click("New chat")
            self.type("Hi", Keys.ENTER)
            wait_for(lambda: self.texts(".assistant p"))
            stop()
            self.settle()
            self.assertEqual(self.texts(".note"), ["Stopped"])
            wait_for(lambda: self.server.metric("requests_processing") == 0)

    def test_edits_retries_and_remembers(self):
        self.visit(["Yes"])
        self.say("One")
        self.say("Two", Keys.SHIFT, Keys.ENTER, Keys.NULL, "lines")
        self.click("Edit")
        self.say(Keys.END, "!")
        self.click("Retry")
        self.settle()
        self.assertEqual(self.server.metric("tokens_predicted_total"), 8)
        self.browser.refresh()
        self.assertEqual(self.texts(".text"), ["One", "Yes", "Two\nlines!", "Yes"])
        self.click("New chat")
        self.say("Other")
        self.assertEqual(self.texts("nav .open"), ["Other", "One"])
        self.click("One")
        self.assertEqual(len(self.texts("article")), 4)
        self.click("×")
        self.browser.switch_to.alert.accept()
        self.assertEqual((self.texts("nav .open"), self.texts("article")), (["Other"], []))

    def test_takes_a_key_and_settings(self):
        self.visit(["a", "b"], "--api-key", "secret")
        wait_for(lambda: "API key" in self.find("#problem").text)
        self.click("Settings")
        self.find("[name=max_tokens]").send_keys("1")
        self.find("[name=key]").send_keys("secret", Keys.ENTER)
        wait_for(lambda: self.find("#model").text == "tiny.gguf")
        self.find("#input").click()
        self.say("Hi")
        self.assertEqual(self.texts(".assistant .text"), ["a"])
        self.assertIn("cut off", self.find(".note").text)

    def test_fits_a_phone(self):
        screen = {"width": 360, "height": 640, "deviceScaleFactor": 2, "mobile": True}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.visit(["w" * 200, "\n```\n", "c" * 200, "\n```"])
        self.type("Hi")
        self.click("Send")
        self.settle()
        widths = "return [document.documentElement, document.getElementById('scroller')].map(e => e.scrollWidth)"
        self.assertLessEqual(max(self.browser.execute_script(widths)), 360)
        self.assertFalse(self.find("nav").is_displayed())
        self.click("Chats")
        self.assertTrue(self.find("nav .open").is_displayed())
