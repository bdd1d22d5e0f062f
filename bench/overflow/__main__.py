"""Times PyTorch training on a device that is too small. It needs the GPU to itself."""

import argparse
import sys
import time
import traceback

from bench.overflow.parts import PARTS, Team
from bench.overflow.processes import Process

MODELS = ["GPT-2", "Llama", "ResNet-50"]


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.overflow", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    start = time.monotonic()
    workers = (
        Process(TARN_OPTIONS="overflow=32GiB"),
        Process(TARN_OPTIONS=""),
        Process(PYTORCH_ALLOC_CONF="expandable_segments:True"),
    )
    print(*{worker.started.result() for worker in workers})
    has_failed = False
    for part in (part for name, part in PARTS.items() if name in options.only):
        print(f"\n{part.__doc__}")
        try:
            for check, holds in part(Team(*workers, options.models)):
                print(f"  {'ok' if holds else 'FAILED'}: {check}")
                has_failed |= not holds
        except RuntimeError:
            traceback.print_exc()  # The other parts may still run.
            has_failed = True
        for worker in workers:
            worker("unload")
        print(f"  {time.monotonic() - start:.0f} s so far")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
