"""What `evaluate` has beyond a new `Fmm`: its cache, and its direct sums."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, coulomb, error, load_backend, refused, uniform

POINTS, CHARGES = uniform(1, 1500, 3), uniform(2, 1500)
FMM: dict[str, Any] = {"leaf_size": 30, "tolerance": 1e-2}


@pytest.fixture(autouse=True)
def empty_cache() -> Iterator[None]:
    limit = ff.cache_limit()
    ff.clear_cache()
    yield
    ff.set_cache_limit(limit)


def screened(kappa: float, **traits: Any) -> ff.Kernel:
    return ff.radial_kernel(lambda r, k: np.exp(-k * r) / r, parameters=[kappa], **traits)


def test_no_result_depends_on_the_calls_before(solver_backend: Backend) -> None:
    ions = np.indices((11,) * 3).reshape(3, -1).T / 5.0
    salt, neutral = (-1.0) ** np.arange(len(ions)), CHARGES - CHARGES.mean()
    laplace, usual = ff.laplace(), (POINTS, CHARGES)
    calls: list[tuple[ff.Kernel, tuple[Any, Any], dict[str, Any]]] = [
        (laplace, usual, {}),
        (laplace, (ions, salt), {"gradient": True}),  # which refines
        (laplace, usual, {"tolerance": 3e-3}),
        (laplace, usual, {"rank": 5}),
        (laplace, usual, {"reduced_precision": False}),
        (laplace, usual, {"dtype": "float32"}),
        (laplace.with_anisotropy(np.diag([1, 1, 2])), usual, {}),
        (laplace.with_anisotropy(np.diag([1, 2, 1])), usual, {}),
        (laplace, (POINTS, neutral), {"period": (2, 2, 2)}),
        (laplace, (POINTS, neutral), {"period": (2, 2, 2.2)}),
        (laplace, (POINTS, neutral), {"period": (2, 2, 0)}),
        (laplace, (POINTS * [1, 1, 0.4], neutral), {"period": (2, 2, 0)}),
        (screened(1), usual, {}),
        (screened(1), (0.8 * POINTS, CHARGES), {}),
        (screened(1, at_zero=3), usual, {}),
        (screened(1 + 1e-9), usual, {}),
        (ff.radial_kernel(lambda r: np.exp(-r) / r**2), usual, {}),
    ]

    def result(kernel: ff.Kernel, arrays: tuple[Any, Any], options: dict[str, Any]) -> bytes:
        fields = ff.evaluate(kernel, *map(solver_backend.put, arrays), **(FMM | options))
        return solver_backend.get(fields[1] if "gradient" in options else fields).tobytes()

    alone = []
    for call in calls:
        ff.clear_cache()
        alone.append(result(*call))
    for order in (range(len(calls)), reversed(range(len(calls)))):
        assert [i for i in order if result(*calls[i]) != alone[i]] == []


@pytest.mark.parametrize("make", [ff.laplace, lambda: ff.matern(1.5, 0.2), lambda: screened(2)])
def test_a_kernel_that_is_made_anew_finds_its_operators(make: Any) -> None:
    ff.evaluate(make(), POINTS, CHARGES, **FMM)
    ff.evaluate(make(), POINTS, CHARGES, **FMM)
    held = ff.cache_bytes()
    ff.evaluate(make(), POINTS[::-1], CHARGES, **FMM)
    assert ff.cache_bytes() == held > 0
    ff.clear_cache()
    assert ff.cache_bytes() == 0


def test_hard_calls_with_like_inputs_share_their_finer_operators() -> None:
    ions = np.indices((11,) * 3).reshape(3, -1).T / 5.0
    salt, held = (-1.0) ** np.arange(len(ions)), []
    for seed in range(5):
        ff.evaluate(
            ff.laplace(), ions, salt + 1e-3 * uniform(seed, len(ions)), gradient=True, **FMM
        )
        held.append(ff.cache_bytes())
    assert max(held[1:]) - held[1] < held[0] / 20  # a set of operators is far more


def test_a_plain_function_is_asked_again() -> None:
    factor = 1.0
    kernel = ff.Kernel(lambda x, y, z: factor * (x * x + y * y + z * z), parity="even")
    arguments = kernel, POINTS[:100], CHARGES[:100]
    first = ff.evaluate(*arguments, order=3, leaf_size=4)
    factor = 2.0
    assert error(ff.evaluate(*arguments, order=3, leaf_size=4), 2 * first) < 1e-6


def test_new_parameters_do_not_fill_the_cache() -> None:
    held = []
    for step in range(70):
        ff.evaluate(ff.gaussian(1 + step / 1e4), POINTS[:200], CHARGES[:200], order=2, leaf_size=9)
        held.append(ff.cache_bytes())
    assert max(held[40:]) < 1.1 * max(held[:40])


def test_the_cache_keeps_its_limit(solver_backend: Backend) -> None:
    def result() -> Any:
        arrays = map(solver_backend.put, (POINTS, CHARGES))
        return solver_backend.get(ff.evaluate(screened(1), *arrays, **FMM))

    first, whole = result(), ff.cache_bytes()
    for limit in (whole - 1, whole // 2, whole // 50, 0):
        ff.set_cache_limit(limit)
        assert ff.cache_bytes() <= ff.cache_limit() == limit
        assert np.array_equal(result(), first)
        assert ff.cache_bytes() <= limit
    with refused("invalid_argument", "limit is -1"):
        ff.set_cache_limit(-1)


def test_threads_evaluate_and_clear_at_once(solver_backend: Backend) -> None:
    arrays = [solver_backend.put(array) for array in (POINTS, CHARGES)]
    on_gpu = solver_backend.device == "cuda"

    def result(turn: int) -> bytes:
        if turn % 7 == 6:
            ff.clear_cache()
        stream = solver_backend.module.cuda.Stream(non_blocking=True) if on_gpu else None
        options = FMM | {"check": turn % 4 < 2, "stream": stream}
        return solver_backend.get(ff.evaluate(screened(turn % 2), *arrays, **options)).tobytes()

    expected = [result(turn) for turn in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(result, range(24))) == 6 * expected


@pytest.mark.parametrize(
    ("kernel", "components", "options"),
    [
        (ff.laplace(), (), {"hessian": True}),
        (ff.gaussian(0.5).with_anisotropy(np.diag([1, 2, 3])), (), {"exclude_self": True}),
        (ff.helmholtz(3), (), {"gradient": True}),
        (ff.stresslet(), (9,), {}),
        (ff.laplace(), (), {"period": (2, 2, 2), "neutralise": True}),
        (ff.yukawa(3), (), {"period": (2, 2, 0)}),
    ],
)
def test_few_points_are_summed_directly(
    solver_backend: Backend, kernel: ff.Kernel, components: tuple[int, ...], options: Any
) -> None:
    arguments = kernel, *map(solver_backend.put, (POINTS[:300], uniform(3, 2, 300, *components)))
    results = (
        ff.evaluate(*arguments, tolerance=1e-2, **options),
        ff.direct_sum(*arguments, **options),
    )
    for found, exact in zip(*results, strict=True):  # the fields, or the right-hand sides
        assert error(solver_backend.get(found), solver_backend.get(exact)) < 1e-9


def test_few_host_points_pass_through_cuda() -> None:
    load_backend("cupy-cuda")
    points, charges = POINTS[:300], uniform(3, 2, 300)
    potential = ff.evaluate(ff.laplace(), points, charges, host_arrays=True)
    assert error(potential, charges @ coulomb(points, points)) < 1e-13


def test_many_points_take_the_fmm_unless_the_targets_are_few() -> None:
    points, charges = uniform(1, 60_000, 3), uniform(2, 60_000)
    exact = coulomb(points, points[:20]) @ charges
    assert 1e-9 < error(ff.evaluate(ff.laplace(), points, charges)[:20], exact) < 1e-3
    assert error(ff.evaluate(ff.laplace(), points, charges, points[:20]), exact) < 1e-12


def test_few_points_meet_the_refusals_of_many(solver_backend: Backend) -> None:
    def call(kernel: ff.Kernel, points: Any, charges: Any = CHARGES[:50], **options: Any) -> Any:
        arrays = map(solver_backend.put, (points, charges))
        return solver_backend.get(ff.evaluate(kernel, *arrays, **options))

    few = POINTS[:50]
    with refused("invalid_argument", "tolerance is 2"):
        call(ff.laplace(), few, tolerance=2)
    with refused("invalid_argument", "the points span"):
        call(ff.laplace(), 1e150 * few)
    with refused("unsupported", "along an open axis the points span"):
        call(ff.yukawa(1), few * [1, 1, 1e6], period=(1, 1, 0))
    with refused("not_finite", "kernel 'custom'"):
        call(ff.radial_kernel(lambda r: np.sqrt(r - 0.01)), few)
    with refused("not_finite", "NaN or Inf"):
        call(ff.gaussian(9), few, np.full(50, 1e308))
    assert np.isnan(call(ff.laplace(), few, np.full(50, np.nan))).all()
    assert call(ff.gaussian(9), few.astype("f4"), np.full(50, 1e38, "f4")).dtype == np.float64
    assert error(call(ff.laplace(), few), coulomb(few, few) @ CHARGES[:50]) < 1e-13
