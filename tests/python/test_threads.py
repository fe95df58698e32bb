"""Threads, and kernels that are Python functions."""

import gc
import itertools
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, coulomb, error, full_level, inverse_distance, refused, uniform

POINTS = uniform(1, 1200, 3)


def test_other_threads_run_during_a_call() -> None:
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(POINTS)
    charges, out = uniform(2, 50, len(POINTS)), np.full((50, len(POINTS)), np.nan)
    started = threading.Event()

    def work() -> None:
        started.set()
        for _ in range(20):
            out[:] = np.nan
            fmm.apply(charges, out=out)

    # Right-hand sides are written first to last, so only a reader inside the call sees this.
    seen = False
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        started.wait()
        while not seen and not working.done():
            seen = np.isfinite(out[0, 0]) and np.isnan(out[-1, 0]) and np.isfinite(out[0, 0])
        working.result()
    assert seen


def test_threads_may_share_a_solver(backend: Backend) -> None:
    fmm, points = ff.Fmm(ff.laplace(), leaf_size=24), backend.put(POINTS)
    fmm.set_points(points)
    charges = uniform(3, 24, len(POINTS))

    def work(index: int) -> Any:
        if index % 4 == 0:
            fmm.set_points(points)
        return backend.get(fmm.apply(backend.put(charges[index])))

    with ThreadPoolExecutor(4) as pool:
        results = np.array(list(pool.map(work, range(len(charges)))))
    assert error(results, charges @ coulomb(POINTS, POINTS)) < 1e-4


def test_a_thread_that_calls_in_a_loop_lets_a_waiting_one_in() -> None:
    callers: list[int] = []
    fmm, charges = ff.Fmm(ff.laplace()), np.ones(2)
    fmm.set_points([[0, 0, 0], [0, 0, 2]])

    class Stream:
        """The default stream, which a call looks up during its turn."""

        @property
        def ptr(self) -> int:
            callers.append(threading.get_ident())
            time.sleep(0.001)
            return 0

    together = threading.Barrier(3)

    def work(_: int) -> None:
        together.wait()
        for _ in range(100):
            fmm.apply(charges, stream=Stream())

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert sum(a != b for a, b in itertools.pairwise(callers)) > 150


def test_a_signal_ends_the_wait_for_a_turn() -> None:
    inside, leave, main = threading.Event(), threading.Event(), threading.get_ident()
    leave.set()

    def function(x: float, y: float, z: float) -> float:
        inside.set()
        leave.wait()
        return z

    fmm, charges = ff.Fmm(ff.Kernel(function), order=2), np.array([1.0, 0.0])
    fmm.set_points([[0, 0, 0], [0, 0, 2]])
    inside.clear()
    leave.clear()
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(fmm.apply, charges)
        inside.wait()
        try:
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.05, signal.pthread_kill, (main, signal.SIGUSR1)).start()
                fmm.apply(charges)
        finally:
            leave.set()
            signal.signal(signal.SIGUSR1, previous)
    assert working.result().tolist() == fmm.apply(charges).tolist() == [0, 2]


def test_threads_may_share_the_operators_of_a_function() -> None:
    kernel = ff.Kernel(inverse_distance, homogeneity=-1, parity="even")
    operators, lists = ff.Operators(kernel, 1, order=2), ff.Interactions.from_cells(full_level(2))
    del kernel
    with ThreadPoolExecutor(3) as pool:
        methods = list(pool.map(lambda _: ff.M2L(operators, lists).levels[0].method, range(3)))
    assert methods == ["folded"] * 3


@pytest.mark.parametrize(
    ("function", "code", "message"),
    [
        (lambda x, y, z: {1: 1}[0], "invalid_argument", r"kernel 'mine' raised KeyError\(0\)"),
        (lambda x, y, z: sys.exit(3), "invalid_argument", "SystemExit"),
        (lambda x, y, z: None, "invalid_argument", "TypeError"),
        (lambda x, y, z: np.exp(1j * x), "invalid_argument", "complex"),
        (lambda x, y, z: np.complex64(1j), "invalid_argument", "complex"),
        (lambda x, y, z: np.nan, "not_finite", "kernel 'mine' returned"),
    ],
)
def test_faults_of_a_function_become_errors(function: Any, code: str, message: str) -> None:
    with refused(code, message):
        ff.evaluate(ff.Kernel(function, name="mine"), POINTS[:200], np.ones(200))


def test_traits_of_a_function() -> None:
    kernel = ff.Kernel(inverse_distance, parity=("even", "odd", "none"), at_zero=7)
    assert (kernel.parity, kernel.homogeneity) == (("even", "odd", "none"), None)
    assert ff.direct_sum(kernel, [[0, 0, 0], [0, 0, 2]], [1, 0]).tolist() == [7, 0.5]
    with refused("invalid_argument", "odd parity along y"):
        ff.M2L(ff.Operators(kernel, 1, order=2), ff.Interactions.from_cells(full_level(2)))
    with refused("unsupported", "gradient"):
        ff.direct_sum(kernel, POINTS[:2], [1, 0], gradient=True)


def test_a_plan_keeps_its_function_and_a_cycle_through_it_is_freed() -> None:
    class Owner:
        def __init__(self) -> None:
            self.fmm = ff.Fmm(ff.Kernel(self.function), order=2)
            self.fmm.set_points([[0, 0, 0], [0, 0, 2]])

        def function(self, x: float, y: float, z: float) -> float:
            return z

    owner = Owner()
    alive, linear = weakref.ref(owner), owner.fmm.linear()
    del owner
    gc.collect()
    assert linear.apply([1, 0]).tolist() == [0, 2]
    del linear
    gc.collect()
    assert alive() is None
