"""Times `tarn report` on ten million events, and Chromium on pages for a million."""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

from bench.report.writer import server, training

RUNS = 3


def measure(what: str, *command: str | Path) -> None:
    for _ in range(RUNS):
        start = time.monotonic()
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        drawn = re.search(r'data-drawn-after-ms="(\d+)"', output)
        note = f"; the page was drawn {drawn[1]} ms after it was asked for" if drawn else ""
        print(f"{what}: {time.monotonic() - start:.2f} s{note}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.report", description=__doc__)
    parser.add_argument("--tarn", type=Path, default=Path("bazel-bin/tools/tarn"))
    tarn = parser.parse_args().tarn
    with tempfile.TemporaryDirectory() as folder:
        profile, page = Path(folder, "made-up.tarn"), Path(folder, "page.html")
        training(10**7).save(profile, 0)
        measure("Report, 10,000,000 events", tarn, "report", profile)
        flags = ["--headless", "--no-sandbox", f"--user-data-dir={folder}", "--dump-dom"]
        for name, writer in (
            ("1,000,000 events", training(10**6)),
            ("1,000,000 blocks on 10,000 streams", server(10**6, 10**4)),
        ):
            writer.save(profile, 0)
            measure(f"Write the page, {name}", tarn, "report", profile, "--html", page)
            what = f"Start Chromium, open its {page.stat().st_size / 1e6:.1f} MB and exit"
            measure(what, "chromium", *flags, "--disable-background-networking", page.as_uri())


if __name__ == "__main__":
    main()
