"""Times a step of a simulation on a GPU: `set_points` and `apply` with the gradient, from CuPy.

Usage: steps.py [CASE ...]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cases import parse_cases
from inputs import DODECAHEDRON, System, cube, plummer, water
from simulations import Excluded, Simulation, Softened, Strained, WithVirial, cupy


class Case(NamedTuple):
    make: Callable[[np.random.Generator], System]
    dtype: str
    tolerance: float
    kind: type[Simulation] = Simulation


CASES = {
    "cube-f32": Case(partial(cube, 10**6), "float32", 1e-3),
    "cube-f64-coarse": Case(partial(cube, 10**6), "float64", 1e-4),
    "cube-f64": Case(partial(cube, 10**6), "float64", 1e-6),
    "cube-small": Case(partial(cube, 10**4), "float32", 1e-4),
    "plummer": Case(partial(plummer, 10**7), "float32", 1e-3),
    "water-small": Case(partial(water, 32), "float32", 1e-4),
    "water": Case(partial(water, 69), "float32", 1e-4),
    "dodecahedron": Case(partial(water, 69, shape=DODECAHEDRON), "float32", 1e-4),
    "strained": Case(partial(water, 32), "float32", 1e-4, Strained),
    "excluded": Case(partial(water, 69), "float32", 1e-4, Excluded),
    "virial": Case(partial(water, 69), "float32", 1e-4, WithVirial),
    "softened": Case(partial(plummer, 10**6), "float32", 1e-4, Softened),
}


def milliseconds(
    work: Callable[[], object], repeats: int = 30, before: Callable[[], object] = lambda: None
) -> float:
    """The median, each call from an idle device to an idle device. `before` is not timed."""
    times = []
    for _ in range(repeats):
        before()
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        work()
        cupy.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def ratio(simulation: Simulation, plain: Simulation) -> str:
    """Of their steps, which take turns so that both meet the same clocks."""
    turns = [
        [milliseconds(each.step, 10, each.move) for each in (simulation, plain)] for _ in range(5)
    ]
    own, other = np.median(turns, axis=0)
    return f"{own / other:.3g} times a plain step of {other:.3g} ms"


def report(name: str, simulation: Simulation, plain: Simulation | None = None) -> None:
    parts: dict[str, Callable[[], object]] = {
        "step": simulation.step,
        "unchecked": partial(simulation.step, check=False),
        "set_points": simulation.set_points,
        "apply": simulation.apply,
    }
    times = {part: milliseconds(work, before=simulation.move) for part, work in parts.items()}
    facts = [", ".join(f"{part} {took:.3g}" for part, took in times.items()) + " ms"]
    if plain:
        facts.append(ratio(simulation, plain))
    errors = ", ".join(f"{error:.2g}" for error in simulation.errors())
    levels = simulation.fmm.levels
    plan = f"order {levels[-1].order}, rank {levels[-1].rank}" if levels else "all pairs near"
    print(f"{name}: {'; '.join(facts)}; {plan}; errors {errors}", flush=True)


def main() -> None:
    for name in parse_cases(argparse.ArgumentParser(description=__doc__), CASES).cases:
        make, dtype, tolerance, kind = CASES[name]
        given = make(np.random.default_rng(0)), dtype, tolerance
        report(name, kind(*given), None if kind is Simulation else Simulation(*given))


if __name__ == "__main__":
    main()
