"""TLS and HTTP/2, with curl, h2load and Chromium."""

import hashlib
import json
import random
import tempfile
import unittest
from pathlib import Path

from programs import chromium, has_parts, output_of, serving, tls_flags


@unittest.skipUnless(has_parts("OPENSSL", "NGHTTP2"), "built without TLS or HTTP/2")
class OverTls(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        flags = [*tls_flags(self.folder), "--set", f"reference.static_root={self.folder}"]
        self.url = self.enterContext(serving("sluice-reference", *flags))

    def curl(self, version: str, path: str, *flags: str) -> str:
        trust = ["--cacert", f"{self.folder}/cert.pem"]
        return output_of("curl", "-sS", f"--http{version}", *trust, *flags, self.url + path)

    def test_curl_uploads_and_downloads_with_both_versions(self) -> None:
        content = random.Random(1).randbytes(20_000_000)
        original, copy = Path(self.folder, "original"), Path(self.folder, "copy")
        original.write_bytes(content)
        for version in ("1.1", "2"):
            with self.subTest(version):
                self.assertEqual(self.curl(version, "/static/original", "-o", str(copy), "-w%{http_version}"), version)
                self.assertTrue(copy.read_bytes() == content)
                uploaded = json.loads(self.curl(version, "/upload", "--data-binary", f"@{original}"))
                self.assertEqual(uploaded["sha256"], hashlib.sha256(content).hexdigest())
                self.assertIn("limits.body_bytes", self.curl(version, "/echo", "--data-binary", f"@{original}"))
                self.assertEqual(self.curl(version, "/compressed/900000", "--compressed"), "x" * 900_000)

    def test_h2load_mixes_light_and_heavy_streams(self) -> None:
        targets = [self.url + path for path in ("/plaintext", "/heavy/cpu?us=100", "/stream/20", "/json")]
        report = output_of("h2load", "-n4000", "-c4", "-m50", *targets)
        self.assertIn("Application protocol: h2", report)
        self.assertIn("4000 succeeded, 0 failed", report)

    def test_chromium_speaks_http2_and_opens_a_websocket(self) -> None:
        with chromium() as browser:
            browser.get(self.url + "/plaintext")
            script = """
                const socket = new WebSocket(`wss://${location.host}/ws/echo`);
                const protocol = performance.getEntriesByType("navigation")[0].nextHopProtocol;
                socket.onopen = () => socket.send("é".repeat(300000));
                socket.onmessage = ({ data }) => arguments[0]([protocol, data.length]);
            """
            self.assertEqual(browser.execute_async_script(script), ["h2", 300_000])


@unittest.skipUnless(has_parts("NGHTTP2"), "built without HTTP/2")
class WithoutTls(unittest.TestCase):
    def test_curl_speaks_http2_by_prior_knowledge(self) -> None:
        with serving("sluice-reference") as url:
            answer = output_of("curl", "-sS", "--http2-prior-knowledge", "-w %{http_version}", url + "/plaintext")
        self.assertEqual(answer, "Hello, World! 2")
