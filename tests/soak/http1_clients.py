"""Each function is one client's whole stay."""

import asyncio
import gzip
import hashlib
import socket
from contextlib import ExitStack

from wire import Visit, Wire, expect, request

FILE_BYTES = 3_000_000
LAST = "Connection: close"


async def pipeline(visit: Visit) -> None:
    """Light and heavy requests, whose answers must come once each, in order."""
    routes = visit.chance.choices(["/echo", "/heavy/echo"], k=12)
    bodies = [visit.chance.randbytes(visit.chance.choice([16, 16, 5000, 150_000])) for _ in routes]
    async with visit.connect() as wire:
        wire.writer.write(b"".join(map(request, routes, bodies)) + request("/plaintext", None, LAST))
        for route, body in zip(routes, bodies):
            _, answer = await wire.read_answer()
            if route == "/echo":
                expect(answer == body, "/echo gave another body")
            else:
                visit.count_heavy_echo(body, answer)
        expect(await wire.read_answer() == (200, b"Hello, World!"), "the last answer is wrong")
        await wire.expect_end()


async def content(visit: Visit) -> None:
    data = visit.chance.randbytes(600_000)
    digest = hashlib.sha256(data).hexdigest().encode()
    form = b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n' + data + b"\r\n--b--\r\n"
    async with visit.connect() as wire:

        async def ask(sent: bytes) -> bytes:
            await wire.send(sent)
            return (await wire.read_answer())[1]

        expect(digest in await ask(request("/upload", data)), "an upload has changed")
        expect(digest in await ask(request("/form", form, "Content-Type: multipart/form-data; boundary=b")), "a form has changed")
        expect(await ask(request("/json/echo", b'{"a": [1, "b"]}')) == b'{"a":[1,"b"]}', "JSON has changed")
        expect(gzip.decompress(await ask(request("/compressed/99999", None, "Accept-Encoding: gzip"))) == b"x" * 99999, "bad gzip")
        expect((await ask(request("/events?count=50&data=d", None, LAST))).count(b"data: d") == 50, "events are missing")
        await wire.expect_end()


async def overload(visit: Visit) -> None:
    """More work at once than the queue holds."""

    async def one() -> None:
        async with visit.connect() as wire:
            await wire.send(request(visit.chance.choice(["/heavy/sleep?ms=20", "/heavy/urgent?us=2000"]), None, LAST))
            status, _ = await wire.read_answer()
            expect(status in (200, 503, 504), f"overload gave {status}")
            visit.seen[f"overload {status}"] += 1
            await wire.expect_end()

    await asyncio.gather(*(one() for _ in range(100)))
    await asyncio.sleep(1)


async def slow_reader(visit: Visit) -> None:
    target, size = visit.chance.choice([("/static/file", FILE_BYTES), ("/stream/6000", 6000 * 1024), ("/bytes/8000000", 8_000_000)])
    async with visit.connect() as wire:
        await wire.send(request(target, None, LAST))
        await asyncio.sleep(visit.chance.uniform(0.2, 1.5))
        expect(len((await wire.read_answer())[1]) == size, f"{target} was cut short")
        await wire.expect_end()


async def strangers(visit: Visit) -> None:
    """Heavy requests from ever new loopback addresses, each of which is another client to the executor."""

    async def one() -> None:
        source = f"127.{visit.chance.randint(1, 250)}.{visit.chance.randrange(256)}.{visit.chance.randint(1, 254)}"
        wire = Wire(*await asyncio.open_connection("127.0.0.1", visit.port, local_addr=(source, 0)))
        await wire.send(request("/heavy/cpu?us=10", None, LAST))
        expect((await wire.read_answer())[0] in (200, 503, 504), "a new client got a wrong status")
        wire.reset()
        visit.seen["new clients"] += 1

    await asyncio.gather(*(one() for _ in range(20)))
    await asyncio.sleep(0.1)


def ask_without_reading(visit: Visit, sockets: ExitStack) -> socket.socket:
    wire = sockets.enter_context(socket.create_connection(("127.0.0.1", visit.port), timeout=30))
    wire.sendall(request("/bytes/10000000"))
    return wire


async def stalled_reader(visit: Visit) -> None:
    """Reads nothing, and must be shown out."""
    with ExitStack() as sockets:
        wire = ask_without_reading(visit, sockets)
        while wire.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0:
            await asyncio.sleep(0.5)


async def hoard(visit: Visit) -> None:
    """More stalled readers than there is memory for. Other clients' large answers would be refused meanwhile."""
    with ExitStack() as sockets:
        statuses = {ask_without_reading(visit, sockets).recv(12) for _ in range(40)}
        expect(statuses == {b"HTTP/1.1 200", b"HTTP/1.1 503"}, f"400 MB of unread answers gave {statuses}")
        async with visit.connect() as wire:
            await wire.send(request("/plaintext"))
            expect((await wire.read_answer())[0] == 200, "a small answer was refused")


async def leaver(visit: Visit) -> None:
    """Goes at any point of a request or of its answer."""
    body = bytes(400_000)
    targets = ["/heavy/cancellable?ms=100", "/async/sleep?ms=3000", "/static/file", "/stream/100000", "/events?count=9999999"]
    sent = visit.chance.choice([request("/upload", body), request("/echo", body), *map(request, targets)])
    async with visit.connect() as wire:
        await wire.send(sent[: visit.chance.choice([len(sent), len(sent), visit.chance.randrange(len(sent))])])
        await asyncio.sleep(visit.chance.uniform(0, 0.2))


async def staller(visit: Visit) -> None:
    """Stops in the middle, and must be shown out."""
    sent = request("/echo", bytes(200))
    async with visit.connect() as wire:
        await wire.send(sent[: visit.chance.randrange(1, len(sent))])
        expect((await wire.read_answer())[0] == 408, "a stalled request did not get 408")
        await wire.expect_end()
