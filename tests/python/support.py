"""Array libraries behind one face, and sums by NumPy that judge the package."""

import contextlib
import dataclasses
import importlib
import importlib.util
import itertools
import math
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import farfold as ff
import numpy as np
import pytest

CPU = ("numpy-cpu", "torch-cpu", "jax-cpu")
CUDA = ("cupy-cuda", "torch-cuda", "jax-cuda")


@dataclasses.dataclass
class Backend:
    library: str
    device: str
    module: Any
    put: Callable[[Any], Any]
    get: Callable[[Any], Any]

    def holds(self, array: Any) -> bool:
        """Whether the array is of this library, and on this device."""
        like = self.put(np.zeros(1))
        return type(array) is type(like) and array.device == like.device


def need(present: object, what: str, *, for_gpu: bool) -> None:
    if present:
        return
    if for_gpu and os.environ.get("FARFOLD_REQUIRE_GPU") == "1":
        pytest.fail(f"FARFOLD_REQUIRE_GPU is set, but there is no {what}")
    pytest.skip(f"there is no {what}")


def need_gpu() -> None:
    need(ff.cuda_count(), "GPU", for_gpu=True)


def load_backend(name: str) -> Backend:
    library, device = name.split("-")
    on_gpu = device == "cuda"
    if on_gpu:
        need_gpu()
    module: Any = None
    with contextlib.suppress(ModuleNotFoundError):
        module = importlib.import_module(library)
    if module is None and not on_gpu and os.environ.get("FARFOLD_REQUIRE_LIBRARIES") == "1":
        pytest.fail(f"FARFOLD_REQUIRE_LIBRARIES is set, but there is no {library}")
    need(module, library, for_gpu=on_gpu)
    if library == "torch":
        need(not on_gpu or module.cuda.is_available(), "CUDA in PyTorch", for_gpu=True)
        return Backend(
            library, device, module, lambda a: module.tensor(a, device=device), _from_torch
        )
    if library == "jax":
        need(not on_gpu or module.default_backend() == "gpu", "CUDA in JAX", for_gpu=True)
        module.config.update("jax_enable_x64", True)
        place = module.devices("gpu" if on_gpu else "cpu")[0]
        return Backend(library, device, module, lambda a: module.device_put(a, place), np.array)
    return Backend(library, device, module, module.array, module.asnumpy if on_gpu else np.array)


def _from_torch(tensor: Any) -> Any:
    return tensor.cpu().numpy().copy()


@contextlib.contextmanager
def refused(code: str, message: str) -> Iterator[None]:
    with pytest.raises(ff.Error, match=message) as caught:
        yield
    assert caught.value.code is ff.ErrorCode[code]


def error(values: Any, exact: Any) -> float:
    assert values.shape == exact.shape
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def uniform(seed: int, *shape: int) -> Any:
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def coulomb(sources: Any, targets: Any) -> Any:
    """1 / r, [target, source], with 0 at distance zero."""
    squares = sum((targets[:, None, axis] - sources[:, axis]) ** 2 for axis in range(3))
    return np.where(squares > 0, squares, np.inf) ** -0.5


def coulomb_gradient(sources: Any, targets: Any, charges: Any) -> Any:
    weights = coulomb(sources, targets) ** 3 * charges
    return weights @ sources - weights.sum(axis=1)[:, None] * targets


def lopsided(x: Any, y: Any, z: Any) -> Any:
    """Homogeneous of degree -1, with no symmetry."""
    r = (x * x + y * y + z * z) ** 0.5
    return (1 + (0.5 * x + 0.3 * y - 0.2 * z) / r) / r


def lopsided_kernel() -> ff.Kernel:
    return ff.Kernel(lopsided, name="lopsided", homogeneity=-1)


def full_level(level: int) -> Any:
    return np.array([(level, *cell) for cell in itertools.product(range(2**level), repeat=3)])


def cell_nodes(order: int) -> Any:
    """[node, axis], in a cell of width 1 about the origin."""
    roots = [-math.cos((2 * i + 1) * math.pi / (2 * order)) / 2 for i in range(order)]
    return np.array(list(itertools.product(roots, repeat=3)))


def operator(function: Any, order: int, width: float, offset: Any) -> Any:
    """[source node, target node]"""
    nodes = cell_nodes(order)
    r = (nodes[None, :] - nodes[:, None] - offset) * width
    return function(r[..., 0], r[..., 1], r[..., 2])


def inverse_distance(x: Any, y: Any, z: Any) -> Any:
    return (x * x + y * y + z * z) ** -0.5


def standard_pairs(sources: Any, targets: Any) -> Any:
    """(target indices, source indices)"""
    s, t = sources[None, :], targets[:, None]
    apart = np.abs(s[..., 1:] - t[..., 1:]).max(axis=2) > 1
    parents_touch = np.abs(s[..., 1:] // 2 - t[..., 1:] // 2).max(axis=2) <= 1
    return np.nonzero((s[..., 0] == t[..., 0]) & apart & parents_touch)


def far_field(function: Any, order: int, sources: Any, targets: Any, multipoles: Any) -> Any:
    """M2L on the standard lists, for a root of width 1."""
    locals_ = np.zeros((len(targets), order**3))
    for t, s in zip(*standard_pairs(sources, targets), strict=True):
        offset = sources[s, 1:] - targets[t, 1:]
        locals_[t] += multipoles[s] @ operator(function, order, 0.5 ** targets[t, 0], offset)
    return locals_


def mpi_environment() -> dict[str, str]:
    """The variables for a process that uses MPI. Skips the test if there is no MPI."""
    if not shutil.which("mpirun") or not importlib.util.find_spec("mpi4py"):
        pytest.skip("there is no mpirun, or no mpi4py")
    lines = (Path(__file__).parents[1] / "mpi" / "environment").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if not line.startswith("#"))
