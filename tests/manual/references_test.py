"""What the manual points to exists, and its list of options is the code's."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from pages import PAGES, prose_of

import tarn

# A page may point to any file, so this follows Bazel's link back to the checkout.
CHECKOUT = Path("README.md").resolve().parent
SOURCE_PATH = r"`((?:allocator|bench|examples|ops|preload|python|tests|tools)/[\w/-]+\.\w+)`"


def anchors_of(page):
    """As GitHub makes them, from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Yields the file and the anchor of each link that stays in the checkout."""
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            yield (CHECKOUT / page.parent / (file or page.name)).resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    assert [
        f"{file.name}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_named_sources_exist(page):
    named = re.findall(SOURCE_PATH, prose_of(page))
    assert [path for path in named if not (CHECKOUT / path).exists()] == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links_of(Path("README.md"))}
    assert [str(page) for page in PAGES[1:] if CHECKOUT / page not in linked] == []


def listed_by_refusal(options, lead):
    """The words that follow `lead` in the command's complaint about the options."""
    done = subprocess.run(
        [tarn.prefix() / "bin/tarn", "replay", "-"],
        env=os.environ | {"TARN_OPTIONS": options},
        input="",
        capture_output=True,
        text=True,
    )
    return re.findall(r"\w+", done.stderr.partition(lead)[2])


def test_the_reference_has_every_option_and_choice():
    rows = dict(re.findall(r"(?m)^\| `([a-z_]+)` \| ([^|]*) \|", prose_of(Path("docs/options.md"))))
    assert sorted(rows) == sorted(listed_by_refusal("?", "the options are"))
    choices = {key: listed_by_refusal(f"{key}=?", "is not one of") for key in rows}
    assert any(choices.values())
    for key in filter(choices.get, rows):
        assert sorted(re.findall(r"`(\w+)`", rows[key])) == sorted(choices[key]), key
