"""What a call and tracing cost, and goodput through three services."""

import re
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from cost import WRK
from overload import COSTLY, ONE_WORKER, ask, closed_loop_rate
from servers import Server, cost_ratio, own, running, tls_settings

JOBS_THAT_RAN = 'sluice_executor_jobs_total{[^}]*outcome="ran"'
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffers 16 32k; grpc_buffer_size 256k;
  proxy_ssl_protocols TLSv1.3; grpc_ssl_protocols TLSv1.3;
  upstream callee { server 127.0.0.1:CALLEE; keepalive 64; keepalive_requests 100000000; }
  server { listen 127.0.0.1:PORT; location /upstream/ { rewrite ^/upstream(.*) $1 break; PASS://callee; } }
}
"""


def metric(server: Server, series: str) -> float:
    """The sum of the series that match the pattern."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.url("/metrics")) as answer:
        return sum(float(each) for each in re.findall(rf"^{series}\S* (\S+)$", answer.read().decode(), re.MULTILINE))


def caller_of(callee: Server) -> str:
    return own("sluice-reference", "log.level=error", f"upstreams.reference.url={callee.url('')}")


def chain() -> None:
    """The last service has CPU 0 to itself, as when its capacity was measured."""
    deadline = ("-H", "x-envoy-expected-rq-timeout-ms: 200", "--timeout=2s")
    for name, flags in (("a deadline of 200 ms", deadline), ("hang-ups after 250 ms", ("--timeout=250ms",))):
        with ExitStack() as stack:
            last = stack.enter_context(running(own("sluice-reference", ONE_WORKER, "log.level=error")))
            middle = stack.enter_context(running(caller_of(last), cpu=1))
            first = stack.enter_context(running(caller_of(middle), cpu=1))
            capacity = closed_loop_rate(last.url(COSTLY), 3)
            time.sleep(0.1)
            ran_before = metric(last, JOBS_THAT_RAN)
            result = ask(first.url("/upstream/upstream" + COSTLY), 5 * capacity, *flags)
            time.sleep(0.05)
            at_work = "sluice_(?:upstream_in_flight|upstream_queue_length|executor_running|executor_queue_length)"
            left = sum(metric(each, at_work) for each in (first, middle, last))
            answered = metric(first, 'sluice_request_duration_seconds_count.*/upstream/.*status="200"')
            ran = metric(last, JOBS_THAT_RAN) - ran_before
        print(f"three services, the last at 5 × capacity, {name}: goodput {result['goodput'] / capacity:.0%};", end=" ")
        print(f"{left:.0f} at work 50 ms after the load; {1 - answered / ran:.1%} of the jobs that ran were wasted")


def call_cost() -> None:
    """nginx speaks HTTP/2 to an upstream only with `grpc_pass`, which forwards any request."""
    for name, directive, scheme, version in (
        ("HTTP/1.1", "proxy_pass http", "http", "1.1"),
        ("HTTP/1.1 with TLS", "proxy_pass https", "https", "1.1"),
        ("HTTP/2", "grpc_pass grpc", "http", "2"),
        ("HTTP/2 with TLS", "grpc_pass grpcs", "https", "2"),
    ):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            tls = tls_settings(folder) if scheme == "https" else []
            callee = stack.enter_context(running(own("sluice-reference", *tls), cpu=1))
            trust = [f"upstreams.reference.tls.ca_file={folder}/cert.pem"] if tls else []
            settings = (f"upstreams.reference.url={callee.url('', scheme)}", f"upstreams.reference.http_version='{version}'", *trust)
            (folder / "nginx.conf").write_text(NGINX.replace("CALLEE", str(callee.port)).replace("PASS", directive))
            nginx = f"""sh -c 'sed -i s/PORT/{{port}}/ {folder}/nginx.conf && exec nginx -e stderr -p {folder} -c nginx.conf'"""
            pair = [stack.enter_context(running(each)) for each in (own("sluice-reference", *settings), nginx)]
            costs = [
                cost_ratio(pair, [["wrk", "-t1", "-c32", "-d1s", each.url("/upstream" + path)] for each in pair])
                for path in ("/plaintext", "/bytes/200000")
            ]
        print(f"a call over {name} costs {costs[0]:.2f} × nginx's, and {costs[1]:.2f} × with an answer of 200 kB")


def tracing_cost() -> None:
    for name, path in (("plain", "/plaintext"), ("by way of a worker", "/heavy/cpu?us=0")):
        for ratio in (0.01, 1.0):
            with ExitStack() as stack:
                collector = stack.enter_context(running(own("sluice-reference")))
                tracing = (f"tracing.endpoint={collector.url('/inspect')}", f"tracing.sample_ratio={ratio}")
                pair = [stack.enter_context(running(own("sluice-reference", *each))) for each in (tracing, ())]
                cost = cost_ratio(pair, [[*WRK, each.url(path)] for each in pair])
                dropped = metric(pair[0], 'sluice_spans_total{outcome="dropped"') / metric(pair[0], "sluice_spans_total")
            print(f"{name}, {ratio:.0%} sampled: {cost:.2f} × the CPU time without tracing; {dropped:.0%} of spans dropped")


def upstream(_: list[str]) -> None:
    chain()
    call_cost()
    tracing_cost()
