"""The microseconds that a call from Python adds to the C++ time, for each array library present.

A clock in the extension runs around the C++ call, and around the wait for the device that ends a
call on JAX's arrays. The overhead is the wall time of the whole Python call, with freeing its
result, less that clock's. Each call begins on an idle device. A figure is the median of the means
of 32 calls, since JAX's results are allocated up to 32 at a time.

A call on JAX's arrays makes its next result while the GPU works, which shortens the wait. So there
the C++ time is that of 32 more calls, which all write to one array that exists already.
"""

import argparse
import dataclasses
import functools
import importlib
import importlib.util
import json
import statistics
import time
import unittest.mock
from collections.abc import Callable, Iterator
from typing import Any

import farfold as ff
import numpy as np
from farfold import _core, _spares

GROUP = 32


@dataclasses.dataclass
class Arrays:
    library: str
    device: str
    make: Callable[[Any], Any]
    """From a NumPy array."""


def present() -> Iterator[Arrays]:
    def load(name: str) -> Any:
        return importlib.import_module(name) if importlib.util.find_spec(name) else None

    gpu = ff.cuda_count() > 0
    yield Arrays("numpy", "cpu", np.array)
    if gpu and (cupy := load("cupy")):
        yield Arrays("cupy", "cuda", cupy.array)
    if torch := load("torch"):
        yield Arrays("torch", "cpu", torch.tensor)
        if gpu and torch.cuda.is_available():
            yield Arrays("torch", "cuda", lambda array: torch.tensor(array, device="cuda"))
    if jax := load("jax"):
        yield Arrays("jax", "cpu", lambda array: jax.device_put(array, jax.devices("cpu")[0]))
        if gpu and jax.default_backend() == "gpu":
            yield Arrays("jax", "cuda", jax.device_put)


def time_group(call: Callable[[], object], device: str) -> tuple[float, float]:
    """The mean wall time and the mean C++ time, in microseconds."""
    wall, inside = 0.0, 0.0
    for _ in range(GROUP):
        if device == "cuda":
            _core.synchronize(0, 0)
        before = _core.library_seconds()
        start = time.perf_counter()
        call()
        wall += time.perf_counter() - start
        inside += _core.library_seconds() - before
    return 1e6 * wall / GROUP, 1e6 * inside / GROUP


def measure(call: Callable[[], object], arrays: Arrays, calls: int) -> tuple[float, float]:
    """The C++ time and the overhead, in microseconds."""
    cpp, added = [], []
    existing = functools.cache(lambda jax, kind: jax.empty(*kind).block_until_ready())

    def take_existing(_: object, jax: Any, kind: Any, _stream: int) -> tuple[Any, object]:
        array = existing(jax, kind)
        return array, _core.borrow(array.unsafe_buffer_pointer(), array.nbytes)

    for _ in range(0, calls, GROUP):
        wall, inside = time_group(call, arrays.device)
        if (arrays.library, arrays.device) == ("jax", "cuda"):
            with unittest.mock.patch.object(_spares.Spares, "take", take_existing):
                inside = time_group(call, arrays.device)[1]
        cpp.append(inside)
        added.append(wall - inside)
    return statistics.median(cpp), statistics.median(added)


def rows(arrays: Arrays, points: int, level: int, calls: int) -> Iterator[dict[str, Any]]:
    random = np.random.default_rng(1)
    fmm = ff.Fmm(ff.laplace(), tolerance=1e-3)
    fmm.set_points(arrays.make(random.random((points, 3), np.float32)))
    cells = np.insert(np.indices([2**level] * 3).reshape(3, -1).T, 0, level, axis=1)
    operators = ff.Operators(ff.laplace(), 1.0, order=4, tolerance=1e-3)
    m2l = ff.M2L(
        operators, ff.Interactions.from_cells(cells), dtype="float32", device=arrays.device
    )
    cases: list[tuple[str, Any, tuple[int, ...]]] = [
        ("M2L.apply", m2l.apply, (len(cells), operators.nodes)),
        ("Fmm.apply", fmm.apply, (points,)),
        ("Fmm.apply, gradient", functools.partial(fmm.apply, gradient=True), (points,)),
    ]
    for name, apply, shape in cases:
        given = arrays.make(random.random(shape, np.float32))
        # JAX's arrays are immutable.
        for out in (None,) if arrays.library == "jax" else (None, apply(given)):
            cpp, overhead = measure(functools.partial(apply, given, out=out), arrays, calls)
            yield {
                "library": arrays.library,
                "device": arrays.device,
                "call": name,
                "out": out is not None,
                "cpp_us": round(cpp, 1),
                "overhead_us": round(overhead, 1),
            }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--calls", type=int, default=2048, help="for each figure")
    parser.add_argument("--points", type=int, default=1000, help="of the FMM")
    parser.add_argument("--level", type=int, default=2, choices=range(2, 9), help="of M2L's cells")
    parser.add_argument("--device", dest="only", choices=("cpu", "cuda"), help="by default both")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    arguments = parser.parse_args()
    if arguments.calls < 1 or arguments.points < 1:
        parser.error("--calls and --points must be at least 1")

    line = "{:8}{:7}{:20}{!s:6}{:>8}{:>13}".format
    if not arguments.json:
        print(line("library", "device", "call", "out", "C++ us", "overhead us"))
    for arrays in present():
        if arguments.only not in (None, arrays.device):
            continue
        for row in rows(arrays, arguments.points, arguments.level, arguments.calls):
            print(json.dumps(row) if arguments.json else line(*row.values()), flush=True)


if __name__ == "__main__":
    main()
