"""Workers are upgraded before fronts, so today's worker must serve a front of release 1.0. This plays one."""

import io
import json
import os
import socket
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Any, NamedTuple

STORED = Path(__file__).resolve().parent / "v1_0/data/redis"
BASE = "sluice:default:"
INBOX = BASE + "front:0123456789abcdef"
# No lease runs out, however slow the machine is.
LEASE_MS = "600000"
PATIENCE_S = 30


class Answer(NamedTuple):
    status: int
    closes: int
    fields: list[tuple[bytes, bytes]]
    body: bytes


def decode(packed: bytes) -> Answer:
    """As strict as a front of 1.0, which takes no byte more or less."""
    rest = io.BytesIO(packed)

    def take(size: int) -> bytes:
        taken = rest.read(size)
        if len(taken) < size:
            raise ValueError(f"the answer is cut short: {packed!r}")
        return taken

    def number() -> int:
        return int.from_bytes(take(4), "little")

    def text() -> bytes:
        return take(number())

    answer = Answer(number(), number(), [(text(), text()) for _ in range(number())], text())
    if rest.read():
        raise ValueError(f"the answer has bytes behind its body: {packed!r}")
    return answer


class OldFront(unittest.TestCase):
    def setUp(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = [os.environ["REDIS_PROGRAM"], "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self.start(server, "Ready to accept connections")
        self.socket = self.enterContext(socket.create_connection(("127.0.0.1", port), 2 * PATIENCE_S))
        self.replies = self.enterContext(self.socket.makefile("rb"))

        keys = ["backend=redis", f"url=redis://127.0.0.1:{port}", "threads=2", f"lease_ms={LEASE_MS}"]
        flags = [f"--set=executors.default.{key}" for key in keys]
        self.worker = self.start([os.environ["V1_SERVICE"], "--worker", *flags], "worker ready")

    def start(self, command: list[str], sign: str) -> subprocess.Popen[str]:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        watchdog = threading.Timer(PATIENCE_S, process.kill)
        watchdog.start()
        said = ""
        while sign not in said and process.stdout and (line := process.stdout.readline()):
            said += line
        watchdog.cancel()
        self.assertIn(sign, said)
        return process

    def call(self, *words: str | bytes) -> Any:
        parts = [word.encode() if isinstance(word, str) else word for word in words]
        self.socket.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%b\r\n" % (len(p), p) for p in parts))
        return self.reply()

    def reply(self) -> Any:
        line = self.replies.readline()
        if line[:1] not in (b":", b"$", b"*"):
            self.fail(f"Redis says {line!r}")
        number = int(line[1:])
        if line.startswith(b":"):
            return number
        if number < 0:
            return None
        if line.startswith(b"$"):
            return self.replies.read(number + 2)[:-2]
        return [self.reply() for _ in range(number)]

    def operate(self, operation: str, *arguments: str | bytes) -> Any:
        return self.call("EVAL", (STORED / "script.lua").read_bytes(), "0", operation, BASE, LEASE_MS, *arguments)

    def hear(self, kind: bytes) -> bytes:
        news = self.call("BLPOP", INBOX, str(PATIENCE_S))
        self.assertIsNotNone(news, "the worker has said nothing")
        head, _, more = bytes(news[1]).partition(b" ")
        self.assertEqual(head, kind, more)
        return more

    def exchange(self, name: str) -> str:
        """Has the stored job run, compares its answer with the stored one, and gives the worker's log."""
        self.assertEqual(self.operate("upkeep"), [1, 2, 0], "workers, their threads, and the backlog")
        job = json.loads((STORED / "jobs.json").read_text())[name]
        packed = (STORED / f"{name}.job").read_bytes()
        key = INBOX + ":1"
        arguments = [job["level"], job["version"], job["name"], packed, job["attempts"], job["time_left"]]
        self.operate("submit", key, *arguments)
        self.hear(b"S1")
        answer = decode(self.hear(b"A1"))

        stored = decode((STORED / f"{name}.answer").read_bytes())
        # A later release may add fields.
        known = [field for field in answer.fields if field[0] in dict(stored.fields)]
        self.assertEqual(answer.body.splitlines(), stored.body.splitlines())
        self.assertEqual(answer._replace(fields=known), stored)
        self.assertEqual(self.call("EXISTS", key), 0)
        self.assertEqual(self.operate("upkeep"), [1, 2, 0])

        self.worker.terminate()
        log = self.worker.communicate(timeout=PATIENCE_S)[0]
        self.assertEqual(self.worker.returncode, 0, log)
        return log

    def test_the_handler_sees_all_that_travels(self) -> None:
        # The body of this answer lists what the handler saw.
        log = self.exchange("order")
        self.assertRegex(log, "r-17.*0123456789abcdef0123456789abcdef.*taking an order")

    def test_a_bare_job_whose_answer_ends_the_connection(self) -> None:
        self.exchange("gone")
