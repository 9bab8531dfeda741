"""Clients of HTTP/2 and WebSocket. Each function that takes a visit is one client's whole stay."""

import asyncio

from wire import Visit, Wire, expect, request

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM, END_HEADERS = 1, 4
WIDE_WINDOW = (1 << 30).to_bytes(4, "big")


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0) + frame(WINDOW_UPDATE, 0, 0, WIDE_WINDOW)


def http2_request(stream: int, target: str, body: bytes | None = None) -> bytes:
    fields = {":method": "GET" if body is None else "POST", ":scheme": "http", ":authority": "localhost", ":path": target}
    block = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in fields.items()).encode()
    if body is None:
        return frame(HEADERS, END_HEADERS | END_STREAM, stream, block)
    return frame(HEADERS, END_HEADERS, stream, block) + frame(DATA, END_STREAM, stream, body)


async def read_frame(wire: Wire) -> tuple[int, int, int, bytes]:
    head = await wire.reader.readexactly(9)
    payload = await wire.reader.readexactly(int.from_bytes(head[:3], "big"))
    return head[3], head[4], int.from_bytes(head[5:], "big"), payload


async def multiplexer(visit: Visit) -> None:
    """Streams that must each end once, among others that it resets or never reads."""
    bodies = {stream: visit.chance.randbytes(2000) for stream in range(1, 40, 2)}
    answers = dict.fromkeys(bodies, b"")
    async with visit.connect("h2") as wire:
        await wire.send(PREFACE + b"".join(http2_request(stream, "/heavy/echo", body) for stream, body in bodies.items()))
        await wire.send(http2_request(41, "/stream/1000") + http2_request(43, "/heavy/cancellable?ms=100"))
        await wire.send(http2_request(45, "/static/file") + frame(RST_STREAM, 0, 43, bytes(4)))
        ponged = False
        while not ponged:
            kind, flags, stream, payload = await read_frame(wire)
            expect(kind != GOAWAY and (stream not in bodies or kind != RST_STREAM), "a stream was cut off")
            ponged = kind == PING
            if stream in bodies and kind in (HEADERS, DATA):
                expect(stream in answers, "a stream was answered twice")
                answers[stream] += payload if kind == DATA else b""
                if flags & END_STREAM:
                    visit.count_heavy_echo(bodies[stream], answers.pop(stream))
                    await wire.send(b"" if answers else frame(PING, 0, 0, bytes(8)))


def websocket_frame(opcode: int, payload: bytes) -> bytes:
    """With a mask of zeros."""
    size = bytes([0x80 | len(payload)]) if len(payload) < 126 else b"\xfe" + len(payload).to_bytes(2, "big")
    return bytes([0x80 | opcode]) + size + bytes(4) + payload


async def talker(visit: Visit) -> None:
    """Sends more than it reads for a while, and then closes in order or just goes."""
    messages = [visit.chance.randbytes(20_000) for _ in range(30)]
    upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}=="]
    async with visit.connect() as wire:
        await wire.send(request("/ws/echo", None, *upgrade))
        expect((await wire.read_head())[0] == 101, "a WebSocket was refused")
        wire.writer.write(b"".join(websocket_frame(2, each) for each in messages))
        await asyncio.sleep(visit.chance.uniform(0, 0.3))
        if visit.chance.random() < 0.3:
            return
        for each in messages:
            expect((await wire.reader.readexactly(4 + len(each)))[4:] == each, "a message was lost or repeated")
        await wire.send(websocket_frame(8, (1000).to_bytes(2, "big")))
        expect(await wire.reader.read() == b"\x88\x02\x03\xe8", "a WebSocket did not close in order")
