"""Times `Fmm.apply` with kernels that are traced from Python, beside the built-in ones.

The traced ones have a factor, so that none finds the code that was compiled for a built-in one.
Points are random in the unit cube. The kernels take turns, and each figure is the least of its
calls. `first s` is the set-up and the first call, which on a GPU compiles a traced kernel. The far
field costs them the same, so `x in pairs` compares `direct_sum`, on a tenth of the points.
"""

import argparse
import importlib
import itertools
import json
import time
from collections.abc import Callable, Iterator
from typing import Any

import farfold as ff
import numpy as np


def screened(x: Any, y: Any, z: Any) -> Any:
    r = np.sqrt(x * x + y * y + z * z)
    return np.exp(-r) / (4 * np.pi * r)


def oseen(x: Any, y: Any, z: Any) -> Any:
    r, v = np.sqrt(x * x + y * y + z * z), (x, y, z)
    return [[((i == j) / r + v[i] * v[j] / r**3) / (8 * np.pi) for j in range(3)] for i in range(3)]


def wave(r: Any, k: Any) -> Any:
    return np.exp(1j * k * r) / (4 * np.pi * r)


KERNELS = {
    "yukawa": (ff.yukawa(1), ff.kernel(screened)),
    "stokeslet": (ff.stokeslet(), ff.kernel(oseen)),
    "helmholtz": (ff.helmholtz(10), ff.radial_kernel(wave, parameters=[10])),
}


def rows(
    arguments: argparse.Namespace, name: str, dtype: str, tolerance: float
) -> Iterator[dict[str, Any]]:
    kernels = KERNELS[name]
    on_gpu = arguments.device == "cuda"
    xp = importlib.import_module("cupy" if on_gpu else "numpy")
    random, count = np.random.default_rng(0), arguments.n or (10**6 if on_gpu else 10**5)
    points = xp.asarray(random.random((count, 3)), dtype)
    shape = (count,) if kernels[0].source_components == 1 else (count, 3)
    charges = xp.asarray(random.uniform(-1, 1, shape), dtype) * (1j if kernels[0].is_complex else 1)
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    def timed(call: Callable[..., object], *inputs: Any, **options: Any) -> float:
        start = clock()
        call(*inputs, **options)
        if on_gpu:
            xp.cuda.get_current_stream().synchronize()
        return clock() - start

    plans = [ff.Fmm(kernel, tolerance=tolerance) for kernel in kernels]
    setup = [timed(fmm.set_points, points) for fmm in plans]
    for gradient in (False, True):
        times, direct = np.zeros((2, 2, 1 + arguments.repeats))
        for turn, i in itertools.product(range(1 + arguments.repeats), range(2)):
            times[i, turn] = timed(plans[i].apply, charges, gradient=gradient)
            direct[i, turn] = timed(
                ff.direct_sum, kernels[i], points[::10], charges[::10], gradient=gradient
            )
        yield {
            "kernel": name,
            "dtype": dtype,
            "tolerance": tolerance,
            "gradient": gradient,
            "first_seconds": round(setup[1] + times[1, 0], 3),
            "ms": round(1e3 * times[1].min(), 3),
            "times_built_in": round(times[1].min() / times[0].min(), 2),
            "times_in_pairs": round(direct[1].min() / direct[0].min(), 2),
            "error": plans[1]
            .estimate_error(charges, plans[1].apply(charges), samples=200)
            .potential,
        }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs CuPy")
    parser.add_argument("--kernel", choices=KERNELS, nargs="+", default=KERNELS)
    parser.add_argument("--n", type=int, help="points (default 100000, and 1000000 on cuda)")
    parser.add_argument("--repeats", type=int, default=5, help="for each figure")
    parser.add_argument("--cpu-time", action="store_true", help="the process's, on a busy machine")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    arguments = parser.parse_args()
    if arguments.repeats < 1 or (arguments.n is not None and arguments.n < 2):
        parser.error("--repeats must be at least 1, and --n at least 2")

    line = "{:15}{:9}{!s:11}{!s:9}{:>8}{:>10}{:>12}{:>12}{:>9}".format
    if not arguments.json:
        figures = "first s", "ms", "x built-in", "x in pairs", "error"
        print(line("kernel", "dtype", "tolerance", "gradient", *figures))
    accurate = True
    cases = itertools.product(arguments.kernel, (("float32", 1e-4), ("float64", 1e-6)))
    for name, (dtype, tolerance) in cases:
        for row in rows(arguments, name, dtype, tolerance):
            *fields, error = row.values()
            print(json.dumps(row) if arguments.json else line(*fields, f"{error:.1e}"), flush=True)
            accurate &= error <= tolerance
    return 0 if accurate else 1


if __name__ == "__main__":
    raise SystemExit(main())
