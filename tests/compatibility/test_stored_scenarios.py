"""The scenario files of release 1.0 open whole, and the results have the members that they had."""

import contextlib
import http.server
import json
import os
import shutil
import subprocess
import tempfile
import threading
import tomllib
import unittest
from pathlib import Path
from typing import Any

STORED = Path(__file__).resolve().parent / "v1_0/data"
FIGURES = set("requests failed offered_rate achieved_rate goodput latency_ms refusal_latency_ms outcomes".split())


class Recorder(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Answerer)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[tuple[str, str, str | None, str | None, bytes]] = []
        self.clients: set[int] = set()


class Answerer(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Recorder

    def handle(self) -> None:
        # The generator ends its connections with a reset.
        with contextlib.suppress(ConnectionResetError):
            super().handle()

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers["X-All"], self.headers["X-Own"], body))
        self.server.clients.add(self.client_address[1])
        self.send_response_only(500 if self.path == "/failing" else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST = do_PUT = answer


class Scenarios(unittest.TestCase):
    def setUp(self) -> None:
        self.server = self.enterContext(Recorder())
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.shutdown)

    def load(self, file: Path, *flags: str, status: int) -> Any:
        command = [os.environ["BENCH_PROGRAM"], "run", str(file), "--json", *flags]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
        self.assertEqual(ran.returncode, status, ran.stdout + ran.stderr)
        return json.loads(ran.stdout)

    def test_the_scenarios_that_came_with_it(self) -> None:
        for name in ("even.toml", "uneven.toml"):
            with self.subTest(name):
                file = STORED / "scenarios" / name
                routes = tomllib.loads(file.read_text())["routes"]
                # Their own timeouts are too short for a busy machine.
                flags = ["--url", self.server.url, "--duration", "400ms", "--timeout", "1m"]
                results = self.load(file, *flags, status=0)["routes"]
                self.assertEqual(results.keys(), routes.keys())
                for key, route in routes.items():
                    self.assertAlmostEqual(results[key]["requests"], route["rate"] * 0.4, delta=1)
                    self.assertIn(("GET", route["path"], None, None, b""), self.server.requests)

    def test_every_key(self) -> None:
        # In a copy, only the port differs. With --url, the file's own key would go unread.
        copy = Path(self.enterContext(tempfile.TemporaryDirectory())) / "data"
        shutil.copytree(STORED, copy, copy_function=shutil.copyfile)
        file = copy / "scenarios/every_key.toml"
        file.write_text(file.read_text().replace("http://127.0.0.1:8080", self.server.url))
        results = self.load(file, status=1)

        expected = {
            ("GET", "/from-url", "yes", None, b""),
            ("PUT", "/text?a=1", "yes", "1", b"some text"),
            ("POST", "/file", "yes", None, (STORED / "body.json").read_bytes()),
            ("GET", "/hurried", "yes", None, b""),
            ("GET", "/failing", "yes", None, b""),
        }
        self.assertEqual(set(self.server.requests), expected)
        self.assertLessEqual(len(self.server.clients), 2, "max_connections")
        self.assertGreater(len(self.server.requests), results["requests"], "warmup")
        self.assertAlmostEqual(results["requests"] / results["offered_rate"], 0.4, msg="duration")
        self.assertEqual(len(results["broken_thresholds"]), 5, results["broken_thresholds"])

        routes = results["routes"]
        self.assertGreater(routes["text"]["requests"], routes["plain"]["requests"], "rate")
        counts = [routes[name]["requests"] for name in ("plain", "file", "hurried", "failing")]
        self.assertGreater(max(counts) - min(counts), 1, "even arrivals would give each as many")
        self.assertEqual(routes["hurried"]["goodput"], 0, "target")
        self.assertEqual(routes["failing"]["outcomes"]["500"], routes["failing"]["failed"])

        self.assertEqual(results["format_version"], 1)
        self.assertLessEqual(FIGURES | {"fell_behind", "warnings"}, results.keys())
        self.assertLessEqual(FIGURES, routes["plain"].keys())
