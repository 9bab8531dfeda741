"""Connections to the server under test, and HTTP/1.1 on them."""

import asyncio
import random
import socket
import ssl
import struct
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path


class Fault(Exception):
    """The server has done what it must not."""


def expect(holds: bool, what: str) -> None:
    if not holds:
        raise Fault(what)


@dataclass
class Wire:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    async def read_head(self) -> tuple[int, dict[str, str]]:
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        return int(first.split()[1]), {name.lower(): value for name, _, value in (each.partition(": ") for each in lines)}

    async def read_answer(self) -> tuple[int, bytes]:
        status, fields = await self.read_head()
        if "content-length" in fields:
            return status, await self.reader.readexactly(int(fields["content-length"]))
        pieces = []
        while size := int(await self.reader.readline(), 16):
            pieces.append((await self.reader.readexactly(size + 2))[:-2])
        await self.reader.readline()
        return status, b"".join(pieces)

    async def expect_end(self) -> None:
        expect(await self.reader.read() == b"", "more came after the last answer")

    def reset(self) -> None:
        if not self.writer.is_closing():
            self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.writer.transport.abort()


def request(target: str, body: bytes | None = None, *fields: str) -> bytes:
    lines = [f"{'GET' if body is None else 'POST'} {target} HTTP/1.1", "Host: localhost", *fields]
    if body is not None:
        lines.append(f"Content-Length: {len(body)}")
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


@dataclass
class Visit:
    """What all the clients share: where the server is, and the count of what they have seen."""

    port: int
    tls_port: int
    unix_socket: Path
    certificate: Path
    chance: random.Random = field(default_factory=lambda: random.Random(1))
    seen: Counter[str] = field(default_factory=Counter)

    @asynccontextmanager
    async def connect(self, protocol: str = "http/1.1") -> AsyncIterator[Wire]:
        """By TCP, TLS or the Unix socket. It ends with a reset."""
        way = self.chance.choice(["tcp", "tls", "unix"])
        if way == "unix":
            wire = Wire(*await asyncio.open_unix_connection(self.unix_socket))
        elif way == "tcp":
            wire = Wire(*await asyncio.open_connection("127.0.0.1", self.port))
        else:
            trust = ssl.create_default_context(cafile=self.certificate)
            trust.set_alpn_protocols([protocol])
            wire = Wire(*await asyncio.open_connection("127.0.0.1", self.tls_port, ssl=trust))
        self.seen[f"connections by {way}"] += 1
        try:
            yield wire
        finally:
            wire.reset()

    def count_heavy_echo(self, sent: bytes, answer: bytes) -> None:
        """Only clients that wait for their answers use that route, so the server's own count must agree."""
        refusals = [status for status in (503, 504) if f'"status":{status}'.encode() in answer[:60]]
        expect(answer == sent or bool(refusals), f"/heavy/echo gave {answer[:200]!r}")
        self.seen[f"/heavy/echo {refusals[0] if refusals else 200}"] += 1
