"""Libraries and folders depend on each other in one direction only."""

import re
import unittest
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each may include only those before it.
LIBRARIES = ["async", "threadpool", "base", "executor", "server"]
SERVER_FOLDERS = [
    "basics", "http", "routing", "transport", "tls", "dispatch", "http1", "http2", "websocket", "remote",
    "typed", "content", "middleware", "upstream", "tracing", "dashboard", "background", "openapi", "settings",
    "runtime",
]  # fmt: skip


def includes(folder: Path, pattern: str) -> Iterator[tuple[Path, str]]:
    """Each source file below `folder`, with each header that it includes and that matches."""
    for source in sorted(folder.rglob("*.[ch]pp")):
        for header in re.findall(f"^#include {pattern}", source.read_text(), re.MULTILINE):
            yield source.relative_to(ROOT), header


def library_of(header: str) -> str:
    (found,) = (name for name in LIBRARIES if (ROOT / name / "include" / header).exists())
    return found


class Layers(unittest.TestCase):
    def test_a_library_includes_only_those_below_it(self) -> None:
        for index, library in enumerate(LIBRARIES):
            for source, header in includes(ROOT / library, "<(sluice/.*)>"):
                self.assertIn(library_of(header), LIBRARIES[: index + 1], f"{source} includes {header}")

    def test_a_server_folder_includes_only_those_below_it(self) -> None:
        self.assertCountEqual((each.name for each in (ROOT / "server/src").iterdir()), SERVER_FOLDERS)
        for index, folder in enumerate(SERVER_FOLDERS):
            for source, header in includes(ROOT / "server/src" / folder, '"(.*)"'):
                self.assertIn(header.split("/")[0], SERVER_FOLDERS[: index + 1], f"{source} includes {header}")

    def test_programs_include_no_private_header_of_a_library(self) -> None:
        for programs in ("bench", "examples"):
            for source, header in includes(ROOT / programs, '"(.*)"'):
                own = [each for each in source.parents if (ROOT / each / header).exists() and each != Path()]
                self.assertTrue(own and ".." not in header, f"{source} includes {header}")


if __name__ == "__main__":
    unittest.main()
