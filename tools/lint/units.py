"""Gathers sources into units, which clang-tidy reads as one file.

Nearly all of a source's time goes into its headers, and a unit pays for those once.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tools.lint.compile_commands import INCLUDE_FLAGS, ROOT

# Longer units save little more, and leave cores idle at the end.
MOST_LINES = 5000

# What a file defines outside any class. Google's style starts those, and no others, in column 0.
DEFINED = re.compile(
    r"^(?:struct|class|enum class|enum) (\w+)"
    r"|^TEST\w*\((.*)\)"
    r"|^(?!namespace|template)[\w\[][^(=\n]*?[ *&](\w+)(?:[({\[;]| =)",
    re.MULTILINE,
)


@dataclass
class Unit:
    """Sources that have the same flags, apart from search paths, and define different names."""

    kind: tuple[str, ...]
    texts: dict[str, str] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)

    def lines(self) -> int:
        return sum(text.count("\n") for text in self.texts.values())

    def source_at(self, line: int) -> str:
        """Returns the source that holds a line of the concatenated texts, counted from 1."""
        for source, text in self.texts.items():
            line -= text.count("\n")
            if line <= 0:
                return source
        return next(reversed(self.texts))

    def only(self, sources: Iterable[str]) -> "Unit":
        return Unit(self.kind, {source: self.texts[source] for source in sources})


def kind_of(source: str, command: list[str]) -> tuple[str, ...]:
    path = Path(source)
    # Different tests are never linked together, so their headers may use the same names.
    folder = str(path.parent) if path.parts[0] == "tests" else path.parts[0]
    return (folder, path.suffix, *(word for word in command if not word.startswith(INCLUDE_FLAGS)))


def gather(commands: dict[str, list[str]]) -> list[Unit]:
    """Returns units that hold each source once, with the longest first."""
    units: list[Unit] = []
    for source, command in sorted(commands.items()):
        text = (ROOT / source).read_text().removesuffix("\n") + "\n"
        kind, names = kind_of(source, command), set(map("".join, DEFINED.findall(text)))
        fitting = (u for u in units if u.kind == kind and u.names.isdisjoint(names))
        unit = next((u for u in fitting if u.lines() < MOST_LINES), None)
        if unit is None:
            units.append(unit := Unit(kind))
        unit.texts[source] = text
        unit.names |= names
    return sorted(units, key=Unit.lines, reverse=True)
