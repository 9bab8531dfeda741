"""The processes under test: a front with three listeners, a Redis and a worker."""

import re
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from feature_clients import DASHBOARD_TOKEN
from http1_clients import FILE_BYTES
from wire import Visit, expect

SETTINGS = """
server = {{port = 0, io_threads = 2, dashboard_token = "{token}"}}
listeners.secure = {{port = 0, tls = {{certificate = "cert.pem", key = "key.pem"}}}}
listeners.unix = {{unix_socket = "soak.sock"}}
limits = {{header_timeout_ms = 8000, body_timeout_ms = 8000, body_memory_bytes = 100000}}
reference.static_root = "."
jobs.keep_ms = 5000
upstreams.reference.url = "unix:{folder}/soak.sock"

[executors.default]
backend = "{backend}"
threads = {threads}
max_queue = 48
deadline_ms = 400
url = "redis://127.0.0.1:{redis_port}"
"""


class Deployment:
    def __init__(self, program: str, folder: Path, cleanup: ExitStack) -> None:
        self.program = program
        self.folder = folder
        self.cleanup = cleanup
        self.log = cleanup.enter_context(open(folder / "log", "a+"))
        (folder / "file").write_bytes(bytes(FILE_BYTES))
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=soak"
        certify += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)

        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.redis_port = placeholder.getsockname()[1]
        redis = self.start("redis-server", "--bind", "127.0.0.1", "--port", str(self.redis_port), "--save", "")
        while "Ready to accept" not in next_line(redis):
            pass
        self.write_settings("redis", 2)
        self.worker = self.start(program, "--config", "sluice.toml", "--worker")
        next_line(self.worker)
        self.front = self.start(program, "--config", "sluice.toml")
        port, tls_port = (int(next_line(self.front).split(":")[-1]) for _ in range(2))
        self.visit = Visit(port, tls_port, folder / "soak.sock", folder / "cert.pem")

    def start(self, *command: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=self.log, text=True)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def write_settings(self, backend: str, threads: int) -> None:
        draft = self.folder / "draft"
        draft.write_text(
            SETTINGS.format(backend=backend, threads=threads, redis_port=self.redis_port, token=DASHBOARD_TOKEN, folder=self.folder)
        )
        draft.replace(self.folder / "sluice.toml")

    def reload(self, backend: str, threads: int) -> None:
        self.write_settings(backend, threads)
        self.front.send_signal(signal.SIGHUP)
        self.visit.seen["reloads"] += 1

    def metric(self, pattern: str) -> int:
        """The sum of the series that match."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.visit.port}/metrics", timeout=30) as answer:
            return sum(int(each) for each in re.findall(rf"^{pattern}\S* (\d+)$", answer.read().decode(), re.MULTILINE))

    def come_to_rest(self, backend: str) -> None:
        """Until nothing is left of the clients but the connection that asks, and those that the server keeps to itself."""
        self.reload(backend, 2)
        for _ in range(30):
            time.sleep(1)
            held = self.metric("sluice_(?:connections_open|executor_queue_length|executor_running|upstream_in_flight)")
            if held - self.metric("sluice_upstream_connections") == 1:
                time.sleep(4)  # For the memory to be given back.
                return
        expect(False, "connections or jobs have outlived their clients")

    def stop(self) -> None:
        for process in (self.front, self.worker):
            process.terminate()
            expect(process.wait(30) == 0, "a process did not stop in order")
        self.log.seek(0)
        provoked = ("[info]", "pigeon", "held its I/O", "moved to workers", "ignores priorities", "cannot await a step", "has one worker")
        errors = [line for line in self.log if not any(each in line for each in provoked)]
        expect(not errors, f"the log has {len(errors)} complaints: {errors[:5]}")


def next_line(process: subprocess.Popen[str]) -> str:
    line = process.stdout.readline() if process.stdout else ""
    expect(bool(line), f"{process.args!r} did not start")
    return line
