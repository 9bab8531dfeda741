"""./dev installs packages under the names that apt offers. Here apt and the build tools are mocks."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# They work in the scratch checkout. Until it is updated, apt offers nothing, and afterwards all that is not `absent`.
MOCKS = {
    "apt-cache": """[ -e updated ] && ! grep -qxF "$2" absent && v=1.0; echo "  Candidate: ${v:-(none)}" """,
    "apt-get": """
        case $1 in
            update) echo update >>updated ;;
            install) [ ! -e refuses ] && shift && printf '%s\\n' "$@" >>installed ;;
        esac""",
    "dpkg-query": """grep -qxF "$3" installed && echo installed""",
    "sudo": 'exec "$@"',
    "cmake": "touch built",
    "ctest": "",
}
SERVERS = ["nginx", "haproxy", "h2o", "redis-server"]


class Packages(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(ROOT / "dev", self.folder)
        (self.folder / "installed").touch()
        (self.folder / "mocks").mkdir()
        for name, text in MOCKS.items():
            mock = self.folder / "mocks" / name
            mock.write_text(f"#!/bin/sh\n{text}\n")
            mock.chmod(0o755)

    def dev(self, command: str, absent: list[str], status: int = 0) -> str:
        (self.folder / "absent").write_text("\n".join(absent + SERVERS))
        environment = {"PATH": f"{self.folder / 'mocks'}:{os.environ['PATH']}"}
        done = subprocess.run([self.folder / "dev", *command.split()], env=environment, text=True, capture_output=True)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertEqual((self.folder / "built").exists(), status == 0)
        return done.stderr

    def installed(self, part: str) -> list[str]:
        return [name for name in (self.folder / "installed").read_text().split() if part in name]

    def test_the_first_name_that_is_offered_is_installed(self) -> None:
        self.dev("test", ["libboost-url-dev", "libboost-url1.83-dev", "libllhttp-dev", "chromium"])
        self.assertEqual(self.installed("boost"), ["libboost-json-dev", "libboost-url1.81-dev"])
        self.assertEqual(self.installed("llhttp"), ["node-llhttp"])
        self.assertIn("chromium-browser", self.installed("chromium"))

    def test_a_package_that_is_installed_under_any_name_stays(self) -> None:
        (self.folder / "installed").write_text("node-llhttp\n")
        self.dev("build", [])
        self.assertEqual(self.installed("llhttp"), ["node-llhttp"])

    def test_a_build_asks_for_nothing_that_only_tests_need(self) -> None:
        said = self.dev("build", ["chromium", "chromium-browser", "doctest-dev", "clang-tidy-22"])
        self.assertNotIn("does not offer", said)

    def test_what_is_not_offered_is_named_and_looked_for_once(self) -> None:
        for _ in range(2):
            said = self.dev("build", ["libcctz-dev"])
            self.assertIn("apt does not offer libcctz-dev", said)
            self.assertIn("docs/installing.md", said)
        self.assertEqual(self.installed("libcctz") + self.installed("libre2"), ["libre2-dev"])
        self.assertEqual((self.folder / "updated").read_text(), "update\n")

    def test_a_failed_installation_gives_the_command_to_run(self) -> None:
        (self.folder / "refuses").touch()
        self.assertIn("As root, run: apt-get install --no-install-recommends g++", self.dev("build", [], status=1))
