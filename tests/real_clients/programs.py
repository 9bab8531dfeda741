"""Starts the programs under test, and a browser to try them with."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60


@contextmanager
def serving(program: str, *flags: str) -> Iterator[str]:
    """Gives the program's URL, and afterwards expects an orderly stop."""
    command = [str(Path(os.environ["SLUICE_PROGRAMS"], program)), "--set", "server.port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1]
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


@contextmanager
def chromium() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1000,700",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options=options, service=Service("/usr/bin/chromedriver")) as browser:
        browser.implicitly_wait(PATIENCE)
        yield browser
