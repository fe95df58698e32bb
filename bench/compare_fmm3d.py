"""Compares the whole FMM on the CPU with FMM3D, then sees how it scales to ten times the points.

Both get the same points in a cube and compute in double, tree included: for laplace the potential
and the gradient, and for stokeslet and helmholtz the potential. FMM3D runs at the loosest of its
settings that meets the tolerance on those points.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import fmm3dpy
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from runner import Result, add_bench_argument, run_bench, within_tolerance

Array = NDArray[np.float64]

# Loosest first: 0.5, 0.2, 0.1, 0.05 and so on.
SETTINGS = [float(f"{digit}e-{place}") for place in range(1, 13) for digit in (5, 2, 1)]
SAMPLES = 1000
GROWTH = 10


class Errors(NamedTuple):
    potential: float
    gradient: float | None


class PeerRun(NamedTuple):
    seconds: float
    busy_cores: float
    errors: Errors


def rescaled(*columns: Array) -> Array:
    """FMM3D divides its kernels by 4 pi, and the Stokeslet by 8 pi."""
    rows: Array = 4 * np.pi * np.column_stack(columns)
    return rows


class Laplace:
    """A kernel in FMM3D's terms. Its results are laid out as the bench writes them."""

    name = "laplace"
    reals = 1
    """Of a charge, and of a potential."""
    flags: tuple[str, ...] = ("--gradient",)

    def direct(self, sources: Array, charges: Array, targets: Array) -> Array:
        out = fmm3dpy.l3ddir(sources=sources, charges=charges[0], targets=targets, pgt=2)
        return rescaled(out.pottarg, out.gradtarg.T)

    def fast(self, sources: Array, charges: Array, eps: float) -> Array:
        out = fmm3dpy.lfmm3d(eps=eps, sources=sources, charges=charges[0], pg=2)
        return rescaled(out.pot, out.grad.T)

    def in_farfold(self, farfold: Any, charges: Array) -> tuple[Any, Any]:
        """The kernel and the charges, for the Python package."""
        return farfold.laplace(), charges[0]


class Stokeslet(Laplace):
    name, reals, flags = "stokeslet", 3, ()

    def direct(self, sources: Array, charges: Array, targets: Array) -> Array:
        """In NumPy: `st3ddir` of fmm3dpy 2.1.0 fails unless targets and sources are as many."""

        def velocity(target: Array) -> Any:
            r = target[:, None] - sources
            squares = (r * r).sum(axis=0)
            inverse = np.where(squares > 0, squares, np.inf) ** -0.5
            return charges @ inverse + r @ ((r * charges).sum(axis=0) * inverse**3)

        return np.array([velocity(target) for target in targets.T])

    def fast(self, sources: Array, charges: Array, eps: float) -> Array:
        out = fmm3dpy.stfmm3d(eps=eps, sources=sources, stoklet=charges, ifppreg=1)
        return rescaled(2 * np.reshape(out.pot, (3, -1)).T)

    def in_farfold(self, farfold: Any, charges: Array) -> tuple[Any, Any]:
        return farfold.stokeslet(), charges.T


class Helmholtz(Laplace):
    reals, flags = 2, ()

    def __init__(self, k: float) -> None:
        self.name, self.k = f"helmholtz:{k}", complex(k)

    def direct(self, sources: Array, charges: Array, targets: Array) -> Array:
        out = fmm3dpy.h3ddir(
            zk=self.k, sources=sources, charges=charges[0] + 1j * charges[1], targets=targets, pgt=1
        )
        return rescaled(out.pottarg.real, out.pottarg.imag)

    def fast(self, sources: Array, charges: Array, eps: float) -> Array:
        out = fmm3dpy.hfmm3d(
            eps=eps, zk=self.k, sources=sources, charges=charges[0] + 1j * charges[1], pg=1
        )
        return rescaled(out.pot.real, out.pot.imag)

    def in_farfold(self, farfold: Any, charges: Array) -> tuple[Any, Any]:
        return farfold.helmholtz(self.k), charges[0] + 1j * charges[1]


class Problem:
    """Random charges in the unit cube, and direct sums at some of them."""

    def __init__(self, kernel: Laplace, count: int, folder: Path) -> None:
        random = np.random.default_rng(0)
        self.kernel = kernel
        self.sources = np.asfortranarray(random.random((3, count)))
        charges = random.uniform(-1, 1, count)
        # The bench gives a point's further values the charges of the points after it.
        self.charges = np.asfortranarray([np.roll(charges, -i) for i in range(kernel.reals)])
        self.file = folder / "cube.npy"
        np.save(self.file, np.column_stack([self.sources.T, charges]))
        self.picks = random.choice(count, min(count, SAMPLES), replace=False)
        self.exact = kernel.direct(self.sources, self.charges, self.sources[:, self.picks])
        self.searched: dict[float, Errors] = {}

    def errors(self, rows: Array) -> Errors:
        """Of a row a point: u, then the gradient if there is one."""
        wrong, reals = rows[self.picks] - self.exact, self.kernel.reals

        def relative(columns: slice) -> float:
            return float(np.linalg.norm(wrong[:, columns]) / np.linalg.norm(self.exact[:, columns]))

        gradient = relative(slice(reals, None)) if rows.shape[1] > reals else None
        return Errors(relative(slice(reals)), gradient)

    def run_peer(self, eps: float) -> PeerRun:
        start, busy = time.perf_counter(), time.process_time()
        rows = self.kernel.fast(self.sources, self.charges, eps)
        seconds, busy = time.perf_counter() - start, time.process_time() - busy
        return PeerRun(seconds, busy / seconds, self.errors(rows))

    def loosest_setting(self, tolerance: float) -> float:
        """Walks from the setting that usually suffices, 100 times the tolerance."""

        def meets(index: int) -> bool:
            eps = SETTINGS[index]
            if eps not in self.searched:
                self.searched[eps] = self.run_peer(eps).errors
            return self.searched[eps].potential <= tolerance

        index = sum(eps > 101 * tolerance for eps in SETTINGS[:-1])
        while not meets(index):
            index += 1
            if index == len(SETTINGS):
                raise SystemExit(f"no setting of FMM3D meets the tolerance {tolerance:g}")
        while index > 0 and meets(index - 1):
            index -= 1
        return SETTINGS[index]


def run_farfold(
    arguments: argparse.Namespace, tolerance: float, threads: int, **points: object
) -> Result:
    kernel = arguments.kernel
    options = {"device": "cpu", "precision": "f64", "tolerance": tolerance, "threads": threads}
    (result,) = run_bench(
        arguments.bench, "fmm", {**options, "kernel": kernel.name, **points}, kernel.flags
    )
    return result | {"step_seconds": result["tree_seconds"] + result["seconds"]}


def compare(
    arguments: argparse.Namespace, problem: Problem, tolerance: float, threads: int
) -> Result:
    eps = problem.loosest_setting(tolerance)
    with threadpool_limits(threads):
        peer = statistics.median_low(problem.run_peer(eps) for _ in range(arguments.repeats))
    output = problem.file.with_name("fields.npy")
    while True:
        result = run_farfold(arguments, tolerance, threads, points=problem.file, output=output)
        errors = problem.errors(np.load(output))
        if not (arguments.equal_error and errors.potential > peer.errors.potential):
            break
        tolerance /= 2
    return result | {
        "error": errors.potential,
        "gradient_error": errors.gradient,
        "fmm3d_eps": eps,
        "fmm3d_seconds": peer.seconds,
        "fmm3d_busy_cores": peer.busy_cores,
        "fmm3d_error": peer.errors.potential,
        "fmm3d_gradient_error": peer.errors.gradient,
        "times_fmm3d": peer.seconds / result["step_seconds"],
        "times_fmm3d_with_setup": peer.seconds / (result["setup_seconds"] + result["seconds"]),
    }


def scale(arguments: argparse.Namespace, tolerance: float) -> list[Result]:
    count = arguments.scale_from or arguments.n
    small, large = (
        run_farfold(arguments, tolerance, arguments.threads[-1], distribution="cube", n=n)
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


def shown(error: float | None) -> str:
    return "-" if error is None else f"{error:.1e}"


def comparison_table(results: list[Result]) -> str:
    head = (
        "tolerance threads | farfold s set-up s   error gradient"
        " | FMM3D s     eps   error gradient busy cores | times as fast, with set-up"
    )
    rows = [
        f"{r['tolerance']:9g} {r['threads']:7} | {r['step_seconds']:9.3f} {r['setup_seconds']:8.3f}"
        f" {r['error']:7.1e} {shown(r['gradient_error']):>8} | {r['fmm3d_seconds']:7.3f}"
        f" {r['fmm3d_eps']:7g} {r['fmm3d_error']:7.1e} {shown(r['fmm3d_gradient_error']):>8}"
        f" {r['fmm3d_busy_cores']:10.1f} | {r['times_fmm3d']:13.1f}"
        f" {r['times_fmm3d_with_setup']:12.1f}"
        for r in results
    ]
    title = "{kernel}, {n} points on {hardware}\n".format_map(results[0])
    return "\n".join([title, head, *rows])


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


def kernel_named(text: str) -> Laplace:
    name, _, k = text.partition(":")
    if text in ("laplace", "stokeslet"):
        return Laplace() if text == "laplace" else Stokeslet()
    if name == "helmholtz" and k and 0 < float(k) < np.inf:
        return Helmholtz(float(k))
    raise argparse.ArgumentTypeError(f"{text} is not laplace, stokeslet or helmholtz:K with K > 0")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_bench_argument(parser)
    parser.add_argument(
        "--kernel", type=kernel_named, default="laplace", help="or stokeslet, or helmholtz:K"
    )
    parser.add_argument(
        "--equal-error",
        action="store_true",
        help="halve farfold's tolerance until its error is at most FMM3D's",
    )
    parser.add_argument("--repeats", type=int, default=3, help="of FMM3D (default 3)")
    parser.add_argument("--no-scaling", action="store_true", help="only compare")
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
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    with tempfile.TemporaryDirectory() as folder:
        problem = Problem(arguments.kernel, arguments.n, Path(folder))
        compared = [
            compare(arguments, problem, tolerance, threads)
            for tolerance in arguments.tolerance
            for threads in arguments.threads
        ]
    lines = "\n".join(map(json.dumps, compared)) if arguments.json else comparison_table(compared)
    print(lines, flush=True)
    scaled = []
    if not arguments.no_scaling:
        scaled = [run for tolerance in arguments.tolerance for run in scale(arguments, tolerance)]
        print("\n".join(map(json.dumps, scaled)) if arguments.json else scaling_table(scaled))
    return 0 if all(map(within_tolerance, compared + scaled)) else 1


if __name__ == "__main__":
    raise SystemExit(main())
