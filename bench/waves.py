"""Times short waves and twelve digits in double, and `farfold.fmm3d` beside `fmm3dpy`.

Usage: waves.py [--device cuda] [CASE ...]. On a GPU it needs CuPy. Set OMP_NUM_THREADS=1 to compare
with the wheel of `fmm3dpy`, which has one thread.
"""

import argparse
import importlib
import itertools
import multiprocessing
import resource
import time
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
from farfold import fmm3d

from cases import parse_cases
from derivatives import milliseconds, relative_error
from inputs import Array, unit

SAMPLES = 500


def seconds(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments, **keywords)
    return time.perf_counter() - start, result


def make_points(shape: str, count: int) -> Array:
    """On a sphere of diameter 1, or in a cube of that side."""
    random = np.random.default_rng(0)
    return (
        unit(random.normal(size=(count, 3))) / 2 if shape == "sphere" else random.random((count, 3))
    )


def waves(count: float) -> ff.Kernel:
    return ff.helmholtz(2 * np.pi * count)


def strengths(kernel: ff.Kernel, count: int) -> Any:
    parts = np.random.default_rng(1).normal(size=(2, count, kernel.source_components)).squeeze()
    return parts[0] + 1j * parts[1] if kernel.is_complex else parts[0]


def time_plan(
    device: str, label: str, kernel: ff.Kernel, points: Array, tolerance: float, step: bool = False
) -> None:
    """`apply`, or a `step` of `set_points` and `apply` with the gradient."""
    xp = importlib.import_module("numpy" if device == "cpu" else "cupy")
    x, q = xp.asarray(points), xp.asarray(strengths(kernel, len(points)))

    def used() -> float:
        if device == "cpu":
            return 1024.0 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        free, total = xp.cuda.runtime.memGetInfo()
        return float(total - free)

    def work() -> Any:
        if step:
            fmm.set_points(x)
        return fmm.apply(q, gradient=step)

    before, fmm = used(), ff.Fmm(kernel, tolerance=tolerance)
    setup, _ = seconds(fmm.set_points, x)
    first, results = seconds(work)
    took = milliseconds(work, lambda: None, 5 if first < 1 else 1)  # a check waits
    memory, errors = (used() - before) / 1e6, fmm.estimate_error(q, results, samples=SAMPLES)
    order = max((level.order for level in fmm.levels), default=0)
    print(
        f"{label}, {len(x):,} points, {tolerance:g}: {took:.4g} ms, set-up {setup:.2g} s, "
        f"{memory:.0f} MB, order {order}, errors {errors.potential:.2g}"
        + f" and {errors.gradient:.2g}"
        * step,
        flush=True,
    )


def time_waves(device: str, shape: str, across: float, count: int, tolerance: float) -> None:
    label = f"{shape} of {across:g} wavelengths"
    time_plan(device, label, waves(across), make_points(shape, count), tolerance)


def short(device: str) -> None:
    """The first two are equally dense. On a CPU, each has a process that shows its memory."""
    large = 10**6 if device != "cpu" else 3 * 10**5
    cases = [
        ("sphere", 30, large, 1e-3),
        ("sphere", 30 * 10**0.5, 10 * large, 1e-3),
        ("sphere", 30, large, 1e-6),
        ("cube", 30, large, 1e-6),
        ("cube", 100, large, 1e-3),
    ]
    for case in cases + [("sphere", 100, 10**7, 1e-3)] * (device != "cpu"):
        if device != "cpu":
            time_waves(device, *case)
            continue
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(time_waves, (device, *case))


def digits(device: str) -> None:
    points = make_points("cube", 10**6 if device != "cpu" else 10**5)
    time_plan(device, "a step of laplace", ff.laplace(), points, 1e-12, step=True)
    for label, kernel in (
        ("yukawa", ff.yukawa(3)),
        ("stokeslet", ff.stokeslet()),
        ("2 wavelengths", waves(2)),
    ):
        time_plan(device, label, kernel, points, 1e-12)


def first(device: str) -> None:
    """A first call on a sphere of 20 wavelengths. All pairs are timed on some of the targets."""
    kernel, points = waves(20), make_points("sphere", 300_000)
    q, some = strengths(kernel, len(points)), slice(6000)
    ff.clear_cache()
    took, u = seconds(
        ff.evaluate, kernel, points, q, tolerance=1e-3, device=device, host_arrays=True
    )
    direct, exact = seconds(ff.direct_sum, kernel, points, q, points[some])
    direct *= len(points) / len(exact)
    print(f"farfold: {took:.3g} s, error {relative_error(u[some], exact):.2g}")
    print(f"direct_sum on the CPU: {direct:.3g} s, {direct / took:.3g} times as long")
    original = importlib.import_module("fmm3dpy").hfmm3d
    peer, out = seconds(original, eps=1e-3, zk=40 * np.pi, sources=points.T, charges=q, pg=1)
    error = relative_error(4 * np.pi * out.pot[some], exact)
    print(f"fmm3dpy: {peer:.3g} s, error {error:.2g}, {peer / took:.3g} times as long")


def switching(device: str) -> None:
    """The same calls to both modules, from a sphere to points around it."""
    random, count = np.random.default_rng(2), 100_000
    x = make_points("sphere", count).T
    q, v = random.normal(size=count), random.normal(size=(3, count))
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        "lfmm3d": ("l3ddir", {"charges": q, "dipvec": v, "pgt": 2}),
        "hfmm3d": ("h3ddir", {"zk": 20 * np.pi, "charges": q + 0j, "dipvec": v + 0j, "pgt": 1}),
        "stfmm3d": ("st3ddir", {"stoklet": v, "ifppregtarg": 2}),
        "emfmm3d": ("em3ddir", {"zk": 10.0, "e_current": v + 0j, "e_charge": q + 0j, "ifE": 1}),
    }
    for (name, (direct, given)), eps in itertools.product(cases.items(), (1e-3, 1e-6)):
        exact = getattr(fmm3d, direct)(sources=x, targets=1.1 * x[:, :SAMPLES], **given)
        call = given | {"eps": eps, "sources": x, "targets": 1.1 * x}
        ff.clear_cache()
        runs = [seconds(getattr(fmm3d, name), device=device, **call) for _ in range(2)]
        runs.append(seconds(getattr(importlib.import_module("fmm3dpy"), name), **call))
        errors = [
            max(
                relative_error(getattr(out, key)[..., :SAMPLES], value)
                for key, value in vars(exact).items()
            )
            for _, out in runs
        ]
        print(
            f"{name}, {eps:g}: first {runs[0][0]:.3g} s, again {runs[1][0]:.3g} s, "
            f"error {errors[1]:.2g}; fmm3dpy {runs[2][0]:.3g} s, error {errors[2]:.2g}",
            flush=True,
        )


CASES = {"short": short, "digits": digits, "first": first, "switching": switching}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parse_cases(parser, CASES)
    for name in arguments.cases:
        CASES[name](arguments.device)


if __name__ == "__main__":
    main()
