"""Ctrl-C and other signals in long calls, and forks."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator

import farfold as ff
import numpy as np
import pytest
from support import coulomb, error, load_backend, need_gpu, refused, uniform

# All pairs of these would take many minutes.
MANY = uniform(1, 2_000_000, 3)
FEW = MANY[:500]


@contextlib.contextmanager
def signalled(action: Callable[[], object]) -> Iterator[None]:
    """Runs `action` in a signal's handler, once the extension polls for it."""

    def handle(*_: object) -> None:
        if ff._core.is_polling():
            signal.setitimer(signal.ITIMER_REAL, 0)
            action()

    previous = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def press_ctrl_c() -> None:
    signal.raise_signal(signal.SIGINT)


def assert_works(fmm: ff.Fmm) -> None:
    fmm.set_points(FEW)
    assert error(fmm.apply(FEW[:, 0]), coulomb(FEW, FEW) @ FEW[:, 0]) < 1e-4


def all_near() -> ff.Fmm:
    fmm = ff.Fmm(ff.laplace(), near_radius=10)
    fmm.set_points(MANY)
    return fmm


@pytest.mark.parametrize("name", ["numpy-cpu", "jax-cpu"])
def test_ctrl_c_ends_a_direct_sum(name: str) -> None:
    points = load_backend(name).put(MANY)
    with signalled(press_ctrl_c), pytest.raises(KeyboardInterrupt):
        ff.direct_sum(ff.laplace(), points, points[:, 0])


def test_ctrl_c_ends_a_product_and_the_plan_still_works() -> None:
    fmm = all_near()
    with signalled(press_ctrl_c), pytest.raises(KeyboardInterrupt):
        fmm.apply(MANY[:, 0])
    assert_works(fmm)


def test_ctrl_c_ends_a_set_up_and_the_plan_keeps_its_points() -> None:
    fmm, charges = ff.Fmm(ff.stresslet(), tolerance=1e-6), np.ones((500, 9))
    fmm.set_points(FEW)
    before = fmm.apply(charges)
    with signalled(press_ctrl_c), pytest.raises(KeyboardInterrupt):
        fmm.set_points(MANY[:100_000])
    assert np.array_equal(fmm.apply(charges), before)


def test_a_handler_may_use_other_plans_but_not_the_one_at_work() -> None:
    fmm = all_near()

    def meddle() -> None:
        assert_works(ff.Fmm(ff.laplace(), leaf_size=20))
        fmm.set_points(FEW)

    with signalled(meddle), refused("unsupported", "in a call on this thread"):
        fmm.apply(MANY[:, 0])
    assert_works(fmm)


def test_a_handler_cannot_wait_for_the_operators_that_it_interrupts() -> None:
    operators = ff.Operators(ff.stresslet(), 1, order=10, tolerance=1e-6)
    lists = ff.Interactions.from_cells(np.array([(2, 0, 0, 0), (2, 3, 0, 0)]))
    with signalled(lambda: ff.M2L(operators, lists)), refused("unsupported", "being built"):
        ff.M2L(operators, lists)


def run(program: str) -> None:
    """In a fresh process with two threads. `in_child` gives a function's result after a fork."""
    prelude = """
        import multiprocessing
        import farfold as ff, numpy as np, pytest
        x = np.random.default_rng(0).random((3000, 3))
        q = x[:, 0].copy()
        def in_child(function):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply_async(function).get(100)
    """
    code = textwrap.dedent(prelude) + textwrap.dedent(program)
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True
    )


def test_a_child_gets_the_parents_values() -> None:
    run("""
        fmm = ff.Fmm(ff.laplace(), leaf_size=50)
        fmm.set_points(x)
        def sums():
            return fmm.apply(q), ff.evaluate(ff.laplace(), x, q, leaf_size=50)
        assert np.array_equal(sums(), in_child(sums))
    """)


def test_a_child_evaluates_though_another_thread_was_doing_so() -> None:
    run("""
        import threading
        kernel, done = ff.yukawa(1), threading.Event()
        def sums():
            return ff.evaluate(kernel, x[:500], q[:500], leaf_size=20, tolerance=1e-2)
        def churn():
            while not done.is_set():
                sums()
                ff.clear_cache()
        expected = sums()
        assert in_child(ff.cache_bytes) == 0 < ff.cache_bytes()
        threading.Thread(target=churn, daemon=True).start()
        for _ in range(5):
            assert np.array_equal(in_child(sums), expected)
        done.set()
    """)


def test_a_child_refuses_a_plan_that_another_thread_was_using() -> None:
    run("""
        import threading
        inside, leave = threading.Event(), threading.Event()
        class Stream:
            @property
            def ptr(self):
                inside.set()
                leave.wait()
                return 0
        fmm = ff.Fmm(ff.laplace())
        fmm.set_points(x)
        threading.Thread(target=lambda: fmm.apply(q, stream=Stream()), daemon=True).start()
        inside.wait()
        def use():
            return fmm.apply(q)
        with pytest.raises(ff.Error, match="forked"):
            in_child(use)
    """)


def test_only_a_child_of_a_parent_without_cuda_has_the_gpu() -> None:
    need_gpu()
    run("""
        def make():
            plan = ff.Fmm(ff.laplace(), host_arrays=True)
            plan.set_points(x)
            return plan
        def anew():
            return make().apply(q)
        def inherited():
            return fmm.apply(q)
        def free():
            global fmm
            del fmm
            return ff.direct_sum(ff.laplace(), x, q)
        exact = ff.direct_sum(ff.laplace(), x, q)
        assert np.allclose(in_child(anew), exact, rtol=1e-3)
        fmm = make()
        before = inherited()
        for use in (anew, inherited):
            with pytest.raises(ff.Error, match="forked") as caught:
                in_child(use)
            assert caught.value.code is ff.ErrorCode.no_device
        assert np.array_equal(in_child(free), exact)
        assert np.array_equal(inherited(), before)
        def once():
            return ff.evaluate(ff.laplace(), x, q, host_arrays=True, leaf_size=50)
        before = once()
        in_child(ff.clear_cache)
        with pytest.raises(ff.Error, match="forked"):
            in_child(once)
        assert np.array_equal(once(), before)
    """)
