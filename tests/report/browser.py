"""Opens a page in headless Chromium."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

PROBLEM = None if shutil.which("chromium") else "No chromium on PATH, so no page was opened"

_PROBE = """<script>
const probe = document.body.appendChild(document.createElement('output'));
const texts = (query) => [...document.querySelectorAll(query)].map((node) => node.textContent);
probe.textContent = JSON.stringify(document.body.dataset.drawnAfterMs && (() => {%s})());
</script>"""


def evaluate(page: Path, script: str) -> Any:
    """Returns what the body of a function returns, once the page is drawn in a laptop's window."""
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text() + _PROBE % script)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    flags += ["--window-size=1366,768", f"--user-data-dir={page.with_name('chromium')}"]
    dom = subprocess.run(
        ["chromium", *flags, probed.as_uri()], capture_output=True, text=True, check=True
    )
    (result,) = re.findall("<output>(.+)</output>", dom.stdout)
    return json.loads(html.unescape(result))
