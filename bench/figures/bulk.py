"""A light route's latency while other clients give its I/O thread bulk work."""

import os
import random
import socket
import ssl
import statistics
import struct
import subprocess
import tempfile
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from servers import BENCH, Server, own, results_of, running, start_load, successes

SECONDS = 3
TLS_HANDSHAKE_RECORD = b"\x16"
DIGITS = "".join(random.Random(1).choices("0123456789", k=1_000_000)).encode()

# Gets ready, and gives the function that makes the load for about SECONDS. That one says what it has done.
Load = Callable[[Server, ExitStack], Callable[[], str]]


def connect(port: int, stack: ExitStack) -> socket.socket:
    return stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))


def read_some(wire: socket.socket) -> bytes:
    piece = wire.recv(65536)
    assert piece, "the server has closed a connection"
    return piece


def read_until(wire: socket.socket, ending: bytes) -> None:
    received = b""
    while not received.endswith(ending):
        received += read_some(wire)


def by_wrk(path: str, connections: int, *flags: str) -> Load:
    def prepare(server: Server, _: ExitStack) -> Callable[[], str]:
        command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "--timeout=30s", *flags, server.url(path)]
        return lambda: f"{successes(start_load(*command))} requests"

    return prepare


def handshakes(port: int) -> Load:
    """A client cannot make hellos as fast as the server answers them, so all send the same one, and none goes on."""

    def prepare(_: Server, stack: ExitStack) -> Callable[[], str]:
        context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
        context.set_ecdh_curve("X25519")  # As browsers do.
        with suppress(ssl.SSLWantReadError):
            context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="bench").do_handshake()
        hello, wires = outgoing.read(), [connect(port, stack) for _count in range(2000)]

        def storm() -> str:
            began = time.monotonic()
            for each in wires:
                each.sendall(hello)
            assert all(read_some(each).startswith(TLS_HANDSHAKE_RECORD) for each in wires), "a hello was refused"
            return f"all answered in {time.monotonic() - began:.1f} s"

        return storm

    return prepare


def subscribers(server: Server, stack: ExitStack) -> Callable[[], str]:
    readers = [connect(server.port, stack) for _ in range(10_000)]
    for each in readers:
        each.sendall(b"GET /news HTTP/1.1\r\nHost: bench\r\n\r\n")
        read_until(each, b"\r\n\r\n")
    publisher = connect(server.port, stack)

    def publish() -> str:
        events, end = 0, time.monotonic() + SECONDS
        while time.monotonic() < end:
            publisher.sendall(b"POST /news HTTP/1.1\r\nHost: bench\r\n\r\n")
            for each in readers:
                read_until(each, b"news\n\n\r\n")
            events += 1
        return f"{events} events"

    return publish


def deflated_messages(server: Server, stack: ExitStack) -> Callable[[], str]:
    deflater = zlib.compressobj(wbits=-15)
    payload = (deflater.compress(DIGITS) + deflater.flush(zlib.Z_SYNC_FLUSH))[:-4]
    frame = struct.pack("!BBQI", 0xC1, 0xFF, len(payload), 0) + payload
    fields = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    fields += "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Extensions: permessage-deflate\r\n"
    wires = [connect(server.port, stack) for _ in range(4)]
    for each in wires:
        each.sendall(f"GET /deflated HTTP/1.1\r\nHost: bench\r\n{fields}\r\n".encode())
        read_until(each, b"\r\n\r\n")
    echoed = []

    def talk(wire: socket.socket, end: float) -> None:
        inflater, reader = zlib.decompressobj(wbits=-15), wire.makefile("rb")
        while time.monotonic() < end:
            wire.sendall(frame)
            first, parts = 0, []
            while not first & 0x80:
                first, length = reader.read(2)
                parts.append(reader.read(length if length < 126 else int.from_bytes(reader.read(2 if length == 126 else 8))))
            echoed.append(inflater.decompress(b"".join(parts) + b"\0\0\xff\xff") == DIGITS)

    def talk_on_all() -> str:
        threads = [threading.Thread(target=talk, args=(each, time.monotonic() + SECONDS)) for each in wires]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert echoed and all(echoed), "a message has changed"
        return f"{len(echoed)} messages"

    return talk_on_all


def measure(name: str, command: str, load: Load) -> None:
    latencies = []
    for _ in range(3):
        with running(command) as server, ExitStack() as stack:
            make_load = load(server, stack)
            flags = ["--rate=400", f"--duration={SECONDS - 1}s", "--warmup=100ms", "--json"]
            light = start_load(BENCH, "run", server.url("/plaintext"), *flags)
            done: list[str] = []

            def load_gently() -> None:
                os.sched_setaffinity(0, {1})
                # Only this thread and what it starts, so that the light requests are sent on time.
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
                time.sleep(0.15)
                done.append(make_load())

            thread = threading.Thread(target=load_gently)
            thread.start()
            latencies.append(results_of(light)["latency_ms"]["p99"])
            thread.join()
    print(f"{name}: light p99 {statistics.median(latencies):.1f} ms ({done[0]})")


def bulk(_: list[str]) -> None:
    def figures_server(*settings: str) -> str:
        return own("sluice-figures", "purpose=bulk", "log.level=error", *settings)

    gzip = ("-H", "Accept-Encoding: gzip")
    measure("a heavy route's 1 MB with gzip", own("sluice-reference"), by_wrk("/heavy/compressed/1000000", 32, *gzip))
    measure("a light route's 100 kB with gzip", own("sluice-reference"), by_wrk("/compressed/100000", 32, *gzip))
    with tempfile.TemporaryDirectory() as folder:
        for name, key in (("RSA", "rsa:2048"), ("ECDSA", "ec -pkeyopt ec_paramgen_curve:P-256")):
            certify = f"openssl req -x509 -newkey {key} -noenc -subj /CN=bench -keyout key.pem -out cert.pem"
            subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
            with socket.create_server(("127.0.0.1", 0)) as placeholder:
                port = placeholder.getsockname()[1]
            tls = [f"port={port}", f"tls.certificate={folder}/cert.pem", f"tls.key={folder}/key.pem"]
            measure(f"2,000 {name} handshakes", figures_server(*(f"listeners.tls.{each}" for each in tls)), handshakes(port))
        measure("an event to 10,000 subscribers", figures_server(), subscribers)
        measure("four WebSockets with deflated 1 MB messages", figures_server(), deflated_messages)
        measure("/metrics with 2,000 histograms", figures_server("series=2000"), by_wrk("/metrics", 1))

        Path(folder, "file").write_bytes(DIGITS * 5)
        Path(folder, "upload.lua").write_text('wrk.method = "POST"\nwrk.body = string.rep("x", 5000000)\n')
        slow_disk = figures_server("disk_ms=10", f"file={folder}/file")
        measure("uploads to a slow disk", slow_disk, by_wrk("/upload", 4, "-s", f"{folder}/upload.lua"))
        measure("files from a slow disk", slow_disk, by_wrk("/file", 4))
