"""Each feature through each interface, beside nginx or beside sluice moving as many bytes untouched. Worst first."""

import json
import random
import shlex
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from servers import PROGRAMS, Server, cost_ratio, own, running, tls_settings

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
  access_log off; sendfile on; tcp_nopush on; open_file_cache max=100; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  proxy_cache_path cache keys_zone=answers:1m; proxy_cache_valid 1h;
  server { listen unix:behind; root .; }
  server {
    listen 127.0.0.1:PORT FLAGS; root .;
    ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;
    location = /plaintext { return 200 "Hello, World!"; }
    location /heavy/compressed/ { gzip on; gzip_types *; gzip_comp_level 4; }
    location /cached/compressed/ { proxy_pass http://unix:behind:/static/; proxy_cache answers; }
  }
}
"""
MULTIPART = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n%b\r\n--cut--\r\n'
# Each with a field that gives it work.
MIDDLEWARE = {
    "access_log": "User-Agent: h2load",
    "json_access_log": "User-Agent: h2load",
    "basic_auth": "Authorization: Basic YTpi",
    "bearer_auth": "Authorization: Bearer b",
    "cors": "Origin: https://app.example",
    "load_metrics": "Accept: */*",
    "rate_limit": "Accept: */*",
    "request_id": "Accept: */*",
    "server_timing": "Accept: */*",
    "traceparent": f"traceparent: 00-{'5a' * 16}-{'c3' * 8}-00",
    "trusted_proxies": "X-Forwarded-For: 203.0.113.7",
}


@dataclass(frozen=True)
class Interface:
    name: str
    transport: str = "io_uring"
    has_tls: bool = False
    is_http2: bool = False


@dataclass(frozen=True)
class Feature:
    name: str
    path: str
    field: str = "Accept: */*"
    body: bytes = b""
    in_nginx: bool = False
    is_middleware: bool = False
    is_websocket: bool = False


INTERFACES = [
    Interface("HTTP/1"),
    Interface("HTTP/1 on epoll", "epoll"),
    Interface("HTTP/1 with TLS", has_tls=True),
    Interface("HTTP/2 with TLS", has_tls=True, is_http2=True),
]


def features() -> list[Feature]:
    chance = random.Random(1)
    as_json = "Content-Type: application/json"

    def document(items: int) -> bytes:
        return json.dumps([{"id": chance.randrange(10**9), "name": f"größe {n}", "score": chance.random()} for n in range(items)]).encode()

    def fields(count: int) -> bytes:
        return "&".join(f"field{n}=some+words%2C+{chance.randrange(10**6)}" for n in range(count)).encode()

    return [
        Feature("plain", "/plaintext", in_nginx=True),
        Feature("file, 3 kB", "/static/3000", in_nginx=True),
        Feature("file, 90 kB", "/static/90000", in_nginx=True),
        Feature("file, 1.5 MB", "/static/1500000", in_nginx=True),
        Feature("range, 20 kB", "/static/1500000", "Range: bytes=500000-519999", in_nginx=True),
        Feature("gzip, 70 kB", "/heavy/compressed/70000", "Accept-Encoding: gzip", in_nginx=True),
        Feature("zstd, 70 kB", "/heavy/compressed/70000", "Accept-Encoding: zstd, gzip;q=0.5", in_nginx=True),
        Feature("Brotli, 70 kB", "/heavy/compressed/70000", "Accept-Encoding: br, gzip;q=0.5", in_nginx=True),
        Feature("cache hit, 3 kB", "/cached/compressed/3000", "Accept-Encoding: identity", in_nginx=True),
        Feature("cache hit, 90 kB", "/cached/compressed/90000", "Accept-Encoding: identity", in_nginx=True),
        Feature("cache hit, 1 MB", "/cached/compressed/1000000", "Accept-Encoding: identity", in_nginx=True),
        *(Feature(name, f"/{name}", field, is_middleware=True) for name, field in MIDDLEWARE.items()),
        Feature("four middleware", "/layered/users/42", "Authorization: Bearer reference-token"),
        Feature("heavy route", "/heavy/cpu?us=0"),
        Feature("heavy echo, 300 kB", "/heavy/echo", body=chance.randbytes(300_000)),
        Feature("JSON, 3 objects", "/json/echo", as_json, document(3)),
        Feature("JSON, 500 objects", "/json/echo", as_json, document(500)),
        Feature("form, 8 fields", "/form", "Content-Type: application/x-www-form-urlencoded", fields(8)),
        Feature("form, 400 fields", "/form", "Content-Type: application/x-www-form-urlencoded", fields(400)),
        Feature("multipart, 400 kB", "/form", "Content-Type: multipart/form-data; boundary=cut", MULTIPART % chance.randbytes(400_000)),
        Feature("upload with SHA-256, 900 kB", "/upload", body=chance.randbytes(900_000)),
        Feature("stream, 200 pieces", "/stream/200"),
        Feature("heavy stream, 200 pieces", "/heavy/stream/200"),
        Feature("200 events", "/events?count=200&data=changed"),
        Feature("metrics", "/metrics"),
        Feature("WebSocket echo, 300 bytes", "/echo", body=bytes(300), is_websocket=True),
        Feature("WebSocket echo, 50 kB", "/echo", body=bytes(50_000), is_websocket=True),
        Feature("background job", "/background/echo", body=bytes(200)),
    ]


def prepare(folder: Path) -> None:
    """Writes what both servers serve."""
    for each in ("static", "heavy/compressed"):
        (folder / each).mkdir(parents=True)
    for size in (3_000, 90_000, 1_000_000, 1_500_000):
        (folder / f"static/{size}").write_bytes(random.Random(size).randbytes(size))
    with running(reference(folder, INTERFACES[0])) as server:
        (folder / "heavy/compressed/70000").write_bytes(urllib.request.urlopen(server.url("/heavy/compressed/70000")).read())


def settings(folder: Path, interface: Interface) -> list[str]:
    tls = tls_settings(folder)  # nginx wants the files either way.
    return [f"server.transport={interface.transport}", *(tls if interface.has_tls else [])]


def reference(folder: Path, interface: Interface) -> str:
    return own("sluice-reference", f"reference.static_root={folder}/static", *settings(folder, interface))


def subject(folder: Path, interface: Interface, feature: Feature) -> str:
    return own("sluice-figures", "purpose=middleware", *settings(folder, interface)) if feature.is_middleware else reference(folder, interface)


def nginx(folder: Path, interface: Interface) -> str:
    flags = " ".join(["ssl"] * interface.has_tls + ["http2"] * interface.is_http2)
    (folder / "template").write_text(NGINX.replace("FLAGS", flags))
    return shlex.join(["sh", "-c", f"cd {folder} && sed s/PORT/{{port}}/ template > conf && rm -f behind && exec nginx -e stderr -p . -c conf"])


def floor_path(folder: Path, feature: Feature) -> str:
    if feature.in_nginx or feature.body:
        return feature.path if feature.in_nginx else "/echo"
    with running(subject(folder, INTERFACES[0], feature)) as server:
        name, value = feature.field.split(": ")
        return f"/bytes/{len(urllib.request.urlopen(urllib.request.Request(server.url(feature.path), headers={name: value})).read())}"


def measure(folder: Path, interface: Interface, feature: Feature) -> float:
    def h2load(server: Server, path: str) -> list[str]:
        # Each round ends in hang-ups. Many of those on a slow route are an overload, and would get 503s.
        streams = "-m2" if feature.path.startswith("/heavy/compressed/") else "-m8"
        shape = ["-c4", streams] if interface.is_http2 else ["--h1", "-c64" if feature.is_websocket else "-c16"]
        body = ["-d", str(folder / "body")] if feature.body else []
        time = "-D1" if feature.is_websocket else "-D300ms"
        # Without -T, a client whose handshake ends after the round would never stop.
        return ["h2load", time, "-T5", *shape, "-H", feature.field, *body, server.url(path, "https" if interface.has_tls else "http")]

    (folder / "body").write_bytes(feature.body)
    path = floor_path(folder, feature)
    with running(subject(folder, interface, feature)) as ours, running((nginx if feature.in_nginx else reference)(folder, interface)) as other:
        echoes = [str(PROGRAMS / "sluice-echo-client"), str(ours.port), "websocket", str(len(feature.body))]
        return cost_ratio([ours, other], [echoes if feature.is_websocket else h2load(ours, feature.path), h2load(other, path)])


def breadth(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name))
        rows = [
            (measure(folder, interface, feature), feature.name, interface.name, "nginx" if feature.in_nginx else "the same bytes")
            for feature in features()
            for interface in INTERFACES
            if not (feature.is_websocket and interface.has_tls)  # Its client has no TLS.
        ]
    for row in sorted(rows, reverse=True):
        print("{0:6.2f} × {3:15} {1:30} {2}".format(*row))
