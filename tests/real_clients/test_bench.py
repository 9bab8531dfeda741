"""sluice-bench, as a user runs it."""

import http.server
import json
import os
import pty
import signal
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from programs import PATIENCE, PHONE, chromium, evaluate, has_parts, save_screenshots, serving, tls_flags, wait_for_text

BENCH = f"{os.environ['SLUICE_PROGRAMS']}/sluice-bench"
REFERENCE = f"{os.environ['SLUICE_PROGRAMS']}/sluice-reference"
BRIEFLY = ["--rate", "100", "--duration", "200ms", "--timeout", "1m", "--json"]
SCENARIO = """
duration = "100ms"
warmup = "20ms"
[routes.work]
path = "/heavy/sleep?ms=2"
rate = 400
[routes.ping]
path = "/plaintext"
rate = 200
light = true
"""
CLIENTS = """
headers = ["Key: usual"]
routes.many.paths = ["/a", "/b"]
routes.one.path = "/c"
clients.big = { address = "127.0.0.2", headers = ["Key: own"], routes = ["many"], scale = 2 }
clients.small = { routes = ["one"] }
"""
# The texts that reach beyond their picture, or beyond a screen of the given width.
CUT_OFF = """
return [...document.querySelectorAll("text, td, th, li, pre")].filter((each) => {
  const own = each.getBoundingClientRect();
  const room = each.ownerSVGElement?.getBoundingClientRect() ?? { left: 0, right: arguments[0] };
  return own.left < room.left || own.right > room.right || (!each.ownerSVGElement && each.scrollWidth > each.clientWidth + 1);
}).map((each) => each.textContent);
"""


def bench(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BENCH, *arguments], capture_output=True, text=True, timeout=4 * PATIENCE)


class Run(unittest.TestCase):
    def test_json_has_every_request_and_thresholds_set_the_status(self) -> None:
        url = self.enterContext(serving("sluice-reference"))
        done = bench("run", url + "/echo", *BRIEFLY, "--body", "x", "-H", "A: b", "--max-failed-percent", "0")
        result = json.loads(done.stdout)
        self.assertEqual((done.returncode, result["format_version"], result["outcomes"]), (0, 1, {"200": 20}))
        self.assertLessEqual(result["latency_ms"]["p50"], result["latency_ms"]["p99"])
        self.assertEqual(bench("run", url + "/status/503", *BRIEFLY, "--max-failed-percent", "0").returncode, 1)
        mistake = bench("run", url, "--rate", "1", "--duration", "4")
        self.assertEqual((mistake.returncode, mistake.stdout), (2, ""))
        self.assertIn("--duration", mistake.stderr)

    def test_another_server_whose_answers_end_with_the_connection(self) -> None:
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello" if self.path == "/" else b"nonsense\r\n")

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        for path, outcome in (("/", "200"), ("/other", "connection_error")):
            result = json.loads(bench("run", f"127.0.0.1:{server.server_port}{path}", *BRIEFLY).stdout)
            self.assertEqual(result["outcomes"], {outcome: 20})

    @unittest.skipUnless(has_parts("OPENSSL"), "built without TLS")
    def test_https_checks_the_certificate(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        url = self.enterContext(serving("sluice-reference", *tls_flags(folder))) + "/echo"
        Path(folder, "body").write_bytes(bytes(500_000))
        result = json.loads(bench("run", url, *BRIEFLY, "--body-file", f"{folder}/body", "--insecure").stdout)
        self.assertEqual(result["outcomes"], {"200": 20})
        distrusted = bench("run", url, *BRIEFLY)
        self.assertEqual(distrusted.returncode, 1)
        self.assertIn("self-signed certificate", distrusted.stdout)

    @unittest.skipUnless(has_parts("OPENSSL", "NGHTTP2"), "built without TLS or HTTP/2")
    def test_http2_shares_a_connection_and_resets_what_times_out(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(folder, "body").write_bytes(bytes(500_000))
        for flags in (list[str](), tls_flags(folder)):
            with serving("sluice-reference", *flags) as url:
                echoed = json.loads(bench("run", url + "/echo", *BRIEFLY, "--http2", "-k", "--body-file", f"{folder}/body").stdout)
                self.assertEqual((echoed["outcomes"], echoed["connections"]), ({"200": 20}, 1))
                slow = json.loads(bench("run", url + "/async/sleep?ms=9000", *BRIEFLY, "--http2", "-k", "--timeout", "1s").stdout)
                self.assertEqual((slow["failed"], slow["connections"]), (20, 1))

    def test_clients_have_their_own_addresses_and_fields_and_are_reported_apart(self) -> None:
        seen: list[tuple[str, str, str]] = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                seen.append((self.client_address[0], self.headers["Key"], self.path))
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        scenario = Path(self.enterContext(tempfile.TemporaryDirectory()), "clients.toml")
        scenario.write_text(CLIENTS)
        result = json.loads(bench("run", str(scenario), "--url", f"127.0.0.1:{server.server_port}", *BRIEFLY).stdout)
        self.assertEqual({name: own["requests"] for name, own in result["clients"].items()}, {"big": 40, "small": 20})
        self.assertEqual(set(seen), {("127.0.0.2", "own", "/a"), ("127.0.0.2", "own", "/b"), ("127.0.0.1", "usual", "/c")})

    def test_a_regression_from_a_saved_result_fails_the_run(self) -> None:
        url = self.enterContext(serving("sluice-reference"))
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

        def run(status: int, *flags: str) -> subprocess.CompletedProcess[str]:
            (folder / "run.toml").write_text(f'url = "{url}"\n[routes.one]\npath = "/status/{status}"\n')
            return bench("run", str(folder / "run.toml"), *BRIEFLY, "--target", "1m", *flags)

        (folder / "good.json").write_text(run(200).stdout)
        (folder / "bad.json").write_text(run(500).stdout)
        self.assertEqual(run(200, "--baseline", str(folder / "bad.json")).returncode, 2)
        worse = run(500, "--baseline", str(folder / "good.json"))
        self.assertEqual((worse.returncode, len(json.loads(worse.stdout)["regressions"])), (1, 1))

    def test_a_terminal_shows_progress_and_ctrl_c_gives_the_results_so_far(self) -> None:
        url = self.enterContext(serving("sluice-reference"))
        screen, terminal = (self.enterContext(open(each, "rb", buffering=0)) for each in pty.openpty())
        command = [BENCH, "run", url + "/plaintext", "--rate", "1000", "--duration", "2m", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
            shown = b""
            while shown.count(b"Ctrl-C") < 2:
                shown += screen.read(1000)
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, result["interrupted"]), (130, True))
        self.assertGreater(result["requests"], 0)


class Compare(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "scenario.toml").write_text(SCENARIO)

    def compare(self, script: str, *flags: str) -> subprocess.CompletedProcess[str]:
        """The server is started by a shell script, which notes its process group."""
        command = ["sh", "-c", f"echo $$ >> {self.folder}/groups; {script}", "sh", REFERENCE]
        files = [f"{self.folder}/scenario.toml", "--report", f"{self.folder}/report.html"]
        done = bench("compare", *files, "--repeats", "1", *flags, "--", *command)
        groups = (self.folder / "groups").read_text().split()
        for line in subprocess.check_output(["ps", "-eo", "pgid=,stat="], text=True).splitlines():
            self.assertTrue(line.split()[0] not in groups or "Z" in line, "a process was left behind")
        return done

    def test_ends_with_a_recommendation_and_writes_the_report(self) -> None:
        done = self.compare('"$@"; true', "--backends", "priority,host", "--threads", "2")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, r'\[executors.default\]\nbackend = "(priority|host)"\nthreads = 2\n$')
        report = (self.folder / "report.html").read_text()
        self.assertEqual(report.count("<svg class='chart'"), 4)
        self.assertIn("max_queue = 1024", report)
        self.assertEqual((report.count("<tr class='chosen'"), report.count("(logarithmic)")), (1, 3))
        with chromium() as browser:
            browser.get((self.folder / "report.html").as_uri())
            save_screenshots(browser, "bench_report")
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
            self.assertGreater(evaluate(browser, "return document.querySelector('svg text').getBoundingClientRect().height"), 12)

    def test_nothing_in_the_report_is_cut_off_however_long_the_names(self) -> None:
        varied = ["executors.default.deadline_ms=0,90000", "limits.total_unsent_bytes=1000000000", "limits.header_timeout_ms=100000"]
        done = self.compare('exec "$@"', *(f"--vary={each}" for each in varied))
        self.assertEqual(done.returncode, 0, done.stderr)
        with chromium() as browser:
            browser.get((self.folder / "report.html").as_uri())
            for width in (320, 390, 700, 920, 1400):
                browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE | {"width": width})
                self.assertEqual(evaluate(browser, CUT_OFF, width), [], width)
            wait_for_text(browser, ".legend", "header_timeout_ms=100000")

    def test_varies_any_setting_and_leaves_the_rest_as_it_is(self) -> None:
        present = '"$@" --set executors.default.max_queue=9'
        done = self.compare(present, "--vary", "executors.default.deadline_ms=0,900", "--json")
        result = json.loads(done.stdout)
        tried = [(each["backend"], each["settings"], each["changed_settings"]) for each in result["candidates"]]
        key = "executors.default.deadline_ms"
        self.assertEqual(tried, [("priority", [f"{key}=0"], 0), ("priority", [f"{key}=900"], 1)])
        self.assertRegex(result["advice"]["toml"], r"deadline_ms = (0|900)\n$")

    def test_knows_that_a_backend_would_ignore_the_priorities(self) -> None:
        done = self.compare('exec "$@"', "--backends", "host,priority", "--threads", "1")
        self.assertIn("which these would ignore: host, 1 thread.", done.stdout)

    def test_a_server_that_fails_is_reported_with_its_log(self) -> None:
        done = self.compare('exec "$@"', "--backends", "priority,nonesuch")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"(?s)exited with 2.*expected one of")
        dies = 'case "$*" in *print-config) exec "$@";; esac; "$@" | (head -n 1; echo last words; kill -KILL $$)'
        self.assertRegex(self.compare(dies).stderr, r"(?s)killed by signal 9.*log:.*last words")
