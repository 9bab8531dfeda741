"""WebSocket, with Python's websockets and Chromium."""

import random
import ssl
import tempfile
import unittest

from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from websockets.client import connect
from websockets.exceptions import ConnectionClosed

from programs import PATIENCE, ROOT, chromium, has_parts, serving, tls_flags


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
    def test_shows_a_queue_filling_and_the_server_stopping(self) -> None:
        browser = self.enterContext(chromium())

        def wait_for_text(selector: str, text: str) -> None:
            WebDriverWait(browser, PATIENCE, poll_frequency=0.1).until(
                lambda _: text in browser.find_element(By.CSS_SELECTOR, selector).text, f"no {text!r}"
            )

        with serving("sluice-example-live_queues", "--config", f"{ROOT}/examples/live_queues/sluice.toml") as url:
            browser.get(url)
            wait_for_text("#reports output", "0 waiting, 0 running")
            browser.find_element(By.CSS_SELECTOR, "#reports button").click()
            wait_for_text("#reports output", "1 running")
            browser.save_screenshot("live_queues.png")
        wait_for_text("#state", "Closed with 1001")
