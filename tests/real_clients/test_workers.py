"""The thumbnails example on worker processes, with only its settings changed."""

import os
import socket
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import ROOT, has_parts, output_of, serving


def gradient_bmp(width: int, height: int) -> bytes:
    pixels = bytes(
        level for y in range(height) for x in range(width) for level in (x * 255 // width, y * 255 // height, 200)
    )
    return struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, width, height, 1, 24) + pixels


@unittest.skipUnless(has_parts("HIREDIS"), "built without Redis")
class Thumbnails(unittest.TestCase):
    def test_either_of_two_workers_resizes(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        redis = [os.environ["SLUICE_REDIS_SERVER"], "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self.addCleanup(self.enterContext(subprocess.Popen(redis, stdout=subprocess.DEVNULL)).kill)
        flags = ["--config", f"{ROOT}/examples/thumbnails/sluice.toml", "--set", "executors.images.backend=redis"]
        flags += ["--set", f"executors.images.url=redis://127.0.0.1:{port}"]
        Path(folder, "picture.bmp").write_bytes(gradient_bmp(400, 300))

        def shrink() -> None:
            upload = ["-F", f"picture=@{folder}/picture.bmp", "-o", f"{folder}/small.png"]
            output_of("curl", "-fsS", "-b", f"{folder}/cookies", *upload, url + "/api/thumbnails")
            self.assertEqual(Path(folder, "small.png").read_bytes()[16:24].hex(), f"{240:08x}{180:08x}")

        with serving("sluice-example-thumbnails", *flags, "--worker") as last_word:
            self.assertEqual(last_word, "ready")
            url = self.enterContext(serving("sluice-example-thumbnails", *flags))
            output_of("curl", "-fsS", "-c", f"{folder}/cookies", url + "/login", "-d", "user=demo&password=demo")
            shrink()
            self.enterContext(serving("sluice-example-thumbnails", *flags, "--worker"))
            shrink()
        shrink()
