"""Prints the closing line of a CI run, from the reports that `run` left in a folder."""

import json
import sys
from pathlib import Path

from tools.build.results import Results


def lint_failures(report: Path) -> list[str]:
    if not report.exists():
        return ["lint did not finish"]
    return [step for step, passed in json.loads(report.read_text()).items() if not passed]


def main(reports: Path) -> int:
    results = Results()
    for events in sorted(reports.glob("*.events")):
        earlier = len(results.failures)
        results.add_invocation(events)
        results.failures[earlier:] = [f"{events.stem}: {f}" for f in results.failures[earlier:]]
    results.failures += lint_failures(reports / "lint.json")

    for line in [*results.skip_notes(), *(f"FAILED {failure}" for failure in results.failures)]:
        print(line)
    failed = len(results.failures)
    print(f"{results.passed} passed, {failed} failed, {results.skips.total()} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
