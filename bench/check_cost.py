"""Times what the check adds to a product, and what refining costs beside the direct sum.

Usage: check_cost.py [--device cpu|cuda] [--no-refining]
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
RANDOM = np.random.default_rng(0)
HARD_POINTS = 300_000


class Machine:
    def __init__(self, device: str) -> None:
        self.on_gpu = device == "cuda"
        self.module: Any = importlib.import_module("cupy" if self.on_gpu else "numpy")

    def seconds(self, work: Callable[..., object], *arguments: Any, **options: Any) -> float:
        start = time.perf_counter()
        work(*arguments, **options)
        if self.on_gpu:
            self.module.cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start


def time_the_check(machine: Machine, dtype: str, tolerance: float) -> None:
    """Checked and unchecked calls take turns, on new charges each time."""
    points = machine.module.asarray(RANDOM.random((1_000_000, 3)), dtype)
    fmm = ff.Fmm(ff.laplace(), tolerance=tolerance)
    fmm.set_points(points)
    charges = machine.module.asarray(RANDOM.uniform(-1, 1, len(points)), dtype)
    out = fmm.apply(charges, gradient=True)
    times: dict[bool, list[float]] = {True: [], False: []}
    for _ in range(200 if machine.on_gpu else 15):
        charges = machine.module.roll(charges, 1)
        machine.seconds(lambda: None)
        for check, taken in times.items():
            taken.append(machine.seconds(fmm.apply, charges, gradient=True, check=check, out=out))
    ratio = statistics.median(np.divide(times[True], times[False]))
    print(
        f"{dtype} {tolerance:g}: {1e3 * statistics.median(times[True]):.4g} ms, {ratio:.3f} times"
        f" the unchecked call; order {fmm.levels[0].order}; {fmm.measured_error}"
    )


def time_refining(
    machine: Machine, name: str, kernel: ff.Kernel, *problem: Array, gradient: bool = False
) -> None:
    """The direct sum is timed at a hundredth of the targets on a CPU."""
    sources, charges, targets = map(machine.module.asarray, problem)
    fmm = ff.Fmm(kernel)
    fmm.set_points(sources, targets)
    first = machine.seconds(fmm.apply, charges, gradient=gradient)
    again = machine.seconds(fmm.apply, charges, gradient=gradient)
    step = 1 if machine.on_gpu else 100
    some = targets[::step].copy()
    direct = step * machine.seconds(
        ff.direct_sum, kernel, sources, charges, some, gradient=gradient
    )
    print(
        f"{name}: first {first:.3g} s, {first / direct:.3g} of the direct sum's {direct:.3g} s;"
        f" again {again / direct:.3g}; order {fmm.levels[0].order}; {fmm.measured_error}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--no-refining", action="store_true")
    arguments = parser.parse_args()
    machine = Machine(arguments.device)
    time_the_check(machine, "float32", 1e-3)
    time_the_check(machine, "float64", 1e-6)
    if arguments.no_refining:
        return

    cube, other = RANDOM.random((2, HARD_POINTS, 3))
    ions = np.indices((67,) * 3).reshape(3, -1).T.astype(float)
    salt = (-1.0) ** ions.sum(axis=1)
    time_refining(machine, "salt", ff.laplace(), ions, salt, ions, gradient=True)
    atoms = (cube[::3, None] + RANDOM.normal(0, 0.005, (HARD_POINTS // 3, 3, 3))).reshape(-1, 3)
    neutral = np.tile([-2.0, 1.0, 1.0], HARD_POINTS // 3)
    beside = other + np.array([1.5, 0, 0])
    time_refining(machine, "molecules", ff.laplace(), atoms, neutral, beside, gradient=True)
    plane = other * np.array([1, 1, 0]) + np.array([0, 0, 1.2])
    time_refining(machine, "Gaussian tail", ff.gaussian(0.05), cube, np.ones(HARD_POINTS), plane)
    for kappa in 10, 30:
        time_refining(machine, f"screened, kappa {kappa}", ff.yukawa(kappa), atoms, neutral, beside)


if __name__ == "__main__":
    main()
