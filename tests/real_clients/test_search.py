"""The search example on a small set of its own, against a plain loop."""

import base64
import gzip
import json
import os
import random
import struct
import tempfile
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from selenium.webdriver import Keys

from programs import ROOT, chromium, evaluate, paused, running, same_port, save_screenshots, serving, wait_for_text, wait_until

COUNT = 2100  # More than the matcher takes at once.


def post(url: str, body: object) -> Any:
    with urllib.request.urlopen(url, json.dumps(body).encode()) as answer:
        return json.load(answer)


class Example(unittest.TestCase):
    backend = "priority"

    def setUp(self) -> None:
        self.random = random.Random(17)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write_pictures()
        settings = [f"search.data={self.folder}", f"search.pages={ROOT}/examples/search/public", "search.linger_ms=100"]
        settings += [f"jobs.store={self.folder}/jobs.db", f"search.index={self.folder}/index"]
        settings += [f"executors.{name}.backend={self.backend}" for name in ("models", "default")]
        self.program = ["sluice-example-search", *(f"--set={each}" for each in settings)]
        self.first_run = self.enterContext(ExitStack())
        self.url, self.process = self.first_run.enter_context(running(*self.program))

    def write_pictures(self) -> None:
        self.pictures = [self.random.randbytes(784) for _ in range(COUNT)]
        images = struct.pack(">4i", 0x803, COUNT, 28, 28) + b"".join(self.pictures)
        labels = struct.pack(">2i", 0x801, COUNT) + bytes(index % 10 for index in range(COUNT))
        (self.folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(images, 1))
        (self.folder / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))


class Search(Example):
    def search(self, pixels: bytes) -> Any:
        return post(f"{self.url}/search", {"pixels": base64.b64encode(pixels).decode()})

    def test_it_finds_what_a_plain_loop_finds_alone_and_in_a_batch(self) -> None:
        asked = [self.random.randbytes(784) for _ in range(4)] + [self.pictures[-1]]
        with ThreadPoolExecutor() as clients:
            answers = [self.search(asked[0]), *clients.map(self.search, asked[1:])]
        for pixels, answer in zip(asked, answers):
            distances = [sum((a - b) ** 2 for a, b in zip(pixels, each)) for each in self.pictures]
            for found, least in zip(answer["ids"], sorted(distances)[:12], strict=True):
                self.assertAlmostEqual(distances[found], least, delta=50)  # Of millions: floats round.

    def similar(self, garment: int) -> tuple[list[int], bool]:
        with urllib.request.urlopen(f"{self.url}/garments/{garment}/similar") as answer:
            return json.load(answer)["ids"], "hit" in answer.headers["Cache-Status"]

    def test_a_garment_is_searched_for_once(self) -> None:
        nearest = self.search(self.pictures[7])["ids"]
        self.assertEqual([self.similar(7), self.similar(7)], [(nearest, False), (nearest, True)])
        with self.assertRaisesRegex(OSError, "404"):
            self.similar(COUNT)

    def test_a_crowd_is_served_a_batch_at_a_time(self) -> None:
        self.assertEqual([post(f"{self.url}/crowd", {"searches": size})["batch"] for size in (3, 512)], [3, 128])

    def test_a_new_index_reaches_the_workers_and_the_server(self) -> None:
        self.assertEqual(self.search(self.pictures[7])["ids"][0], 7)
        self.similar(7)
        self.write_pictures()
        job = post(f"{self.url}/reindex", {})["id"]
        with urllib.request.urlopen(urllib.request.Request(f"{self.url}/jobs/{job}", headers={"Prefer": "wait=60"})) as ended:
            self.assertEqual(json.load(ended)["state"], "succeeded")
        self.assertEqual(self.search(self.pictures[7])["ids"][0], 7)
        self.assertEqual(self.similar(7), (self.search(self.pictures[7])["ids"], False))
        with urllib.request.urlopen(f"{self.url}/garments/7") as garment:
            self.assertEqual(base64.b64decode(json.load(garment)["pixels"]), self.pictures[7])


class SearchInProcesses(Search):
    backend = "process"


class Page(Example):
    def setUp(self) -> None:
        super().setUp()
        self.browser = self.enterContext(chromium())
        self.browser.get(self.url)
        self.browser.find_element("css selector", "#samples button")

    def see(self, selector: str, text: str) -> None:
        wait_for_text(self.browser, selector, text)

    def click(self, selector: str) -> None:
        self.browser.find_element("css selector", selector).click()

    def matches(self) -> int:
        return int(evaluate(self.browser, "return document.querySelectorAll('#matches button').length"))

    def test_the_matches_are_only_ever_those_of_the_latest_choice(self) -> None:
        self.click("#samples button")
        self.see("#summary", "in a batch of 1")
        self.assertEqual(self.matches(), 12)
        save_screenshots(self.browser, "search")
        with paused(self.process):
            self.click("#matches button:last-child")
            self.assertEqual(self.matches(), 0)
        self.see("#summary", "Found")
        self.click("#clear")
        self.assertEqual(self.matches(), 0)
        self.click("#sketch")
        self.see("#summary", "Found")

    def test_the_banner_goes_and_the_search_is_made_once_the_server_is_back(self) -> None:
        self.first_run.close()
        self.click("#samples button")
        self.see("#trouble", "does not answer")
        with serving(*self.program, *same_port(self.url)):
            wait_until(self.browser, "document.getElementById('trouble').hidden")
            self.see("#summary", "Found")

    def test_the_largest_crowd_shows_its_batches(self) -> None:
        self.browser.find_element("id", "load").send_keys(Keys.END)
        self.see("#rate", "512 searches in 4 batches of up to 128")
        self.assertEqual(evaluate(self.browser, "return document.querySelector('#batches div').title"), "A batch of 128")

    def test_a_rebuild_is_followed_through_a_reload_to_its_end(self) -> None:
        labels = self.folder / "train-labels-idx1-ubyte.gz"
        content = labels.read_bytes()
        labels.unlink()
        os.mkfifo(labels)  # The job waits until this is written.
        self.click("#reindex")
        self.see("#job", "Rebuilding.")
        self.browser.refresh()
        self.see("#job", "Rebuilding.")
        self.assertFalse(self.browser.find_element("id", "reindex").is_enabled())
        labels.write_bytes(content)
        self.see("#job", "The index has been rebuilt.")
        self.assertEqual(self.browser.find_element("id", "rebuilt").get_attribute("value"), "1")

    def test_a_rebuild_that_the_server_does_not_know_is_given_up(self) -> None:
        evaluate(self.browser, "localStorage.setItem('rebuild', 'gone')")
        self.browser.refresh()
        self.see("#job", "no longer knows")
        self.assertTrue(self.browser.find_element("id", "reindex").is_enabled())
