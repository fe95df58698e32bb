"""Compares M2L on the CPU with a perfect compressed M2L that runs at OpenBLAS's GEMM rate.

That one spends 2 * 189 * k^2 operations on a cell. Each case runs on one thread, two and all.
"""

import argparse
import json
import os
import time
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_info, threadpool_limits

from runner import Result, add_bench_argument, run_bench, within_tolerance

# These hold OpenBLAS to an older CPU's kernels, and it reads them as NumPy is imported.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np

FULL_LIST = 189


class Case(NamedTuple):
    precision: str
    order: int
    tolerance: float
    perfect_rank: int


CASES = [Case("f32", 6, 1e-4, 64), Case("f64", 7, 2e-6, 128)]


def describe_openblas() -> str:
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            return f"OpenBLAS {library['version']}, {library['architecture']} kernels"
    raise SystemExit("this NumPy does not use OpenBLAS; the one from PyPI does")


def gemm_rate(precision: str, size: int, threads: int) -> float:
    """Operations a second in the fastest of three products."""
    dtype = np.float32 if precision == "f32" else np.float64
    a, b, product = np.random.default_rng(0).random((3, size, size)).astype(dtype)
    seconds = []
    with threadpool_limits(threads):
        for _ in range(3):
            start = time.perf_counter()
            np.matmul(a, b, out=product)
            seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


def compare(bench: Path, case: Case, level: int, size: int, threads: int) -> Result:
    options: dict[str, object] = {
        "device": "cpu",
        "level": level,
        "threads": threads,
        "precision": case.precision,
        "order": case.order,
        "tolerance": case.tolerance,
    }
    (result,) = run_bench(bench, "m2l", options)
    rate = gemm_rate(case.precision, size, threads)
    perfect = 1e9 * 2 * FULL_LIST * case.perfect_rank**2 / rate
    return result | {
        "gemm_gflops": rate / 1e9,
        "perfect_ns_per_cell": perfect,
        "times_perfect": perfect / result["ns_per_cell"],
    }


def table(results: list[Result]) -> str:
    head = (
        "precision order tolerance threads     error ns a cell GEMM GFLOP/s"
        " perfect ns x perfect x 1 thread"
    )
    rows = [
        f"{r['precision']:9} {r['order']:5} {r['tolerance']:9g} {r['threads']:7}"
        f" {'nan' if r['error'] is None else format(r['error'], '.1e'):>9}"
        f" {r['ns_per_cell']:9.0f} {r['gemm_gflops']:12.0f} {r['perfect_ns_per_cell']:10.0f}"
        f" {r['times_perfect']:9.2f} {r['times_one_thread']:10.2f}"
        for r in results
    ]
    title = f"{results[0]['input']} on {results[0]['hardware']}; {results[0]['blas']}\n"
    return "\n".join([title, head, *rows])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_bench_argument(parser)
    parser.add_argument("--level", type=int, default=5, help="the full level (default 5)")
    parser.add_argument("--gemm-size", type=int, default=4096, help="n (default 4096)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    if not 1 <= arguments.gemm_size <= 16384:
        parser.error(f"--gemm-size: {arguments.gemm_size} is not from 1 to 16384")

    blas = describe_openblas()
    cores = len(os.sched_getaffinity(0))
    results = []
    for case in CASES:
        runs = [
            compare(arguments.bench, case, arguments.level, arguments.gemm_size, threads)
            for threads in sorted({1, min(2, cores), cores})
        ]
        results += [
            run | {"times_one_thread": runs[0]["seconds"] / run["seconds"], "blas": blas}
            for run in runs
        ]
    print("\n".join(map(json.dumps, results)) if arguments.json else table(results))
    return 0 if all(map(within_tolerance, results)) else 1


if __name__ == "__main__":
    raise SystemExit(main())
