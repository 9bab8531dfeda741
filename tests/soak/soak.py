"""Mixes every protocol with stalled readers, abrupt disconnects, many clients, overload, reloads and restarts.

All of it is on loopback. It goes in rounds. After each, the server comes to rest, and what it still holds is measured.
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path

from deployment import Deployment
from feature_clients import cache_user, caller, operator, submitter
from framed_clients import multiplexer, talker
from http1_clients import content, hoard, leaver, overload, pipeline, slow_reader, stalled_reader, staller, strangers
from restarts import Relay
from wire import Fault, Visit, expect

Client = Callable[[Visit], Awaitable[None]]

CROWD: dict[Client, int] = {
    pipeline: 3, content: 1, overload: 1, strangers: 1, slow_reader: 4, stalled_reader: 8, leaver: 6, staller: 10,
    multiplexer: 2, talker: 3, cache_user: 2, caller: 2, submitter: 1, operator: 1,
}  # fmt: skip
BACKENDS = ["priority", "sharded", "host", "process", "redis", "inline"]
# A reload to this must change nothing.
MISTAKE = "pigeon"
ROUND_SECONDS = 40
MAX_MIB_A_MINUTE = 0.5


async def run_round(deployment: Deployment, relay: Relay, seconds: float, backends: list[str]) -> None:
    end = time.monotonic() + seconds
    visit = deployment.visit

    async def keep_coming(client: Client) -> None:
        while time.monotonic() < end:
            try:
                await asyncio.wait_for(client(visit), 60)
            except (OSError, EOFError, ValueError) as failure:
                raise Fault(f"{client.__name__} got no proper answer: {failure!r}") from failure
            visit.seen[f"stays of {client.__name__}"] += 1

    async def keep_reloading() -> None:
        while time.monotonic() < end:
            deployment.reload(visit.chance.choice([*backends, MISTAKE]), visit.chance.randint(1, 4))
            await asyncio.sleep(2)

    crowd = (keep_coming(client) for client, count in CROWD.items() for _ in range(count))
    await asyncio.gather(keep_reloading(), relay.restart_under_load(end), *crowd)
    await hoard(visit)


def holdings(name: str, pid: int) -> dict[str, float]:
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
    return {
        f"{name} MiB": round(int(status["RssAnon"]) / 1024, 1),
        f"{name} descriptors": len(list((process / "fd").iterdir())),
        f"{name} threads": int(status["Threads"]),
    }


def growth_a_minute(minutes: list[float], values: list[float]) -> float:
    """From the second quarter of the rounds to the last. It compares their lowest values, as what malloc keeps of a
    burst only ever adds to a figure."""
    quarter = len(values) // 4
    early, late = slice(quarter, 2 * quarter), slice(-quarter, None)
    return (min(values[late]) - min(values[early])) / (statistics.mean(minutes[late]) - statistics.mean(minutes[early]))


def check_level(minutes: list[float], rounds: list[dict[str, float]]) -> None:
    if len(rounds) < 16:
        print("too few rounds to tell whether memory levels off")
        return
    for name in rounds[0]:
        values = [each[name] for each in rounds]
        growth = growth_a_minute(minutes, values)
        print(f"{name}: {growth:+.2f} a minute")
        expect(growth <= (MAX_MIB_A_MINUTE if name.endswith("MiB") else 0), f"{name} goes on growing")
        if name.endswith("MiB"):
            with_leak = growth_a_minute(minutes, [value + minute for value, minute in zip(values, minutes)])
            print(f"{name}, had it leaked 1 MiB a minute: {with_leak:+.2f}, where the limit is {MAX_MIB_A_MINUTE}")
            expect(with_leak > MAX_MIB_A_MINUTE, f"{name} swings so much that a leak could hide in it")


def soak(deployment: Deployment, seconds: float, backends: list[str]) -> None:
    began = time.monotonic()
    seen = deployment.visit.seen
    relay = Relay(deployment)
    minutes, rounds = [], []
    while (left := began + seconds - time.monotonic()) > 0:
        asyncio.run(run_round(deployment, relay, min(left, ROUND_SECONDS), backends))
        deployment.come_to_rest(backends[0])
        minutes.append((time.monotonic() - began) / 60)
        rounds.append(holdings("front", deployment.front.pid) | holdings("worker", deployment.worker.pid))
        print(f"{time.monotonic() - began:5.0f} s:", ", ".join(f"{name} {value:g}" for name, value in rounds[-1].items()))
        for status in (200, 503, 504):
            given = deployment.metric(rf'sluice_request_duration_seconds_count\S*"/heavy/echo",status="{status}"')
            expect(given == seen[f"/heavy/echo {status}"], f"the server gave {given} times {status}, but clients saw {seen}")
    for name, count in sorted(seen.items()):
        print(f"{count:9} {name}")
    relay.stop()
    deployment.stop()
    check_level(minutes, rounds)
    print("every request that was waited for was answered once")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    parser.add_argument("backends", nargs="*", default=BACKENDS, help="what the reloads choose from")
    given = parser.parse_args()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        soak(Deployment(str(given.program.resolve()), folder, cleanup), 60 * given.minutes, given.backends)


if __name__ == "__main__":
    main()
