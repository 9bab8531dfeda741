"""What storing background jobs costs, and what a million stored ones change."""

import http.client
import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from servers import BENCH, RESULTS, ROUNDS, Server, own, results_of, running, start_load, successes

SECONDS = 3
SUBMISSION = "/background/echo?ms=60000"  # The first holds the worker, and the others only have to be stored.


def with_store(file: Path) -> str:
    return own("sluice-reference", f"jobs.store={file}", "jobs.max_queue=2000000")


def light_p99(server: Server) -> float:
    flags = ["--rate=1000", f"--duration={SECONDS - 1}s", "--warmup=300ms", "--json"]
    return float(results_of(start_load(BENCH, "run", server.url("/plaintext"), *flags))["latency_ms"]["p99"])


def submissions(folder: Path, clients: int) -> None:
    (folder / "post.lua").write_text('wrk.method = "POST"\nwrk.body = string.rep("x", 200)\n')
    rounds = []
    for count in range(ROUNDS):
        with running(with_store(folder / f"{clients}-{count}.db")) as server:
            alone = light_p99(server)
            flags = [f"-c{clients}", f"-d{SECONDS}s", "-s", f"{folder}/post.lua"]
            # It must not delay the sender of the light requests, which shares its CPU.
            load = start_load("chrt", "--idle", "0", "wrk", "-t1", *flags, server.url(SUBMISSION))
            rounds.append((alone, light_p99(server), successes(load) / SECONDS))
    alone, beside, rate = (statistics.median(each[index] for each in rounds) for index in range(3))
    print(f"{clients} clients: {rate:.0f} submissions a second; light p99 {beside:.2f} ms, against {alone:.2f} ms alone")


def ask(connection: http.client.HTTPConnection, method: str, target: str) -> str:
    connection.request(method, target)
    return str(json.load(connection.getresponse())["id"])


def start_and_look_up(file: Path) -> None:
    began = time.perf_counter()
    with running(with_store(file)) as server, closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        ask(connection, "POST", SUBMISSION)
        first = time.perf_counter() - began
        with closing(sqlite3.connect(file)) as database:
            (count,) = database.execute("SELECT stored FROM totals").fetchone()
            ids = [each.decode() for (each,) in database.execute("SELECT id FROM jobs ORDER BY random() LIMIT 1000")]
        began = time.perf_counter()
        assert all(ask(connection, "GET", f"/jobs/{each}") == each for each in ids)
        look_up = (time.perf_counter() - began) / len(ids)
        memory = server.resident_bytes() / 2**20
    print(f"{count} jobs stored: the first 202 after {first * 1000:.0f} ms, a look-up in {look_up * 1000:.2f} ms, {memory:.0f} MiB")


def multiply(file: Path, copies: int) -> None:
    """Copies the first job, which is far quicker than submitting as many."""
    columns = "viewer, route, level, client, weight, timeout, repeatable, created"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        database.execute(
            f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies LIMIT {copies}) "
            f"INSERT INTO jobs(id, turn, {columns}) SELECT CAST(lower(hex(randomblob(16))) AS BLOB), n, {columns} "
            "FROM copies, jobs WHERE number = 1"
        )
        database.execute("INSERT OR IGNORE INTO contents SELECT number, (SELECT bytes FROM contents LIMIT 1) FROM jobs")


def jobs(_: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=RESULTS) as name:  # The usual place may not be a disk.
        folder = Path(name)
        submissions(folder, 1)
        submissions(folder, 64)
        file = folder / "many.db"
        with running(with_store(file)) as server, closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            ask(connection, "POST", SUBMISSION)
        for copies in (998, 998_999):
            multiply(file, copies)
            start_and_look_up(file)
