"""The dashboard, as an operator sees it."""

import os
import subprocess
import unittest

from selenium.webdriver import ActionChains, Keys

from programs import chromium, evaluate, paused, running, same_port, save_screenshots, serving, wait_for_text

PROGRAM = ("sluice-reference", "--set=executors.default.threads=2", "--set=executors.default.deadline_ms=400", "--set=server.dashboard_token=t0ken")


class DashboardPage(unittest.TestCase):
    def setUp(self) -> None:
        self.browser = self.enterContext(chromium())

    def see(self, selector: str, text: str) -> None:
        wait_for_text(self.browser, selector, text)

    def load(self, url: str, rate: int) -> None:
        command = [f"{os.environ['SLUICE_PROGRAMS']}/sluice-bench", "run", url, "--rate", str(rate), "--duration", "2m"]
        self.addCleanup(self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)

    def test_explains_ten_times_the_capacity(self) -> None:
        url = self.enterContext(serving(*PROGRAM))
        self.browser.get(url + "/_sluice#token=t0ken")
        self.see("#status", "Live")
        self.assertEqual(self.browser.current_url, url + "/_sluice/")
        self.load(url + "/heavy/sleep?ms=50", 400)
        self.load(url + "/plaintext", 100)
        self.see("#findings", "The executor 'default' is overloaded")
        self.see("#findings", "GET /heavy/sleep is 100% of its load, and the client 127.0.0.1 asks for 100% of it")
        self.see("#findings pre", "[executors.default]")
        self.assertEqual(evaluate(self.browser, "return document.querySelector(document.querySelector('#findings a').hash).className"), "executor")
        self.see(".executor", "GET /heavy/sleep")
        self.see(".executor", "127.0.0.1")
        self.see("#routes", "GET /plaintext")
        self.see("#slow", "queue")
        self.see("#refused", "deadline")
        save_screenshots(self.browser, "dashboard")
        fetched = evaluate(self.browser, "return performance.getEntriesByType('resource').map((each) => each.name)")
        self.assertEqual(set(fetched), {url + "/_sluice/state"})

    def test_says_when_it_has_lost_the_server_and_recovers(self) -> None:
        with running(*PROGRAM) as (url, process):
            self.browser.get(url + "/_sluice/")
            self.see("#status", "enter server.dashboard_token")
            ActionChains(self.browser).send_keys(Keys.TAB, "t0ken", Keys.ENTER).perform()  # type: ignore[no-untyped-call]
            self.see("#status", "Live")
            with paused(process):
                self.see("#status", "Lost the server")
            self.see("#status", "Live")
        self.see("#status", "Lost the server")
        with serving(*PROGRAM, "--set", "executors.default.threads=3", *same_port(url)):
            self.see(".executor", "3 workers")
            self.see("#status", "Live")

    def test_works_by_keyboard_and_keeps_text_as_text(self) -> None:
        url = self.enterContext(serving(*PROGRAM, "--set", "tracing.service_name=<img src x>"))
        self.browser.get(url + "/_sluice/#token=t0ken")
        self.see("#status", "Live")
        ActionChains(self.browser).send_keys(Keys.TAB, Keys.SPACE).perform()  # type: ignore[no-untyped-call]
        self.see("#status", "Paused")
        ActionChains(self.browser).send_keys(*[Keys.TAB] * 7, Keys.ENTER).perform()  # type: ignore[no-untyped-call]
        self.see("#settings", "<img src x>")
        self.assertEqual(evaluate(self.browser, "return document.images.length"), 0)
