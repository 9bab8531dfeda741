"""WebSocket, with Python's websockets and Chromium."""

import random
import ssl
import tempfile
import unittest

from selenium.webdriver.common.by import By
from websockets.client import connect
from websockets.exceptions import ConnectionClosed

from programs import ROOT, chromium, evaluate, has_parts, paused, running, same_port, save_screenshots, serving, tls_flags, wait_for_text, wait_until


def echo_url(url: str) -> str:
    return url.replace("http", "ws") + "/ws/echo"


class Echo(unittest.IsolatedAsyncioTestCase):
    async def test_messages_come_back_with_and_without_compression(self) -> None:
        noise = random.Random(1).randbytes
        messages: list[str | bytes] = ["", "é" * 400_000, b"", noise(1), noise(300_000), bytes(1_048_576), "last"]
        url = echo_url(self.enterContext(serving("sluice-reference")))
        for compression in (None, "deflate"):
            async with connect(url, compression=compression) as socket:
                self.assertEqual(len(socket.extensions), 1 if compression else 0)
                for message in messages:
                    await socket.send(message)
                    self.assertTrue(await socket.recv() == message)
                await socket.send(["in ", "three ", "fragments"])
                self.assertEqual(await socket.recv(), "in three fragments")
                await (await socket.ping())
            self.assertEqual(socket.close_code, 1000)

    async def test_the_size_limit_counts_inflated_bytes(self) -> None:
        async with connect(echo_url(self.enterContext(serving("sluice-reference")))) as socket:
            await socket.send(bytes(1_048_577))
            with self.assertRaises(ConnectionClosed):
                await socket.recv()
        self.assertEqual(socket.close_code, 1009)

    @unittest.skipUnless(has_parts("OPENSSL"), "built without TLS")
    async def test_over_tls(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        url = echo_url(self.enterContext(serving("sluice-reference", *tls_flags(folder))))
        async with connect(url, ssl=ssl.create_default_context(cafile=f"{folder}/cert.pem")) as socket:
            await socket.send("secret")
            self.assertEqual(await socket.recv(), "secret")
        self.assertEqual(socket.close_code, 1000)


class LiveQueuesPage(unittest.TestCase):
    program = ("sluice-example-live_queues", "--config", f"{ROOT}/examples/live_queues/sluice.toml")

    def test_presses_add_up_outlast_a_reload_and_are_refused_in_plain_words(self) -> None:
        browser = self.enterContext(chromium())
        browser.get(self.enterContext(serving(*self.program, "--set", "executors.default.threads=1")))
        wait_for_text(browser, "output", "0 waiting, 0 running")
        evaluate(browser, "for (let count = 0; count < 6; ++count) document.querySelector('button').click()")
        wait_for_text(browser, "#refusal", "The queue was full")
        self.assertEqual(browser.find_element(By.ID, "state").text, "Connected.")
        browser.refresh()
        wait_until(browser, "document.querySelector('meter').value > 20")

    def test_shows_the_queue_and_recovers_from_a_pause_and_a_restart(self) -> None:
        browser = self.enterContext(chromium())

        def expect_gone() -> None:
            wait_for_text(browser, "#state", "Reconnecting")
            self.assertEqual(browser.find_element(By.TAG_NAME, "output").text, "")

        with running(*self.program) as (url, process):
            browser.get(url)
            wait_for_text(browser, "output", "0 waiting, 0 running")
            with paused(process):
                expect_gone()
            wait_for_text(browser, "#state", "Connected")
        expect_gone()
        with serving(*self.program, *same_port(url)):
            wait_for_text(browser, "output", "0 waiting, 0 running")
            browser.find_element(By.TAG_NAME, "button").click()
            wait_for_text(browser, "output", "2 running")
            save_screenshots(browser, "live_queues")
