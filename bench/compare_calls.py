"""Times calls from Python beside FMM3D's, each in a fresh process on one thread."""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import fmm3dpy
import numpy as np

from compare_fmm3d import (
    Array,
    Errors,
    Helmholtz,
    Laplace,
    Problem,
    Stokeslet,
    point_count,
    rescaled,
    shown,
)
from runner import Result, within_tolerance


class LaplacePotential(Laplace):
    flags = ()

    def direct(self, sources: Array, charges: Array, targets: Array) -> Array:
        return super().direct(sources, charges, targets)[:, :1]

    def fast(self, sources: Array, charges: Array, eps: float) -> Array:
        return rescaled(fmm3dpy.lfmm3d(eps=eps, sources=sources, charges=charges[0], pg=1).pot)


class Call(NamedTuple):
    kernel: Laplace
    points: int
    tolerance: float
    eps: float
    is_step: bool = False
    """Times `set_points` and `apply` of a kept plan, in place of `evaluate`."""


CALLS = [
    Call(LaplacePotential(), 2000, 1e-6, 1e-6),
    Call(LaplacePotential(), 100_000, 1e-6, 1e-6),
    Call(Stokeslet(), 20_000, 1e-6, 1e-6),
    Call(Helmholtz(10), 20_000, 1e-6, 1e-6),
    Call(Laplace(), 1_000_000, 1e-3, 0.1, is_step=True),
]
Clock = Callable[[], float]


def time_peer(call: Call, problem: Problem, clock: Clock) -> tuple[float, Errors]:
    start = clock()
    rows = call.kernel.fast(problem.sources, problem.charges, call.eps)
    return clock() - start, problem.errors(rows)


def time_farfold(call: Call, problem: Problem, clock: Clock) -> tuple[float, Errors]:
    farfold = importlib.import_module("farfold")
    points = problem.sources.T
    start = clock()
    kernel, charges = call.kernel.in_farfold(farfold, problem.charges)
    if call.is_step:
        fmm = farfold.Fmm(kernel, tolerance=call.tolerance, device="cpu")
        for _ in range(3):
            start = clock()
            fmm.set_points(points)
            fields = fmm.apply(charges, gradient=True)
    else:
        fields = [farfold.evaluate(kernel, points, charges, tolerance=call.tolerance, device="cpu")]
    return clock() - start, problem.errors(np.column_stack(fields).view(np.float64))


def compare_call(arguments: argparse.Namespace, call: Call, folder: Path) -> Result:
    problem = Problem(call.kernel, call.points, folder)
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    def afresh(run: Callable[[Call, Problem, Clock], tuple[float, Errors]]) -> tuple[float, Errors]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(run, call, problem, clock).result()

    (seconds, errors), (peer_seconds, peer_errors) = (
        statistics.median_low([afresh(run) for _ in range(arguments.repeats)])
        for run in (time_farfold, time_peer)
    )
    return {
        "call": "step" if call.is_step else "first",
        "kernel": call.kernel.name,
        "n": call.points,
        "tolerance": call.tolerance,
        "seconds": seconds,
        "error": errors.potential,
        "gradient_error": errors.gradient,
        "fmm3d_eps": call.eps,
        "fmm3d_seconds": peer_seconds,
        "fmm3d_error": peer_errors.potential,
        "fmm3d_gradient_error": peer_errors.gradient,
        "times_fmm3d": peer_seconds / seconds,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--repeats", type=int, default=3, help="of each call (default 3)")
    parser.add_argument("--n", type=point_count, default=10**6, help="the most points (1e6)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if not arguments.json:
        print(
            "call  kernel        points tolerance | farfold s   error gradient"
            " | FMM3D s     eps   error gradient | times as fast"
        )
    results = []
    for call in CALLS:
        with tempfile.TemporaryDirectory() as folder:
            r = compare_call(
                arguments, call._replace(points=min(call.points, arguments.n)), Path(folder)
            )
        row = (
            f"{r['call']:5} {r['kernel']:12} {r['n']:7} {r['tolerance']:9g} | {r['seconds']:9.4f}"
            f" {r['error']:7.1e} {shown(r['gradient_error']):>8} | {r['fmm3d_seconds']:7.3f}"
            f" {r['fmm3d_eps']:7g} {r['fmm3d_error']:7.1e} {shown(r['fmm3d_gradient_error']):>8}"
            f" | {r['times_fmm3d']:13.1f}"
        )
        print(json.dumps(r) if arguments.json else row, flush=True)
        results.append(r)
    return 0 if all(map(within_tolerance, results)) else 1


if __name__ == "__main__":
    raise SystemExit(main())
