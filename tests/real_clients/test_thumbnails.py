"""The thumbnails example, as a person uses it."""

import base64
import struct
import tempfile
import unittest
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from programs import PATIENCE, ROOT, chromium, evaluate, paused, running, same_port, save_screenshots, serving, wait_for_text

PROGRAM = ("sluice-example-thumbnails", "--config", f"{ROOT}/examples/thumbnails/sluice.toml")

DRAW_QUARTERS = """
const [width, height] = arguments;
const canvas = Object.assign(document.createElement("canvas"), { width, height });
const pen = canvas.getContext("2d");
["red", "lime", "blue", "yellow"].forEach((colour, index) => {
  pen.fillStyle = colour;
  pen.fillRect(((index % 2) * width) / 2, ((index >> 1) * height) / 2, width / 2, height / 2);
});
return canvas.toDataURL("image/jpeg").split(",")[1];
"""

# Whether a picture is wide, and the colours of its quarters, as the browser shows it.
LOOK_AT = """
const image = Object.assign(new Image(), { src: arguments[0] });
return image.decode().then(() => {
  const pen = new OffscreenCanvas(8, 8).getContext("2d");
  pen.drawImage(image, 0, 0, 8, 8);
  const quarters = [[1, 1], [6, 1], [1, 6], [6, 6]].map(([x, y]) => [...pen.getImageData(x, y, 1, 1).data].map((level) => level > 127));
  return [image.naturalWidth > image.naturalHeight, quarters];
});
"""


def with_orientation(jpeg: bytes, value: int) -> bytes:
    """Odd values are written in one byte order, and even ones in the other."""
    mark, order = (b"II", "<") if value % 2 else (b"MM", ">")
    tiff = mark + struct.pack(order + "HIH HHII HHIHH I", 42, 8, 2, 0x0100, 4, 1, 800, 0x0112, 3, 1, value, 0, 0)
    return jpeg[:2] + struct.pack(">HH", 0xFFE1, len(tiff) + 8) + b"Exif\0\0" + tiff + jpeg[2:]


class ThumbnailsPage(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.browser = self.enterContext(chromium())

    def see(self, selector: str, text: str) -> None:
        wait_for_text(self.browser, selector, text)

    def log_in(self, password: str = "demo") -> None:
        self.see("#login", "Password")
        for name, text in (("user", "demo"), ("password", password + "\n")):
            self.browser.find_element(By.NAME, name).clear()
            self.browser.find_element(By.NAME, name).send_keys(text)

    def enter(self, url: str) -> None:
        self.browser.get(url)
        self.log_in()
        self.see("#progress", "0 of 0 done")

    def photo(self, width: int = 800, height: int = 600) -> bytes:
        return base64.b64decode(evaluate(self.browser, DRAW_QUARTERS, width, height))

    def pick(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
        self.browser.find_element(By.ID, "pictures").send_keys("\n".join(str(self.folder / name) for name in files))

    def pick_copies(self, name: str, photo: bytes, count: int) -> None:
        self.pick({f"{name}-{index}.jpg": photo for index in range(count)})

    def test_logs_in_uploads_and_saves_the_thumbnail(self) -> None:
        self.browser.get(self.enterContext(serving(*PROGRAM)))
        self.log_in("dem")
        self.see("#login-error", "The name or the password is wrong.")
        self.log_in()
        self.see("#progress", "0 of 0 done")
        self.pick({"sunset.jpg": self.photo(), "<b>notes.png": b"no picture"})
        self.see("#progress", "1 of 2 done, 1 failed")
        self.see("figcaption", "<b>notes.png\nThis is not a JPEG")
        self.see("#latency", " ms")
        save_screenshots(self.browser, "thumbnails")

        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(self.folder)})
        self.browser.find_element(By.LINK_TEXT, "Save").click()
        saved = self.folder / "sunset-thumbnail.png"
        WebDriverWait(self.browser, PATIENCE).until(lambda _: saved.exists() and saved.stat().st_size > 0)
        self.assertEqual(struct.unpack(">II", saved.read_bytes()[16:24]), (240, 180))

    def test_a_phone_photo_comes_out_as_the_browser_shows_it(self) -> None:
        self.enter(self.enterContext(serving(*PROGRAM)))
        photos = {f"{value}.jpg": with_orientation(self.photo(), value) for value in range(1, 9)}
        self.pick(photos | {"large.jpg": with_orientation(self.photo(8160, 6144), 6)})
        self.see("#progress", "9 of 9 done")
        originals = ["data:image/jpeg;base64," + base64.b64encode(each).decode() for each in photos.values()]
        expected = [evaluate(self.browser, LOOK_AT, each) for each in originals]
        self.assertEqual(len({str(each) for each in expected}), 8)
        thumbnails = [each.get_attribute("src") for each in self.browser.find_elements(By.CSS_SELECTOR, "#gallery img")]
        self.assertEqual([evaluate(self.browser, LOOK_AT, each) for each in thumbnails], [*expected, expected[5]])

    def test_counts_what_was_picked_and_says_when_the_server_is_paused(self) -> None:
        url, process = self.enterContext(running(*PROGRAM))
        self.enter(url)
        self.see("#latency", " ms")
        with paused(process):
            self.pick_copies("first", self.photo(), 40)
            self.see("#progress", "0 of 40 done")
            self.see("#latency", "no answer")
        self.see("#progress", "40 of 40 done")
        self.see("#latency", " ms")
        self.pick_copies("second", self.photo(), 2)
        self.see("#progress", "2 of 2 done")

    def test_batches_in_three_tabs_leave_connections_for_the_light_route(self) -> None:
        url, process = self.enterContext(running(*PROGRAM))
        self.enter(url)
        for _ in range(2):
            self.browser.switch_to.new_window("tab")
            self.browser.get(url)
            self.see("#progress", "0 of 0 done")
        with paused(process):
            for tab in self.browser.window_handles:
                self.browser.switch_to.window(tab)
                self.pick_copies(f"{tab}-a", self.photo(), 4)
                self.pick_copies(f"{tab}-b", self.photo(), 4)
                self.see("#progress", "0 of 8 done")
            uploads = "return navigator.locks.query().then(({ held, pending }) => [held.length, pending.length])"
            self.assertEqual(evaluate(self.browser, uploads), [3, 6])
        for tab in self.browser.window_handles:
            self.browser.switch_to.window(tab)
            self.see("#progress", "8 of 8 done")

    def test_goes_on_after_a_restart_and_a_new_login(self) -> None:
        with serving(*PROGRAM) as url:
            self.enter(url)
        self.pick_copies("late", self.photo(), 4)
        self.see("figcaption", "The server cannot be reached")
        with serving(*PROGRAM, *same_port(url)):
            self.see("#login", "Log in again")
            self.log_in()
            self.see("#progress", "4 of 4 done")

    def test_a_busy_refusal_is_explained_and_tried_again(self) -> None:
        no_queue = ("--set", "executors.images.threads=1", "--set", "executors.images.max_queue=0")
        self.enter(self.enterContext(serving(*PROGRAM, *no_queue)))
        self.pick_copies("busy", self.photo(4000, 3000), 3)
        self.see("figcaption", "The server is busy")
        self.see("#progress", "3 of 3 done")
        counts = "return new Promise((give) => (new EventSource('api/progress').onmessage = ({ data }) => give(JSON.parse(data))))"
        self.assertEqual(evaluate(self.browser, counts), {"begun": 3, "done": 3, "failed": 0})
