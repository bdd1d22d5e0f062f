"""Reads the manual: its pages, and their fenced samples."""

import re
from dataclasses import dataclass
from pathlib import Path

PAGES = [Path("README.md"), Path("CHANGELOG.md"), *sorted(Path("docs").glob("*.md"))]

_FENCE = re.compile(
    r"^(?P<mark><!-- not run: .+ -->\n)?(?P<indent> *)```(?P<language>.*)\n"
    r"(?P<text>(?:.*\n)*?)(?P=indent)```$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Sample:
    page: Path
    line: int
    language: str
    text: str
    is_marked: bool

    def __str__(self):
        return f"{self.page}:{self.line}"


def samples_of(page):
    text = page.read_text()
    return [
        Sample(
            page,
            text.count("\n", 0, fence.start("text")) + 1,
            fence["language"],
            re.sub(f"(?m)^{fence['indent']}", "", fence["text"]),
            fence["mark"] is not None,
        )
        for fence in _FENCE.finditer(text)
    ]


def prose_of(page):
    return _FENCE.sub("", page.read_text())
