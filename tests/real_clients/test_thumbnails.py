"""The thumbnails example, as a person uses it."""

import struct
import tempfile
import unittest
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from programs import PATIENCE, ROOT, chromium, serving


def gradient_bmp(width: int, height: int) -> bytes:
    pixels = bytes(
        level for y in range(height) for x in range(width) for level in (x * 255 // width, y * 255 // height, 200)
    )
    return struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, width, height, 1, 24) + pixels


class ThumbnailsPage(unittest.TestCase):
    def test_logs_in_uploads_and_sees_the_thumbnail(self) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            serving("sluice-example-thumbnails", "--config", f"{ROOT}/examples/thumbnails/sluice.toml") as url,
            chromium() as browser,
        ):

            def wait_for_text(selector: str, text: str) -> None:
                WebDriverWait(browser, PATIENCE).until(
                    lambda _: text in browser.find_element(By.CSS_SELECTOR, selector).text, f"no {text!r}"
                )

            browser.get(url)
            wait_for_text("#login", "Password")
            browser.find_element(By.NAME, "user").send_keys("demo")
            password = browser.find_element(By.NAME, "password")
            password.send_keys("dem\n")
            wait_for_text("#login-error", "wrong")
            password.send_keys("o\n")
            wait_for_text("#progress", "0 of 0 done")

            picture, impostor = Path(folder, "sunset.bmp"), Path(folder, "<b>notes.png")
            picture.write_bytes(gradient_bmp(800, 600))
            impostor.write_text("no picture")
            browser.find_element(By.ID, "pictures").send_keys(f"{picture}\n{impostor}")
            wait_for_text("#progress", "1 of 2 done, 1 failed")
            wait_for_text("figcaption.error", "<b>notes.png: this is not")
            wait_for_text("#latency", " ms")
            image = browser.find_element(By.CSS_SELECTOR, "#gallery img")
            WebDriverWait(browser, PATIENCE).until(lambda _: image.get_property("naturalWidth"))
            self.assertEqual((image.get_property("naturalWidth"), image.get_property("naturalHeight")), (240, 180))
            browser.save_screenshot("thumbnails.png")
