"""How a server's CPU time and peak memory grow when its input is ten times as large."""

import json
import socket
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from http.client import HTTPResponse

from servers import ROUNDS, Server, own, running

ROOMY = (
    "log.level=error",
    "limits.header_count=100000",
    "limits.header_bytes=10000000",
    "limits.form_parts=1000000",
    "limits.body_bytes=100000000",
    "limits.body_memory_bytes=100000000",
    "executors.default.max_queue=100000",
    "executors.default.threads=1",
)


def request(target: str, body: str = "", fields: str = "") -> bytes:
    head = f"{'POST' if body else 'GET'} {target} HTTP/1.1\r\nHost: h\r\n{fields}Content-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def ask_all(server: Server, requests: list[bytes]) -> None:
    """Each on a connection of its own, and all sent before any answer is read."""
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in requests]
        for connection, sent in zip(connections, requests):
            connection.sendall(sent)
        for connection in connections:
            with HTTPResponse(connection) as answer:
                answer.begin()
                text = answer.read()
                if answer.status != 200:
                    raise RuntimeError(f"{answer.status}: {text!r}")


def form(parts: int) -> list[bytes]:
    body = "".join(f'--b\r\nContent-Disposition: form-data; name="n{index}"\r\n\r\nvalue\r\n' for index in range(parts))
    return [request("/form", body + "--b--", "Content-Type: multipart/form-data; boundary=b\r\n")]


@dataclass(frozen=True)
class Input:
    name: str
    usual: int
    requests: Callable[[int], list[bytes]]


INPUTS = [
    Input("connections", 1000, lambda count: [request("/plaintext")] * count),
    Input("header fields", 2000, lambda count: [request("/inspect/", fields="".join(f"X-{n}: v\r\n" for n in range(count)))]),
    Input("form parts", 10_000, form),
    Input("JSON members", 50_000, lambda count: [request("/json/echo", json.dumps({f"k{n}": [n, "v"] for n in range(count)}))]),
    Input("queued jobs", 1000, lambda count: [request("/heavy/sleep?ms=1000")] + [request("/heavy/cpu")] * count),
]


def cost_of(requests: list[bytes]) -> tuple[int, int]:
    with running(own("sluice-reference", *ROOMY)) as server:
        ask_all(server, [request("/plaintext"), request("/heavy/cpu")])
        cpu, memory = server.cpu_ns(), server.resident_bytes()
        ask_all(server, requests)
        time.sleep(0.2)  # For the connections to close.
        return server.cpu_ns() - cpu, server.resident_bytes("VmHWM") - memory


def cost_of_routes(count: int) -> tuple[int, int]:
    """Of starting with them."""
    with running(own("sluice-figures", f"routes={count}")) as many, running(own("sluice-figures")) as few:
        return many.cpu_ns() - few.cpu_ns(), many.resident_bytes("VmHWM") - few.resident_bytes("VmHWM")


def report(name: str, usual: int, measure: Callable[[int], tuple[int, int]]) -> None:
    (cpu, memory), (more_cpu, more_memory) = (
        [statistics.median(each) for each in zip(*(measure(count) for _ in range(ROUNDS)))] for count in (usual, 10 * usual)
    )
    print(f"{usual} to {10 * usual} {name}: CPU {cpu / 1e6:.1f} ms × {more_cpu / cpu:.1f},", end=" ")
    print(f"memory {memory / 2**20:.2f} MiB × {more_memory / memory:.1f}")


def growth(_: list[str]) -> None:
    report("routes", 10_000, cost_of_routes)
    for each in INPUTS:
        report(each.name, each.usual, lambda count: cost_of(each.requests(count)))
