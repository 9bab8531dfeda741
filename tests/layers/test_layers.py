"""Libraries and folders depend on each other in one direction only."""

import re
import unittest
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each may include only those before it.
LIBRARIES = ["async", "threadpool", "base", "executor", "server"]
SERVER_FOLDERS = [
    "plumbing", "http", "http/routing", "transport", "transport/tls", "dispatch", "dispatch/caching", "dispatch/remote",
    "dispatch/processes",
    "protocols/http1", "protocols/http2", "protocols/websocket",
    "handlers/typed", "handlers/content", "handlers/middleware", "handlers/openapi", "upstream/client", "upstream",
    "monitoring/tracing", "monitoring/dashboard", "background", "runtime/settings", "runtime",
]  # fmt: skip


def includes(folder: Path, pattern: str) -> Iterator[tuple[Path, str]]:
    """Each source file below `folder`, with each header that it includes and that matches."""
    for source in sorted(folder.rglob("*.[ch]pp")):
        for header in re.findall(f"^#include {pattern}", source.read_text(), re.MULTILINE):
            yield source.relative_to(ROOT), header


def place_of(header: str) -> Path:
    """`LIBRARY/include` or `LIBRARY/internal`."""
    places = (Path(name, folder) for name in LIBRARIES for folder in ("include", "internal"))
    (found,) = (place for place in places if (ROOT / place / header).exists())
    return found


class Layers(unittest.TestCase):
    def test_a_library_includes_only_those_below_it(self) -> None:
        for index, library in enumerate(LIBRARIES):
            for source, header in includes(ROOT / library, "<(sluice/.*)>"):
                self.assertIn(place_of(header).parts[0], LIBRARIES[: index + 1], f"{source} includes {header}")

    def test_a_server_folder_includes_only_those_below_it(self) -> None:
        self.assertLessEqual(len(list((ROOT / "server/src").iterdir())), 10)
        for source, header in includes(ROOT / "server/src", '"(.*)"'):
            index = SERVER_FOLDERS.index(str(source.parent.relative_to("server/src")))
            self.assertIn(str(Path(header).parent), SERVER_FOLDERS[: index + 1], f"{source} includes {header}")

    def test_a_detail_header_is_installed_only_for_another_that_needs_it(self) -> None:
        needed = {header for name in LIBRARIES for _, header in includes(ROOT / name / "include", "<(sluice/.*)>")}
        for header in needed:
            self.assertEqual(place_of(header).name, "include", header)
        for name in LIBRARIES:
            for each in (ROOT / name / "include").rglob("detail/*.hpp"):
                self.assertIn(str(each.relative_to(ROOT / name / "include")), needed)

    def test_programs_include_no_private_header_of_a_library(self) -> None:
        for programs in ("bench", "examples"):
            for source, header in includes(ROOT / programs, '"(.*)"'):
                own = [each for each in source.parents if (ROOT / each / header).exists() and each != Path()]
                self.assertTrue(own and ".." not in header, f"{source} includes {header}")


if __name__ == "__main__":
    unittest.main()
