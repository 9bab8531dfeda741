"""Servers on CPU 0, and what load from CPU 1 costs them."""

import json
import re
import shlex
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/release/bin"
RESULTS = ROOT / "build/bench"
BENCH = str(PROGRAMS / "sluice-bench")
ROUNDS = 5


def own(program: str, *settings: str) -> str:
    """The command for one of sluice's servers."""
    flags = [f"--set={each}" for each in ("log.level=warn", "server.io_threads=1", "executors.default.threads=2", *settings)]
    return shlex.join([str(PROGRAMS / program), *flags]) + " --set=server.port={port}"


def tls_settings(folder: Path) -> list[str]:
    """Makes cert.pem and key.pem there, unless they exist."""
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=bench -keyout key.pem -out cert.pem"
    certify += " -addext subjectAltName=IP:127.0.0.1"
    if not (folder / "key.pem").exists():
        subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    return [f"tls.certificate={folder}/cert.pem", f"tls.key={folder}/key.pem"]


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def url(self, path: str, scheme: str = "http") -> str:
        return f"{scheme}://127.0.0.1:{self.port}{path}"

    def cpu_ns(self) -> int:
        threads = (each for pid in self.family() for each in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(each.read_text().split()[0]) for each in threads)

    def family(self) -> list[int]:
        """Its own process, and its children."""
        listings = Path(f"/proc/{self.pid}/task").glob("*/children")
        return [self.pid, *(int(pid) for each in listings for pid in each.read_text().split())]

    def resident_bytes(self, kind: str = "VmRSS") -> int:
        return 1024 * number_in(Path(f"/proc/{self.pid}/status").read_text(), rf"{kind}:\s+(\d+)")


def number_in(text: str, pattern: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise RuntimeError(f"expected {pattern} in:\n{text}")
    return int(found[1])


@contextmanager
def running(command: str, cpu: int = 0) -> Iterator[Server]:
    """{port} in the command stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    words = ["taskset", "-c", str(cpu), *shlex.split(command.replace("{port}", str(port)))]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            give_up = time.monotonic() + 30
            while not accepts(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    raise RuntimeError(f"did not start: {command}")
                time.sleep(0.02)
            yield Server(process.pid, port)
        finally:
            process.kill()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_load(*command: str) -> subprocess.Popen[str]:
    return subprocess.Popen(["taskset", "-c", "1", *command], stdout=subprocess.PIPE, text=True)


def results_of(load: subprocess.Popen[str]) -> Any:
    """Of sluice-bench."""
    return json.loads(load.communicate()[0])


def redis_server(stack: ExitStack) -> tuple[Server, tuple[str, str]]:
    """A Redis, and the settings that send the default executor's jobs there."""
    store = stack.enter_context(running("redis-server --bind 127.0.0.1 --port {port} --save ''"))
    return store, ("executors.default.backend=redis", f"executors.default.url=redis://127.0.0.1:{store.port}")


def redis_worker(stack: ExitStack, *settings: str) -> None:
    worker = stack.enter_context(start_load(*shlex.split(own("sluice-reference", *settings).format(port=0)), "--worker"))
    stack.callback(worker.kill)
    assert worker.stdout and worker.stdout.readline() == "worker ready\n"


def successes(load: subprocess.Popen[str]) -> int:
    """Of wrk or h2load."""
    report = load.communicate()[0]
    if re.search(r"Non-2xx|Socket errors|[1-9]\d* failed", report):
        raise RuntimeError(f"requests failed:\n{report}")
    return number_in(report, r"(\d+) (?:requests in|succeeded)")


def cost_ratio(pair: Sequence[Server], loads: Sequence[Sequence[str]]) -> float:
    """The first server's CPU time for a request, over the second's. Both are loaded at once, and so meet one noise."""
    ratios = []
    for _ in range(ROUNDS):
        before = [each.cpu_ns() for each in pair]
        counts = [successes(load) for load in [start_load(*each) for each in loads]]
        first, second = ((each.cpu_ns() - spent) / count for each, spent, count in zip(pair, before, counts))
        ratios.append(first / second)
    return statistics.median(ratios)
