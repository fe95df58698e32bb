"""The microseconds that a call from Python adds to the C++ time, for each array library present.

A clock in the extension runs around the C++ call. The overhead is the wall time of the whole Python
call, with freeing its result, less that clock's. Each call begins on an idle device. A figure is
the median of the means of groups of 8 calls. A call on JAX's arrays ends by waiting for the device,
which counts as overhead.
"""

import argparse
import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import json
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import farfold as ff
import numpy as np
from farfold import _arguments, _core

GROUP = 8
PASSES = 8
"""Over all calls, so that a busy moment on the host does not fall on one figure."""


@dataclasses.dataclass
class Arrays:
    library: str
    device: str
    make: Callable[[Any], Any]
    """From a NumPy array."""
    new_stream: Callable[[], Any] | None = None
    make_current: Callable[[Any], Any] | None = None
    """A context in which a stream is the library's current one."""


def present() -> Iterator[Arrays]:
    def load(name: str) -> Any:
        return importlib.import_module(name) if importlib.util.find_spec(name) else None

    gpu = ff.cuda_count() > 0
    yield Arrays("numpy", "cpu", np.array)
    if gpu and (cupy := load("cupy")):
        yield Arrays("cupy", "cuda", cupy.array, cupy.cuda.Stream, lambda stream: stream)
    if torch := load("torch"):
        yield Arrays("torch", "cpu", torch.tensor)
        if gpu and torch.cuda.is_available():
            on_gpu = functools.partial(torch.tensor, device="cuda")
            yield Arrays("torch", "cuda", on_gpu, torch.cuda.Stream, torch.cuda.stream)
    if jax := load("jax"):
        yield Arrays("jax", "cpu", lambda array: jax.device_put(array, jax.devices("cpu")[0]))
        if gpu and jax.default_backend() == "gpu":
            yield Arrays("jax", "cuda", jax.device_put)


def measure(
    call: Callable[[], object], arrays: Arrays, calls: int, stream: Any
) -> list[tuple[float, float]]:
    """The mean C++ time and the mean overhead of each group, in microseconds."""
    queue = _core.Queue(0, 0 if stream is None else _arguments.stream_handle(stream))

    def sample() -> tuple[float, float]:
        if arrays.device == "cuda":
            queue.synchronize()
        before = _core.library_seconds()
        start = time.perf_counter()
        call()
        wall = time.perf_counter() - start
        inside = _core.library_seconds() - before
        return 1e6 * inside, 1e6 * (wall - inside)

    groups = [[sample() for _ in range(GROUP)] for _ in range(0, calls, GROUP)]
    return [(cpp, added) for cpp, added in np.mean(groups, axis=1).tolist()]


def cases(arrays: Arrays, count: int, level: int, stream: Any) -> dict[str, Callable[[Any], Any]]:
    """Each call, as a function of `out`."""
    random = np.random.default_rng(1)

    def values(*shape: int) -> Any:
        return arrays.make(random.random(shape, np.float32))

    on_host = random.random((count, 3), np.float32)
    points, charges, dipoles = arrays.make(on_host), values(count), values(count, 3)
    fmm = ff.Fmm(ff.laplace(), tolerance=1e-3)
    fmm.set_points(points)

    grid = [2**level] * 3
    cells = np.insert(np.indices(grid).reshape(3, -1).T, 0, level, axis=1)
    operators = ff.Operators(ff.laplace(), 1.0, order=4, tolerance=1e-3)
    expansions = values(len(cells), operators.nodes)
    lists = ff.Interactions.from_cells(cells)
    m2l = ff.M2L(operators, lists, dtype="float32", device=arrays.device)
    stages = ff.Stages(operators, (0, 0, 0), cells, dtype="float32", device=arrays.device)
    stages.set_points(
        on_host, np.ravel_multi_index(tuple((on_host * 2**level).astype(int).T), grid)
    )
    return {
        "M2L.apply": lambda out: m2l.apply(expansions, out=out, stream=stream),
        "Stages.p2m": lambda out: stages.p2m(charges, out=out, stream=stream),
        "Stages.l2p": lambda out: stages.l2p(expansions, out=out, stream=stream),
        "Fmm.apply": lambda out: fmm.apply(charges, out=out, stream=stream),
        "Fmm.apply, gradient": lambda out: fmm.apply(
            charges, gradient=True, out=out, stream=stream
        ),
        "Fmm.apply, all fields": lambda out: fmm.apply(
            charges, dipoles=dipoles, gradient=True, hessian=True, out=out, stream=stream
        ),
        "Fmm.set_points": lambda _: fmm.set_points(points, stream=stream),
    }


def rows(
    arrays: Arrays, points: int, level: int, calls: int, streams: str
) -> Iterator[dict[str, Any]]:
    stream = None if streams == "default" or arrays.new_stream is None else arrays.new_stream()
    with contextlib.ExitStack() as stack:
        if streams == "current" and arrays.make_current is not None:
            stack.enter_context(arrays.make_current(stream))
        given = stream if streams == "given" else None
        variants = {}
        for name, call in cases(arrays, points, level, given).items():
            variants[name, False] = functools.partial(call, None)
            result = call(None)
            if result is not None and arrays.library != "jax":  # JAX's arrays are immutable
                variants[name, True] = functools.partial(call, result)
        groups: dict[tuple[str, bool], list[tuple[float, float]]] = {key: [] for key in variants}
        for _ in range(PASSES):
            for key, variant in variants.items():
                groups[key] += measure(variant, arrays, math.ceil(calls / PASSES), stream)
    for (name, has_out), means in groups.items():
        cpp, overhead = map(statistics.median, zip(*means, strict=True))
        yield {
            "library": arrays.library,
            "device": arrays.device,
            "call": name,
            "out": has_out,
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
    parser.add_argument(
        "--library", choices=("numpy", "cupy", "torch", "jax"), help="by default all"
    )
    parser.add_argument(
        "--stream",
        choices=("default", "current", "given"),
        default="default",
        help="for CuPy and PyTorch on a GPU: a new stream is made current, or given to each call",
    )
    parser.add_argument("--json", action="store_true", help="print one object a line")
    arguments = parser.parse_args()
    if arguments.calls < 1 or arguments.points < 1:
        parser.error("--calls and --points must be at least 1")

    line = "{:8}{:7}{:23}{!s:6}{:>8}{:>13}".format
    if not arguments.json:
        print(line("library", "device", "call", "out", "C++ us", "overhead us"))
    for arrays in present():
        if arguments.only not in (None, arrays.device):
            continue
        if arguments.library not in (None, arrays.library):
            continue
        if arguments.stream != "default" and arrays.new_stream is None:
            continue
        for row in rows(
            arrays, arguments.points, arguments.level, arguments.calls, arguments.stream
        ):
            print(json.dumps(row) if arguments.json else line(*row.values()), flush=True)


if __name__ == "__main__":
    main()
