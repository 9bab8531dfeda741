"""Measures the figures of docs/performance.md. It needs two quiet CPUs."""

import argparse
import itertools
import json
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from batching import batching
from breadth import breadth
from bulk import bulk
from compile_time import compile_time
from cost import FLOOR, WRK, cost, threads
from dashboard import dashboard
from growth import growth
from idle import idle
from jobs import jobs
from overload import overload
from processes import processes
from servers import (
    BENCH,
    PROGRAMS,
    RESULTS,
    ROOT,
    ROUNDS,
    cost_ratio,
    own,
    redis_server,
    redis_worker,
    results_of,
    running,
    start_load,
    successes,
)
from upstream import upstream

HERE = Path(__file__).parent
REFERENCE = own("sluice-reference")


def start_bench(url: str, rate: int, *flags: str) -> subprocess.Popen[str]:
    return start_load(BENCH, "run", url, "--rate", str(rate), "--duration", "2s", "--warmup", "300ms", "--json", *flags)


def http2(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # Started by root, h2o becomes nobody.
        Path(folder, "plaintext").write_text("Hello, World!")
        h2o_config = 'num-threads: 1\\nlisten: {host: 127.0.0.1, port: {port}}\\nhosts: {default: {paths: {/: {file.dir: .}}}}'
        peers = {"nghttpd": f"nghttpd --no-tls -a 127.0.0.1 -d {folder} {{port}}"}
        if shutil.which("h2o"):
            peers["h2o"] = shlex.join(["sh", "-c", f"cd {folder} && printf '{h2o_config}' > h2o.conf && exec h2o -c h2o.conf"])
        for (name, command), streams in itertools.product(peers.items(), (1, 16)):
            with running(REFERENCE) as ours, running(command) as theirs:
                loads = [["h2load", "-D1", "-c32", f"-m{streams}", each.url("/plaintext")] for each in (ours, theirs)]
                print(f"{streams} streams at once: {cost_ratio([ours, theirs], loads):.2f} × {name}")


def isolation(_: list[str]) -> None:
    alone, beside = [], []
    with running(REFERENCE) as server:
        for _round in range(ROUNDS):
            alone.append(results_of(start_bench(server.url("/plaintext"), 1000))["latency_ms"]["p99"])
            heavy = start_load("wrk", "-t1", "-c8", "-d3s", server.url("/heavy/cpu?us=20000"))
            beside.append(results_of(start_bench(server.url("/plaintext"), 1000))["latency_ms"]["p99"])
            successes(heavy)
    print(f"light p99: {statistics.median(alone):.2f} ms alone, {statistics.median(beside):.2f} ms beside heavy work")


def routes(_: list[str]) -> None:
    with running(own("sluice-figures", "routes=10000")) as many, running(own("sluice-figures")) as few:
        for name, spreads in (("one route", ("1", "1")), ("all routes in turn", ("10000", "10"))):
            script = ["-s", str(HERE / "spread.lua")]
            loads = [[*WRK, *script, each.url("/"), "--", spread] for each, spread in zip((many, few), spreads)]
            print(f"requests for {name}: {cost_ratio([many, few], loads):.2f} × among 10,000 routes as among 10")


def pools(_: list[str]) -> None:
    flags = ["--benchmark_repetitions=7", "--benchmark_enable_random_interleaving", "--benchmark_format=json"]
    for row in json.loads(subprocess.check_output([PROGRAMS / "sluice-pools", *flags]))["benchmarks"]:
        if row.get("aggregate_name") == "median":
            print(f"{row['name'].split('/')[0]}: {row['real_time']:.0f} ns, and {row['cpu_time']:.0f} ns of CPU")


def generator(_: list[str]) -> None:
    with running(FLOOR) as floor:
        kept = 0.0
        for rate in range(25_000, 1_000_000, 25_000):
            result = results_of(start_bench(floor.url("/"), rate, "--max-connections", "64", "--timeout", "1s"))
            if result["achieved_rate"] < 0.99 * rate:
                kept = max(kept, result["achieved_rate"])
                break
            kept = result["achieved_rate"]
        by_wrk = statistics.median(successes(start_load(*WRK, "-d3s", floor.url("/"))) / 3 for _round in range(3))
        print(f"sluice-bench sends {kept:.0f} requests a second from one CPU, and wrk {by_wrk:.0f}")


def redis(_: list[str]) -> None:
    with ExitStack() as stack:
        store, remote = redis_server(stack)
        local, front = (stack.enter_context(running(each)) for each in (REFERENCE, own("sluice-reference", *remote)))
        redis_worker(stack, *remote, "executors.default.threads=16")

        def report(name: str, path: str, busy_rate: int, *flags: str) -> None:
            near, far = (results_of(start_bench(each.url(path), 50, *flags))["latency_ms"] for each in (local, front))
            before = store.cpu_ns()
            jobs = results_of(start_bench(front.url(path), busy_rate, *flags, "--warmup=0s"))["outcomes"]["200"]
            print(f"{name}: p50 {far['p50']:.2f} ms, against {near['p50']:.2f} ms with a local pool;", end=" ")
            print(f"{(store.cpu_ns() - before) / jobs / 1000:.0f} µs of Redis's CPU for each")

        (RESULTS / "body").write_bytes(bytes(1_000_000))
        report("empty", "/heavy/cpu", 3000)
        report("1 MB each way", "/heavy/echo", 50, "--body-file", str(RESULTS / "body"))


def with_legend(section: str) -> str:
    """A chart of the report as an image of its own. The report has the legend beside it, in HTML."""
    chart = section.split("<svg class='chart'")[1].split(">", 1)[1].split("</svg>")[0]
    for index, (line, name) in enumerate(re.findall(r"<li><svg[^>]*>(.*?)</svg><\w+>(.*?)<", section)):
        chart += f"<g transform='translate(390 {30 + 20 * index})'>{line}<text x='32' y='8'>{name}</text></g>\n"
    frame = "xmlns='http://www.w3.org/2000/svg' viewBox='0 0 680 278' font-family='sans-serif' font-size='13'"
    return f"<svg {frame}><rect width='100%' height='100%' fill='white'/>{chart}</svg>\n"


def compare(_: list[str]) -> None:
    server = ["taskset", "-c", "0", str(PROGRAMS / "sluice-reference"), "--set=executors.default.deadline_ms=90"]
    files = [str(ROOT / "bench/scenarios/even.toml"), "--report", str(RESULTS / "even.html")]
    choices = ["--backends", "priority,sharded,host,inline", "--threads", "1,4", "--duration", "2s"]
    subprocess.run(["taskset", "-c", "1", BENCH, "compare", *files, *choices, "--", *server], check=True)
    (section,) = (each for each in (RESULTS / "even.html").read_text().split("<section") if ">light p99, ms (" in each)
    (RESULTS / "light-routes.svg").write_text(with_legend(section))


def main() -> None:
    parts: list[Callable[[list[str]], None]] = [
        cost, breadth, idle, threads, http2, isolation, bulk, overload, batching, jobs, upstream, dashboard, routes, growth,
        pools, generator, processes, redis, compare, compile_time,
    ]  # fmt: skip
    by_name = {each.__name__: each for each in parts}
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(by_name)}")
    parser.add_argument("--peer", action="append", default=[], help="for `cost`: another server's command, with {port}")
    given = parser.parse_args()
    if unknown := [name for name in given.parts if name not in by_name]:
        parser.error(f"there is no part {unknown[0]}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    RESULTS.mkdir(exist_ok=True)
    for name in given.parts or by_name:
        print(f"\n== {name}")
        by_name[name](given.peer)


if __name__ == "__main__":
    main()
