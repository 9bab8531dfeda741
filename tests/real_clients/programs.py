"""Starts the programs under test, and a browser to try them with."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60
PHONE = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}


@contextmanager
def running(program: str, *flags: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Gives the program's URL and its process, and afterwards expects an orderly stop."""
    command = [str(Path(os.environ["SLUICE_PROGRAMS"], program)), "--set", "server.port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1], process
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


@contextmanager
def serving(program: str, *flags: str) -> Iterator[str]:
    with running(program, *flags) as (url, _):
        yield url


def same_port(url: str) -> tuple[str, str]:
    """The flags with which a program comes back where it was."""
    return "--set", "server.port=" + url.rsplit(":", 1)[1]


@contextmanager
def paused(process: subprocess.Popen[str]) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def wait_until(browser: webdriver.Chrome, condition: str) -> None:
    """`condition` is an expression in JavaScript."""
    WebDriverWait(browser, PATIENCE, poll_frequency=0.1).until(lambda _: evaluate(browser, f"return {condition}"), condition)


def wait_for_text(browser: webdriver.Chrome, selector: str, text: str) -> None:
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.checkVisibility() ? each.innerText : '')"
    WebDriverWait(browser, PATIENCE, poll_frequency=0.1).until(
        lambda _: any(text in each for each in evaluate(browser, script, selector)), f"no {text!r} in {selector}"
    )


def evaluate(browser: webdriver.Chrome, script: str, *arguments: object) -> Any:
    return browser.execute_script(script, *arguments)  # type: ignore[no-untyped-call]


def save_screenshots(browser: webdriver.Chrome, name: str) -> None:
    """On a desktop, and on a phone in dark mode, where the page must not scroll sideways."""
    browser.save_screenshot(f"{name}.png")
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    browser.save_screenshot(f"{name}-phone.png")
    assert evaluate(browser, "return document.documentElement.scrollWidth") <= 390
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE).stdout


def tls_flags(folder: str) -> list[str]:
    """Makes `cert.pem` for 127.0.0.1 in the folder, and gives the flags that serve with it."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
    files = ["-keyout", f"{folder}/key.pem", "-out", f"{folder}/cert.pem"]
    output_of(*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files)
    return ["--set", f"tls.certificate={folder}/cert.pem", "--set", f"tls.key={folder}/key.pem"]


def has_parts(*names: str) -> bool:
    return all(os.environ[f"SLUICE_WITH_{name}"] == "ON" for name in names)


@contextmanager
def chromium() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1000,700",
        "--ignore-certificate-errors",
    ):
        options.add_argument(flag)  # type: ignore[no-untyped-call]
    if os.geteuid() == 0:  # Chromium does not start as root otherwise.
        options.add_argument("--no-sandbox")  # type: ignore[no-untyped-call]
    with webdriver.Chrome(options=options, service=Service("/usr/bin/chromedriver")) as browser:
        browser.implicitly_wait(PATIENCE)
        yield browser
