"""Runs every method over a range of tolerances, and prints the bench's JSON, one object a line.

Other flags go to `farfold-bench m2l`, as in: sweep.py --level 6 --device cuda > sweep.jsonl
"""

import argparse
import json
from typing import NamedTuple

from runner import add_bench_argument, run_bench, within_tolerance


class Case(NamedTuple):
    precision: str
    order: int
    tolerance: float


# Each order interpolates 1/r about as well as its tolerance asks.
CASES = [
    Case("f32", 3, 1e-2),
    Case("f32", 4, 1e-3),
    Case("f32", 6, 1e-4),
    Case("f32", 6, 1e-5),
    Case("f64", 7, 2e-6),
    Case("f64", 8, 1e-7),
    Case("f64", 10, 1e-8),
]


def case(text: str) -> Case:
    precision, order, tolerance = text.split(":")
    return Case(precision, int(order), float(tolerance))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_bench_argument(parser)
    parser.add_argument("--method", default="all", help="as for the bench (default: all)")
    parser.add_argument(
        "--case",
        type=case,
        action="append",
        metavar="PRECISION:ORDER:TOLERANCE",
        help="as in f32:6:1e-4; may be repeated (default: seven from 1e-2 to 1e-8)",
    )
    arguments, more = parser.parse_known_args()

    accurate = True
    for each in arguments.case or CASES:
        options = {"method": arguments.method, **each._asdict()}
        for result in run_bench(arguments.bench, "m2l", options, more):
            print(json.dumps(result), flush=True)
            accurate &= "skipped" in result or within_tolerance(result)
    return 0 if accurate else 1


if __name__ == "__main__":
    raise SystemExit(main())
