"""What each rank of test_mpi.py runs. Its argument names a backend."""

import signal
import sys
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
import pytest
from farfold.mpi import DistributedFmm, DistributedM2L
from mpi4py import MPI
from support import load_backend

# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
WORLD = MPI.COMM_WORLD
backend = load_backend(sys.argv[1])
random = np.random.default_rng(1)
CELLS = np.array([(level, *at) for level in range(4) for at in np.ndindex((2**level,) * 3)])
# Siblings are split, and the last rank is empty.
OWN = random.integers(WORLD.size - 1, size=len(CELLS)) == WORLD.rank


def check_agreement(kernel: ff.Kernel, period: tuple[int, int, int], *axes: int) -> None:
    operators = ff.Operators(kernel, 1.0, order=4, tolerance=1e-2)
    lists = ff.Interactions.from_cells(CELLS, period=period)
    options: dict[str, Any] = {"reduced_precision": False, "device": backend.device}
    single = ff.M2L(operators, lists, **options)
    plan = DistributedM2L(WORLD, operators, CELLS[:0], period=period, **options)
    plan.set_cells(backend.put(CELLS[OWN]))
    given = random.normal(size=(2, len(CELLS), *axes, 64)).astype(plan.dtype)
    for name in ("apply", "apply_transposed"):
        whole = backend.get(getattr(single, name)(backend.put(given), scale=2.0))
        part = getattr(plan, name)(backend.put(given[:, OWN]), scale=2.0)
        assert backend.holds(part)
        assert np.linalg.norm(backend.get(part) - whole[:, OWN]) < 1e-12 * np.linalg.norm(whole)
    assert WORLD.allreduce(sum(level.pairs for level in plan.levels)) == lists.pair_count
    assert WORLD.allreduce(plan.traffic.bytes_sent - plan.traffic.bytes_received) == 0
    assert (plan.traffic.bytes_sent > 0) == OWN.any()


def refused(text: str, call: Callable[..., object], *arguments: Any, **options: Any) -> None:
    with pytest.raises(ff.Error, match=text):
        call(*arguments, **options)


def on_one(odd: Any, usual: Any) -> Any:
    return odd if WORLD.rank == 1 else usual


def check_refusals() -> None:
    operators = ff.Operators(ff.laplace(), 1.0, order=3, tolerance=1e-2)
    cells = backend.put(CELLS[OWN])
    make = DistributedM2L
    refused("on rank 1: operators is", make, WORLD, on_one(None, operators), cells)
    refused("on rank 1: cells has shape", make, WORLD, operators, on_one(cells[:, :3], cells))
    refused("on rank 1: dtype", make, WORLD, operators, cells, dtype=on_one("int8", "float64"))
    refused(
        "on rank 1: CUDA device 99", make, WORLD, operators, cells, device=on_one("cuda:99", None)
    )
    refused("ranks differ", make, WORLD, operators, cells, dtype=on_one("float32", "float64"))
    refused("is owned by rank", make, WORLD, operators, CELLS)
    refused("must be an MPI.Intracomm", make, MPI.COMM_NULL, operators, cells)

    plan = DistributedM2L(WORLD, operators, cells)
    given = backend.put(np.ones((OWN.sum(), 27)))
    before = backend.get(plan.apply(given))
    refused("on rank 1: multipoles has shape", plan.apply, on_one(given[1:], given))
    refused("on rank 1: multipoles", plan.apply, on_one("text", given))
    refused("on rank 1: scale", plan.apply, given, scale=on_one("2", 1.0))
    refused("on rank 1: cells", plan.set_cells, on_one(None, cells))
    assert np.array_equal(backend.get(plan.apply(given)), before)


def check_interrupts() -> None:
    cells = backend.put(CELLS[OWN])
    plan = DistributedM2L(WORLD, ff.Operators(ff.laplace(), 1.0, order=3), cells)
    given = backend.put(np.ones((OWN.sum(), 27)))
    before = backend.get(plan.apply(given))

    class Stream:
        @property
        def ptr(self) -> int:
            signal.raise_signal(signal.SIGINT)
            return 0

    # Outside long work, the call ends first.
    if WORLD.rank == 1:
        with pytest.raises(KeyboardInterrupt):
            plan.apply(given, stream=Stream())
    else:
        plan.apply(given)

    def press(*_: object) -> None:
        if ff._core.is_polling():
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.raise_signal(signal.SIGINT)

    # Seconds of work, which polls every tenth of one.
    operators = ff.Operators(ff.stokeslet(), 1.0, order=9, tolerance=1e-8)
    if WORLD.rank == 1:
        signal.signal(signal.SIGALRM, press)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        with pytest.raises(KeyboardInterrupt):
            DistributedM2L(WORLD, operators, cells)
    else:
        refused("on rank 1: the call was interrupted", DistributedM2L, WORLD, operators, cells)
    assert np.array_equal(backend.get(plan.apply(given)), before)


def check_fmm() -> None:
    points, charges = random.random((4000, 3)), random.normal(size=(2, 4000))
    own = random.integers(WORLD.size - 1, size=len(points)) == WORLD.rank
    odd = WORLD.rank == 1
    refused(
        "on rank 1: tolerance", DistributedFmm, WORLD, ff.laplace(), tolerance="a" if odd else 0.1
    )
    fmm = DistributedFmm(WORLD, ff.laplace(), tolerance=1e-3)
    for dtype in ("float32", "float64"):
        x, q = backend.put(points[own].astype(dtype)), backend.put(charges[:, own].astype(dtype))
        refused("on rank 1: sources has shape", fmm.set_points, x[:, :1] if odd else x)
        fmm.set_points(x)
        refused("on rank 1: charges has shape", fmm.apply, q[:, 1:] if odd else q)
        refused("differ in having a gradient", fmm.apply, q, gradient=odd)
        refused("does not serve the virial", fmm.apply, q, virial=True)
        refused("does not serve linear", fmm.as_linear_operator)
        exact = ff.direct_sum(ff.laplace(), points.astype(dtype), charges, gradient=True)
        for found, whole in zip(fmm.apply(q, gradient=True), exact, strict=True):
            assert backend.holds(found)
            assert np.linalg.norm(backend.get(found) - whole[:, own]) <= 1e-3 * np.linalg.norm(
                whole
            )
    assert 0 < fmm.measured_error.potential < 1e-3
    assert 0 < fmm.traffic.boundary_cells < len(points) / 2
    fmm.set_targets(backend.put(np.full((1, 3), 2.0 + WORLD.rank)))
    exact = ff.direct_sum(ff.laplace(), points, abs(charges), np.full((1, 3), 2.0 + WORLD.rank))
    assert np.allclose(backend.get(fmm.apply(abs(q))), exact, rtol=2e-3)
    fmm.set_period((1, 1, 1))
    refused("call set_points", fmm.apply, q)


check_fmm()
check_agreement(ff.laplace(), (1, 1, 1))
check_agreement(ff.helmholtz(2.0), (0, 0, 0))
check_agreement(ff.stokeslet(), (0, 0, 0), 3)
check_refusals()
check_interrupts()
OUTLIVES_MPI = DistributedM2L(WORLD, ff.Operators(ff.laplace(), 1.0, order=2), CELLS[OWN])
MPI.Finalize()
refused("finalized", OUTLIVES_MPI.apply, np.ones((OWN.sum(), 8)))
