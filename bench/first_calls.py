"""Times what a first call meets: `evaluate`, set-up and NVRTC, in double, for points in a cube.

Usage: first_calls.py [--device cuda] [--cpu-time] [PART ...]
"""

import argparse
import importlib
import itertools
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import farfold as ff
import numpy as np

from inputs import cube


class Bench:
    def __init__(self, device: str, cpu_time: bool, count: int) -> None:
        self.on_gpu, self.count = device == "cuda", count
        self.arrays: Any = importlib.import_module("cupy") if self.on_gpu else np
        self.clock = time.process_time if cpu_time else time.perf_counter
        self.random = np.random.default_rng(0)

    def system(self, count: int, kernel: ff.Kernel | None = None) -> tuple[Any, Any]:
        """Points, and neutral charges that suit the kernel."""
        components = kernel.source_components if kernel else 1
        charges = self.random.uniform(-1, 1, (count, components)).squeeze()
        points = cube(count, self.random).points
        return self.arrays.asarray(points), self.arrays.asarray(charges - charges.mean(axis=0))

    def milliseconds(self, work: Callable[[], object], repeats: int = 1) -> float:
        """The median. Each kind of call here waits for its result."""
        times = []
        for _ in range(repeats):
            if self.on_gpu:
                self.arrays.cuda.runtime.deviceSynchronize()
            start = self.clock()
            work()
            times.append(self.clock() - start)
        return 1e3 * statistics.median(times)

    def loop(self, call: Callable[..., object], count: int, repeats: int) -> float:
        """Of `call(points, charges)`, where three systems take turns."""
        systems = itertools.cycle([self.system(count) for _ in range(3)])
        self.milliseconds(lambda: call(*next(systems)), 3)
        return self.milliseconds(lambda: call(*next(systems)), repeats)


KERNELS: dict[str, Callable[[], ff.Kernel]] = {
    "laplace": ff.laplace,
    "matern": partial(ff.matern, 1.5, 0.2),
    "traced": partial(ff.radial_kernel, lambda r: np.exp(-r) / r),
}


def calls(make: Callable[[], ff.Kernel], tolerance: float) -> list[Callable[..., object]]:
    """`evaluate` with a kernel that is made anew, and a kept plan's step."""
    fmm = ff.Fmm(make(), tolerance=tolerance)

    def step(points: Any, charges: Any) -> object:
        fmm.set_points(points)
        return fmm.apply(charges)

    return [lambda *system: ff.evaluate(make(), *system, tolerance=tolerance), step]


def repeated(bench: Bench) -> None:
    for name, make in KERNELS.items():
        again, kept = (bench.loop(call, bench.count, 9) for call in calls(make, 1e-6))
        print(f"{name} at 1e-6: evaluate {again:.3g} ms, kept {kept:.3g} ms: {again / kept:.2f}")


def matern(bench: Bench) -> None:
    def call(*system: Any) -> object:
        return ff.evaluate(ff.matern(1.5, bench.random.uniform(0.19, 0.21)), *system)

    each = bench.loop(call, bench.count, 21)
    print(f"a new length each call: {each:.3g} ms, and {ff.cache_bytes() / 1e6:.0f} MB cached")


def small(bench: Bench) -> None:
    box: dict[str, Any] = {"period": (1, 1, 1)}
    kernels = [ff.laplace(), ff.matern(1.5, 0.2), ff.helmholtz(10), ff.stokeslet()]
    periodic = [ff.laplace(), ff.stokeslet(), ff.gaussian(0.1)]
    for kernel, options in [(k, {}) for k in kernels] + [(k, box) for k in periodic]:
        arguments = kernel, *bench.system(300, kernel)
        once, direct = (partial(f, *arguments, **options) for f in (ff.evaluate, ff.direct_sum))
        exact, again = bench.milliseconds(direct, 15), bench.milliseconds(once, 15)
        ff.clear_cache()
        print(
            f"{kernel.name}{', periodic' if options else ''}: evaluate {again:.3g} ms "
            f"({bench.milliseconds(once):.3g} with an empty cache), direct_sum {exact:.3g} ms"
        )


def sweep(bench: Bench) -> None:
    print("laplace at 1e-6, in ms: points, evaluate with an empty cache, again, kept, direct_sum")
    largest = 200_000 if bench.on_gpu else 20_000
    for count in (1000, 2000, 5000, 10_000, 20_000, 35_000, 50_000, 100_000, 200_000):
        system, (once, step) = bench.system(count), calls(ff.laplace, 1e-6)
        ff.clear_cache()
        times = [bench.milliseconds(partial(once, *system))]
        times += [bench.loop(call, count, 3) for call in (once, step)]
        if count <= largest:
            times.append(bench.milliseconds(partial(ff.direct_sum, ff.laplace(), *system), 3))
        print(f"{count:8}", *(f"{each:9.3g}" for each in times))


def stresslet(bench: Bench) -> None:
    points, _ = bench.system(100_000)
    start = time.process_time()
    wall = bench.milliseconds(partial(ff.Fmm(ff.stresslet(), tolerance=1e-6).set_points, points))
    print(f"set-up at 1e-6: {wall / 1e3:.3g} s, and {time.process_time() - start:.3g} CPU seconds")


def nvrtc(bench: Bench) -> None:
    """A call in float compiles its own near field, and the check's in double."""
    if not bench.on_gpu:
        return print("the CPU compiles nothing")
    for kernel in (ff.helmholtz(1), ff.stresslet()):
        points, charges = (array.astype("float32") for array in bench.system(300, kernel))
        fmm = ff.Fmm(kernel)
        fmm.set_points(points)
        dipoles = bench.arrays.stack([charges] * 3, axis=-1)
        first = bench.milliseconds(partial(fmm.apply, charges, dipoles=dipoles, hessian=True))
        print(f"{kernel.name} with dipoles and Hessians, in float: {first / 1e3:.3g} s")
    return None


PARTS = {part.__name__: part for part in (repeated, matern, small, sweep, stresslet, nvrtc)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--n", type=int, help="points of the first two parts: 1e6, or on a CPU 1e5")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    given = parser.parse_args()
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}: choose from {', '.join(PARTS)}")
    count = given.n or (10**6 if given.device == "cuda" else 10**5)
    bench = Bench(given.device, given.cpu_time, count)
    ff.direct_sum(ff.laplace(), *bench.system(300))  # starts CUDA, or the threads
    for name in given.parts:
        print(f"== {name}")
        PARTS[name](bench)


if __name__ == "__main__":
    main()
