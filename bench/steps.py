"""Times a step of a simulation on a GPU: `set_points` and `apply` with the gradient, from CuPy.

Usage: steps.py [CASE ...]
"""

import argparse
import importlib
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import farfold as ff
import numpy as np

from inputs import System, cube, plummer, water

cupy: Any = importlib.import_module("cupy")


class Case(NamedTuple):
    make: Callable[[np.random.Generator], System]
    dtype: str
    tolerance: float


CASES = {
    "cube-f32": Case(partial(cube, 10**6), "float32", 1e-3),
    "cube-f64-coarse": Case(partial(cube, 10**6), "float64", 1e-4),
    "cube-f64": Case(partial(cube, 10**6), "float64", 1e-6),
    "cube-small": Case(partial(cube, 10**4), "float32", 1e-4),
    "plummer": Case(partial(plummer, 10**7), "float32", 1e-3),
    "water-small": Case(partial(water, 32), "float32", 1e-4),
    "water": Case(partial(water, 69), "float32", 1e-4),
}


def milliseconds(work: Callable[[], object], repeats: int = 30) -> float:
    """The median, each call from an idle device to an idle device."""
    times = []
    for _ in range(repeats):
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        work()
        cupy.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


class Simulation:
    """Two sets of points take turns, so that no step can reuse the tree of the one before."""

    def __init__(self, system: System, dtype: str, tolerance: float, **options: Any) -> None:
        self.points = cupy.asarray(system.points.astype(dtype))
        self.other = cupy.asarray(system.points[:, [1, 2, 0]].astype(dtype, order="C"))
        self.charges = cupy.asarray(system.charges.astype(dtype))
        self.period = system.period
        self.fmm = ff.Fmm(ff.laplace(), tolerance=tolerance, period=system.period, **options)
        for _ in range(4):
            self.step()

    def set_points(self) -> None:
        self.points, self.other = self.other, self.points
        self.fmm.set_points(self.points)

    def apply(self, check: bool = True) -> Any:
        return self.fmm.apply(self.charges, gradient=True, check=check)

    def step(self, check: bool = True) -> Any:
        self.set_points()
        return self.apply(check)

    def errors(self, samples: int = 1000) -> list[float]:
        """Of a step's potential and gradient. The errors are sampled, and the norms are not."""
        fields = [field.astype(float) for field in self.step()]
        points, charges = self.points.astype(float), self.charges.astype(float)
        picks = cupy.asarray(np.random.default_rng(1).choice(len(points), samples, replace=False))
        sums = ff.direct_sum(
            ff.laplace(), points, charges, points[picks], gradient=True, period=self.period
        )
        return [
            math.sqrt(((field[picks] - exact) ** 2).mean() / (field**2).mean())
            for field, exact in zip(fields, sums, strict=True)
        ]


def report(name: str, simulation: Simulation) -> None:
    parts: dict[str, Callable[[], object]] = {
        "step": simulation.step,
        "unchecked": partial(simulation.step, check=False),
        "set_points": simulation.set_points,
        "apply": simulation.apply,
    }
    times = ", ".join(f"{part} {milliseconds(work):.3g}" for part, work in parts.items())
    potential, gradient = simulation.errors()
    levels = simulation.fmm.levels
    plan = f"order {levels[-1].order}, rank {levels[-1].rank}" if levels else "all pairs near"
    print(f"{name}: {times} ms; {plan}; errors {potential:.2g}, {gradient:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    names = parser.parse_args().cases
    if unknown := [name for name in names if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}: choose from {', '.join(CASES)}")
    for name in names:
        make, dtype, tolerance = CASES[name]
        report(name, Simulation(make(np.random.default_rng(0)), dtype, tolerance))


if __name__ == "__main__":
    main()
