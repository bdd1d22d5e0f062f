"""`python -m tarn convert`: turns a PyTorch memory snapshot into a trace or a profile."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from tarn.convert._draft import draft_of
from tarn.convert._history import History, read_history
from tarn.convert._log import write_log
from tarn.convert._profile import mib, profile_of
from tarn.convert._snapshot import SnapshotError, load

__all__ = ["main"]

_CANNOT_RUN = 2  # As in the `tarn` command.


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tarn convert",
        description="Turns a PyTorch memory snapshot into a trace for `tarn replay`, or a "
        "profile for `tarn report`. It needs neither PyTorch nor a GPU.",
    )
    parser.add_argument(
        "snapshot", metavar="SNAPSHOT", help="a file from torch.cuda.memory._dump_snapshot"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        help="a trace is compressed if this ends in .xz, .gz or .bz2; - is standard output",
    )
    parser.add_argument(
        "--device", metavar="N", type=int, help="which device, if several have a history"
    )
    parser.add_argument(
        "--format",
        choices=["trace", "profile"],
        help="what to write; by default a profile if FILE ends in .tarn, and otherwise a trace",
    )
    return parser


def _summary(history: History, output: str) -> str:
    earlier_bytes = sum(event.size for event in history.earlier)
    lines = [
        f"Device {history.device}: {len(history.recorded):,} recorded events",
        f"Live before the recording: {mib(earlier_bytes)}, in {len(history.earlier):,} blocks",
        f"Peak live: {mib(history.peak_live_bytes)}",
        f"Peak reserved by PyTorch: {mib(history.peak_reserved_bytes)}",
    ]
    if (unexplained := history.earlier_reserved_bytes - earlier_bytes) > 0:
        lines.append(
            f"PyTorch had cached {mib(unexplained)} for work before the recording. A replay lacks "
            "that work, and so overstates the saving by up to that much."
        )
    if history.private_pool_bytes:
        lines.append(
            f"CUDA graphs and MemPools hold {mib(history.private_pool_bytes)}. A replay reuses "
            "what is freed in them, and so overstates the saving by up to that much."
        )
    if output != "-":
        lines.append(f"For Tarn's peak: tarn replay {shlex.quote(output)}")
    return "\n".join(lines)


def _write_profile(profile: bytearray, output: str) -> None:
    if output == "-":
        sys.stdout.buffer.write(profile)
        sys.stdout.buffer.flush()
        return
    with draft_of(Path(output)) as draft, draft.open("ab") as file:
        file.write(profile)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command on the arguments that follow `convert`, and returns its exit status."""
    args = _parser().parse_args(argv)
    source, output = Path(args.snapshot), Path(args.output)
    at_fault = source
    try:
        with source.open("rb") as file:
            snapshot = load(file)
        as_profile = args.format == "profile" or (not args.format and output.suffix == ".tarn")
        converted = (profile_of if as_profile else read_history)(snapshot, args.device)
        at_fault = output
        if args.output != "-" and output.exists() and output.samefile(source):
            raise SnapshotError("it is the snapshot itself; choose another name for the output")
        if isinstance(converted, History):
            write_log(converted.earlier + converted.recorded, args.output)
            print(_summary(converted, args.output), file=sys.stderr)
        else:
            _write_profile(converted, args.output)
    except (SnapshotError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        print(f"tarn convert: {at_fault}: {reason}", file=sys.stderr)
        return _CANNOT_RUN
    except MemoryError:
        print(f"tarn convert: {source}: out of host memory", file=sys.stderr)
        return _CANNOT_RUN
    return 0
