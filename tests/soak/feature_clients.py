"""Clients of cached routes, calls, background jobs and the dashboard. Each function is one client's whole stay."""

import asyncio
import json

from wire import Visit, Wire, expect, request

DASHBOARD_TOKEN = "soak"


async def ask(wire: Wire, sent: bytes) -> tuple[int, bytes]:
    await wire.send(sent)
    return await wire.read_answer()


async def cache_user(visit: Visit) -> None:
    """Shares runs with others, of whom some leave."""
    target = f"/cached/sleep?ms=10&key={visit.chance.randrange(4)}&bytes=20000"

    async def one(waits: bool) -> None:
        async with visit.connect() as wire:
            await wire.send(request(target))
            if waits:
                status, answer = await wire.read_answer()
                expect(status in (503, 504) or len(json.loads(answer)["padding"]) == 20000, f"a cached route gave {status}")
                visit.seen[f"cached {status}"] += 1

    await asyncio.gather(*(one(visit.chance.random() < 0.7) for _ in range(6)))
    await asyncio.sleep(0.2)


async def caller(visit: Visit) -> None:
    """Has the server call itself, and leaves in the middle of its last call."""
    async with visit.connect() as wire:
        status, answer = await ask(wire, request("/upstream/bytes/200000"))
        expect(status == 503 or answer == b"x" * 200_000, f"a call gave {status}")
        visit.seen[f"call {status}"] += 1
        await wire.send(request("/upstream/stream/10000"))
        await asyncio.sleep(visit.chance.uniform(0, 0.02))
    await asyncio.sleep(0.2)


async def submitter(visit: Visit) -> None:
    """A job that is accepted must give its result, whatever happens to the executor meanwhile."""
    body = visit.chance.randbytes(visit.chance.choice([10, 100_000]))
    async with visit.connect() as wire:
        status, answer = await ask(wire, request("/background/echo?ms=10", body))
        expect(status in (202, 503), f"a submission gave {status}")
        visit.seen[f"submission {status}"] += 1
        if status == 202:
            result = await ask(wire, request(f"/jobs/{json.loads(answer)['id']}/result", None, "Prefer: wait=50"))
            expect(result == (200, body), f"a job gave {result[0]}: {result[1][:200]!r}")
    await asyncio.sleep(0.2)


async def operator(visit: Visit) -> None:
    async with visit.connect() as wire:
        status, answer = await ask(wire, request("/_sluice/state", None, f"Authorization: Bearer {DASHBOARD_TOKEN}"))
        expect(status == 200, f"the dashboard gave {status}")
        visit.seen.update(f"findings of the kind {each['kind']}" for each in json.loads(answer)["findings"])
    await asyncio.sleep(1)
