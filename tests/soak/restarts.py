"""A second front that is replaced again and again under load. The first runs on, so that a leak adds up in it."""

import asyncio
import subprocess
import time

from deployment import Deployment, next_line
from wire import Wire, expect, request

SECONDS_BETWEEN_RESTARTS = 5


class Relay:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.port = 0
        self.process = self.start()

    def start(self) -> subprocess.Popen[str]:
        settings = [f"server.port={self.port}", "server.reuse_port=true", "server.drain_delay_ms=500", "server.io_threads=1"]
        process = self.deployment.start(self.deployment.program, *(f"--set={each}" for each in settings))
        self.port = int(next_line(process).split(":")[-1])
        return process

    def restart(self) -> None:
        old, self.process = self.process, self.start()
        end_in_order(old)
        self.deployment.visit.seen["restarts"] += 1

    def stop(self) -> None:
        end_in_order(self.process)

    async def keep_asking(self, end: float, requests_each_time: int) -> None:
        """Never repeats a request, so every one must be answered."""
        while time.monotonic() < end:
            last_sign_of_life = time.monotonic()
            wire = Wire(*await asyncio.open_connection("127.0.0.1", self.port))
            for _ in range(requests_each_time):
                await wire.send(request("/heavy/sleep?ms=20"))
                pause, last_sign_of_life = time.monotonic() - last_sign_of_life, time.monotonic()
                try:
                    status, fields = await wire.read_head()
                except asyncio.IncompleteReadError as loss:
                    # A pause beyond drain_delay_ms means that this machine was too busy for the test.
                    raise AssertionError(f"a request was lost in a restart, after a pause of {pause:.2f} s") from loss
                await wire.reader.readexactly(int(fields["content-length"]))
                expect(status == 200, f"a request got {status} during restarts")
                self.deployment.visit.seen["requests during restarts"] += 1
                if fields.get("connection") == "close":
                    break
            wire.writer.close()

    async def restart_under_load(self, end: float) -> None:
        async def keep_restarting() -> None:
            while time.monotonic() + SECONDS_BETWEEN_RESTARTS < end:
                await asyncio.sleep(SECONDS_BETWEEN_RESTARTS)
                await asyncio.to_thread(self.restart)

        await asyncio.gather(keep_restarting(), *(self.keep_asking(end, count) for count in (1, 1, 50, 50)))


def end_in_order(process: subprocess.Popen[str]) -> None:
    process.terminate()
    process.communicate(timeout=30)
    expect(process.returncode == 0, "a replaced front did not stop in order")
