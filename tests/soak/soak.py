"""Mixes every protocol with slow readers, abrupt disconnects, overload and reloads, all on loopback.

It goes in rounds. After each, the server comes to rest, and what it still holds is measured.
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
from framed_clients import multiplexer, talker
from http1_clients import content, leaver, overload, pipeline, slow_reader, staller
from wire import Fault, Visit, expect

Client = Callable[[Visit], Awaitable[None]]

CROWD: dict[Client, int] = {pipeline: 3, content: 1, overload: 1, slow_reader: 4, leaver: 6, staller: 10, multiplexer: 2, talker: 3}
# The last is a mistake, which must change nothing.
BACKENDS = ["priority", "sharded", "host", "redis", "inline", "pigeon"]
ROUND_SECONDS = 50
# Memory has levelled off if the median of the last quarter of the rounds is at most this far above the peak of the
# second. From round to round it swings by what malloc keeps of one large answer.
MEMORY_TOLERANCE = 1.1


async def run_round(deployment: Deployment, seconds: float) -> None:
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
            deployment.reload(visit.chance.choice(BACKENDS), visit.chance.randint(1, 4))
            await asyncio.sleep(2)

    await asyncio.gather(keep_reloading(), *(keep_coming(client) for client, count in CROWD.items() for _ in range(count)))


def holdings(name: str, pid: int) -> dict[str, float]:
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
    return {
        f"{name} MiB": round(int(status["VmRSS"]) / 1024, 1),
        f"{name} descriptors": len(list((process / "fd").iterdir())),
        f"{name} threads": int(status["Threads"]),
    }


def check_level(rounds: list[dict[str, float]]) -> None:
    quarter = len(rounds) // 4
    if quarter < 2:
        print("too few rounds to tell whether memory levels off")
        return
    for name in rounds[0]:
        early = max(each[name] for each in rounds[quarter : 2 * quarter])
        late = statistics.median(each[name] for each in rounds[-quarter:])
        print(f"{name}: up to {early:g} in the second quarter, and typically {late:g} in the last")
        expect(late <= early * (MEMORY_TOLERANCE if name.endswith("MiB") else 1), f"{name} goes on growing")


def soak(deployment: Deployment, seconds: float) -> None:
    began = time.monotonic()
    seen = deployment.visit.seen
    rounds = []
    while (left := began + seconds - time.monotonic()) > 0:
        asyncio.run(run_round(deployment, min(left, ROUND_SECONDS)))
        deployment.come_to_rest()
        rounds.append(holdings("front", deployment.front.pid) | holdings("worker", deployment.worker.pid))
        print(f"{time.monotonic() - began:5.0f} s:", ", ".join(f"{name} {value:g}" for name, value in rounds[-1].items()))
        for status in (200, 503, 504):
            given = deployment.metric(rf'sluice_request_duration_seconds_count\S*"/heavy/echo",status="{status}"')
            expect(given == seen[f"/heavy/echo {status}"], f"the server gave {given} times {status}, but clients saw {seen}")
    for name, count in sorted(seen.items()):
        print(f"{count:9} {name}")
    deployment.stop()
    check_level(rounds)
    print("every request that was waited for was answered once")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    given = parser.parse_args()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        soak(Deployment(str(given.program.resolve()), folder, cleanup), 60 * given.minutes)


if __name__ == "__main__":
    main()
