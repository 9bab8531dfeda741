"""The search example on a small set of its own, against a plain loop."""

import base64
import gzip
import json
import random
import struct
import tempfile
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from programs import ROOT, chromium, serving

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
        self.url = self.enterContext(serving("sluice-example-search", *(f"--set={each}" for each in settings)))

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

    def test_a_crowd_shares_batches(self) -> None:
        self.assertEqual(post(f"{self.url}/crowd", {"searches": 128}), [128] * 128)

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
    def test_the_page_shows_the_matches_of_a_garment(self) -> None:
        with chromium() as browser:
            browser.get(self.url)
            browser.find_element("css selector", "#samples button").click()
            browser.find_element("css selector", "#matches button")
            self.assertIn("in a batch of 1", browser.find_element("id", "summary").text)

    def test_the_page_follows_a_rebuild_to_its_end(self) -> None:
        with chromium() as browser:
            browser.get(self.url)
            browser.find_element("id", "reindex").click()
            browser.find_element("xpath", "//p[.='The index has been rebuilt.']")
            self.assertEqual(browser.find_element("id", "rebuilt").get_attribute("value"), "1")
