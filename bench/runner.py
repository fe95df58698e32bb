"""Runs farfold-bench for the scripts beside this file."""

import argparse
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Result = dict[str, Any]

# farfold-bench still prints its results when an error exceeds the tolerance.
EXIT_INACCURATE = 1


def add_bench_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bench",
        type=Path,
        default=Path(__file__).resolve().parents[1] / "scripts" / "run",
        help="farfold-bench, or by default scripts/run, which builds it",
    )


def run_bench(
    bench: Path, name: str, options: dict[str, object], more: Sequence[str] = ()
) -> list[Result]:
    """The results of one run of a command. Exits if the bench refuses the options."""
    flags = [f"--{flag}={value}" for flag, value in options.items()]
    command = [str(bench.resolve()), name, "--json", *flags, *more]
    try:
        run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except OSError as error:
        raise SystemExit(f"cannot run {bench}: {error.strerror}") from error
    if run.returncode not in (0, EXIT_INACCURATE) or not run.stdout:
        raise SystemExit(f"{' '.join(command)} failed with status {run.returncode}")
    return [json.loads(line) for line in run.stdout.splitlines()]


def within_tolerance(result: Result) -> bool:
    """Whether a method ran and met its tolerance. JSON holds a NaN error as null."""
    return result["error"] is not None and bool(result["error"] <= result["tolerance"])
