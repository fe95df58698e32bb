"""Compares the whole FMM on the CPU with FMM3D, then sees how it scales to ten times the points.

Both get the same points in a cube and compute potential and gradient in double, tree included.
FMM3D runs at the loosest of its settings that meets the tolerance on those points.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import fmm3dpy
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from runner import Result, add_bench_argument, run_bench, within_tolerance

Array = NDArray[np.float64]

# Loosest first: 0.5, 0.2, 0.1, 0.05 and so on.
SETTINGS = [float(f"{digit}e-{place}") for place in range(1, 13) for digit in (5, 2, 1)]
SAMPLES = 1000
REPEATS = 3
GROWTH = 10
# FMM3D's kernel is 1 / (4 pi r).
SCALE = 4 * np.pi


class Errors(NamedTuple):
    potential: float
    gradient: float


class PeerRun(NamedTuple):
    seconds: float
    busy_cores: float
    errors: Errors


class Problem:
    """Random charges in the unit cube, and FMM3D's direct sums at some of them."""

    def __init__(self, count: int, folder: Path) -> None:
        random = np.random.default_rng(0)
        self.sources = np.asfortranarray(random.random((3, count)))
        self.charges = random.uniform(-1, 1, count)
        self.file = folder / "cube.npy"
        np.save(self.file, np.column_stack([self.sources.T, self.charges]))
        self.picks = random.choice(count, min(count, SAMPLES), replace=False)
        direct = fmm3dpy.l3ddir(
            sources=self.sources, charges=self.charges, targets=self.sources[:, self.picks], pgt=2
        )
        self.exact = SCALE * np.column_stack([direct.pottarg, direct.gradtarg.T])
        self.searched: dict[float, Errors] = {}

    def errors(self, rows: Array) -> Errors:
        """Of a row a point: u, then the gradient."""
        wrong = rows[self.picks] - self.exact
        norm = np.linalg.norm
        return Errors(
            float(norm(wrong[:, 0]) / norm(self.exact[:, 0])),
            float(norm(wrong[:, 1:]) / norm(self.exact[:, 1:])),
        )

    def run_peer(self, eps: float) -> PeerRun:
        start, busy = time.perf_counter(), time.process_time()
        out = fmm3dpy.lfmm3d(eps=eps, sources=self.sources, charges=self.charges, pg=2)
        seconds, busy = time.perf_counter() - start, time.process_time() - busy
        rows = SCALE * np.column_stack([out.pot, out.grad.T])
        return PeerRun(seconds, busy / seconds, self.errors(rows))

    def loosest_setting(self, tolerance: float) -> float:
        for eps in SETTINGS:
            if eps not in self.searched:
                self.searched[eps] = self.run_peer(eps).errors
            if self.searched[eps].potential <= tolerance:
                return eps
        raise SystemExit(f"no setting of FMM3D meets the tolerance {tolerance:g}")


def run_farfold(bench: Path, tolerance: float, threads: int, **points: object) -> Result:
    options = {"device": "cpu", "precision": "f64", "tolerance": tolerance, "threads": threads}
    (result,) = run_bench(bench, "fmm", {**options, **points}, ["--gradient"])
    return result | {"step_seconds": result["tree_seconds"] + result["seconds"]}


def compare(bench: Path, problem: Problem, tolerance: float, threads: int) -> Result:
    output = problem.file.with_name("fields.npy")
    result = run_farfold(bench, tolerance, threads, points=problem.file, output=output)
    errors = problem.errors(np.load(output))
    eps = problem.loosest_setting(tolerance)
    with threadpool_limits(threads):
        peer = statistics.median_low(problem.run_peer(eps) for _ in range(REPEATS))
    return result | {
        "error": errors.potential,
        "gradient_error": errors.gradient,
        "fmm3d_eps": eps,
        "fmm3d_seconds": peer.seconds,
        "fmm3d_busy_cores": peer.busy_cores,
        "fmm3d_error": peer.errors.potential,
        "fmm3d_gradient_error": peer.errors.gradient,
        "times_fmm3d": peer.seconds / result["step_seconds"],
    }


def scale(bench: Path, count: int, tolerance: float, threads: int) -> list[Result]:
    small, large = (
        run_farfold(bench, tolerance, threads, distribution="cube", n=n)
        for n in (count, GROWTH * count)
    )
    return [
        run
        | {
            "time_growth": run["step_seconds"] / small["step_seconds"],
            "memory_growth": run["peak_bytes"] / small["peak_bytes"],
        }
        for run in (small, large)
    ]


def comparison_table(results: list[Result]) -> str:
    head = (
        "tolerance threads | farfold s   error gradient"
        " | FMM3D s     eps   error gradient busy cores | times as fast"
    )
    rows = [
        f"{r['tolerance']:9g} {r['threads']:7} | {r['step_seconds']:9.3f} {r['error']:7.1e}"
        f" {r['gradient_error']:8.1e} | {r['fmm3d_seconds']:7.3f} {r['fmm3d_eps']:7g}"
        f" {r['fmm3d_error']:7.1e} {r['fmm3d_gradient_error']:8.1e}"
        f" {r['fmm3d_busy_cores']:10.1f} | {r['times_fmm3d']:13.1f}"
        for r in results
    ]
    return "\n".join([f"{results[0]['n']} points on {results[0]['hardware']}\n", head, *rows])


def scaling_table(results: list[Result]) -> str:
    head = "tolerance threads     points   seconds       MiB  x time x memory"
    rows = [
        f"{r['tolerance']:9g} {r['threads']:7} {r['n']:10} {r['step_seconds']:9.3f}"
        f" {r['peak_bytes'] / 2**20:9.1f} {r['time_growth']:7.1f} {r['memory_growth']:8.1f}"
        for r in results
    ]
    return "\n".join(["", head, *rows])


def point_count(text: str) -> int:
    count = float(text)
    if not (count.is_integer() and 2 <= count <= 1e8):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 2 to 1e8")
    return int(count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_bench_argument(parser)
    parser.add_argument("--n", type=point_count, default=10**6, help="points (default 1e6)")
    parser.add_argument(
        "--scale-from", type=point_count, help="the smaller size of the scaling (default: --n)"
    )
    parser.add_argument(
        "--tolerance", type=float, nargs="+", default=[1e-3, 1e-6], help="default: 1e-3 1e-6"
    )
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        default=sorted({1, len(os.sched_getaffinity(0))}),
        help="default: one, and all; the scaling uses the last",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        problem = Problem(arguments.n, Path(folder))
        compared = [
            compare(arguments.bench, problem, tolerance, threads)
            for tolerance in arguments.tolerance
            for threads in arguments.threads
        ]
    lines = "\n".join(map(json.dumps, compared)) if arguments.json else comparison_table(compared)
    print(lines, flush=True)
    count = arguments.scale_from or arguments.n
    scaled = [
        run
        for tolerance in arguments.tolerance
        for run in scale(arguments.bench, count, tolerance, arguments.threads[-1])
    ]
    print("\n".join(map(json.dumps, scaled)) if arguments.json else scaling_table(scaled))
    return 0 if all(map(within_tolerance, compared + scaled)) else 1


if __name__ == "__main__":
    raise SystemExit(main())
