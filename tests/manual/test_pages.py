"""The C++ in the manual compiles, and its links lead somewhere."""

import os
import re
import subprocess
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]

# An example may leave a value for the reader to use. g++ takes the pages for headers, and only it knows that warning.
WARNINGS = "-Wall -Wextra -Wconversion -Werror -Wno-unused-variable -Wno-subobject-linkage -Wno-unknown-warning-option".split()

# What begins a line of an example, and must stand outside a function.
DECLARATION = re.compile(r"(struct|class|enum|BOOST_DESCRIBE_\w+|using \w+ =)\W|(inline )?[\w:<>]+ \w+\(.*\) \{$")


def translation_of(example: str, page: Path, first_line: int) -> str:
    """Its declarations, and then a function with its statements. The compiler's messages name the page's lines."""
    declarations: list[str] = []
    statements: list[str] = []
    place, depth = statements, 0
    for number, line in enumerate(example.splitlines(), first_line):
        if depth == 0:
            place = declarations if DECLARATION.match(line) else statements
        depth += line.count("{") - line.count("}")
        if not line.startswith("#include"):
            place.append(f'#line {number} "{page}"\n{line}')
    return "\n".join([*declarations, f"void example_{first_line}() {{", *statements, "}"])


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


class Pages(unittest.TestCase):
    def test_the_code_compiles(self) -> None:
        source = ['#include "surroundings.hpp"']
        for index, page in enumerate(PAGES):
            text = page.read_text()
            source.extend(re.findall(r"^#include <.*>$", text, re.MULTILINE))
            source.append(f"namespace manual::page_{index} {{")
            for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
                source.append(translation_of(block[1], page, text.count("\n", 0, block.start(1)) + 1))
            source.append("}")
        self.assertGreater(len(source), 3 * len(PAGES))
        flags = ["-fsyntax-only", "-pedantic-errors", *WARNINGS, f"-I{HERE}"]
        compiler = os.environ["COMPILER"].splitlines()
        subprocess.run([*compiler, *flags, "-xc++", "-"], input="\n".join(source), text=True, check=True)

    def test_the_dashboard_names_pages_that_exist(self) -> None:
        root = HERE.parents[1]
        sources = "".join(each.read_text() for each in (root / "server/src/monitoring/dashboard").glob("*.cpp"))
        links = re.findall(r'"(\w+\.md)#([\w-]+)"', sources)
        self.assertGreater(len(links), 20)
        for file, anchor in links:
            self.assertIn(anchor, anchors_of(root / "docs" / file), file)

    def test_links_lead_somewhere(self) -> None:
        for page in PAGES:
            for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.is_file())
                    self.assertTrue(not anchor or anchor in anchors_of(target))
