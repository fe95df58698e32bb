import importlib
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import (
    Backend,
    coulomb,
    coulomb_gradient,
    error,
    lopsided,
    lopsided_kernel,
    need_gpu,
    refused,
    uniform,
)

SOURCES, TARGETS, CHARGES = uniform(1, 1500, 3), uniform(2, 900, 3), uniform(3, 1500)
MATRIX = coulomb(SOURCES, TARGETS)


def solver(backend: Backend, **options: Any) -> ff.Fmm:
    fmm = ff.Fmm(ff.laplace(), leaf_size=24, **options)
    fmm.set_points(backend.put(SOURCES), backend.put(TARGETS))
    assert fmm.levels
    return fmm


def solvers(backend: Backend) -> Any:
    package = "scipy" if backend.device == "cpu" else "cupyx.scipy"
    return importlib.import_module(package + ".sparse.linalg")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_follow_the_callers_arrays(backend: Backend, dtype: Any) -> None:
    fmm = ff.Fmm(ff.laplace(), tolerance=1e-3, leaf_size=24)
    fmm.set_points(backend.put(SOURCES.astype(dtype)))
    potential, gradient = fmm.apply(backend.put(CHARGES), gradient=True)
    assert backend.holds(potential) and backend.holds(gradient)
    assert backend.get(potential).dtype == fmm.dtype == dtype
    assert error(backend.get(potential), coulomb(SOURCES, SOURCES) @ CHARGES) < 1e-3
    assert error(backend.get(gradient), coulomb_gradient(SOURCES, SOURCES, CHARGES)) < 1e-2


def test_right_hand_sides_keep_their_axis(backend: Backend) -> None:
    fmm = solver(backend)
    for nrhs in (1, 3):
        charges = uniform(4, nrhs, len(SOURCES))
        potential, gradient = fmm.apply(backend.put(charges), gradient=True)
        assert error(backend.get(potential), charges @ MATRIX.T) < 1e-4
        assert tuple(gradient.shape) == (nrhs, len(TARGETS), 3)


def test_out_is_overwritten(mutable: Backend) -> None:
    out = mutable.put(np.full(900, np.nan)), mutable.put(np.full((900, 3), np.nan))
    results = solver(mutable).apply(mutable.put(CHARGES), gradient=True, out=out)
    assert results[0] is out[0] and results[1] is out[1]
    assert error(mutable.get(out[0]), MATRIX @ CHARGES) < 1e-4
    assert error(mutable.get(out[1]), coulomb_gradient(SOURCES, TARGETS, CHARGES)) < 1e-3


def test_far_field_and_near_pairs_make_the_whole(backend: Backend) -> None:
    fmm = solver(backend, near_radius=0.3)
    far = backend.get(fmm.apply(backend.put(CHARGES), far_field_only=True))
    for dtype in (np.int32, np.int64):
        pairs = fmm.near_pairs(dtype=dtype)
        assert all(map(backend.holds, pairs))
        offsets, columns = map(backend.get, pairs)
        assert columns.dtype == dtype and len(columns) == fmm.near_pair_count()
        near = np.zeros(MATRIX.shape, bool)
        near[np.repeat(np.arange(len(TARGETS)), np.diff(offsets)), columns] = True
        assert near[MATRIX > 1 / 0.3].all() and not near.all()
        assert error(far + (MATRIX * near) @ CHARGES, MATRIX @ CHARGES) < 1e-4


def test_estimate_at_all_targets_is_the_error(backend: Backend) -> None:
    fmm, charges = solver(backend, tolerance=1e-3), backend.put(CHARGES)
    results = fmm.apply(charges, gradient=True)
    estimate = fmm.estimate_error(charges, results)
    exact = MATRIX @ CHARGES, coulomb_gradient(SOURCES, TARGETS, CHARGES)
    assert estimate.potential == pytest.approx(error(backend.get(results[0]), exact[0]), rel=1e-4)
    assert estimate.gradient == pytest.approx(error(backend.get(results[1]), exact[1]), rel=1e-4)
    assert fmm.estimate_error(charges, results[0]).gradient == 0


def test_points_may_change_in_number_precision_and_place(backend: Backend) -> None:
    fmm = solver(backend)
    fmm.set_targets(backend.put(TARGETS[:50]))
    assert error(backend.get(fmm.apply(backend.put(CHARGES))), MATRIX[:50] @ CHARGES) < 1e-4
    fmm.set_points(SOURCES[:70].astype(np.float32))
    assert (fmm.dtype.name, fmm.device) == ("float32", "cpu")
    with refused("not_finite", "sources"):
        fmm.set_points(backend.put(np.full((5, 3), np.nan)))
    assert error(fmm.apply(CHARGES[:70]), coulomb(SOURCES[:70], SOURCES[:70]) @ CHARGES[:70]) < 1e-4


def test_no_sources_or_no_targets(backend: Backend) -> None:
    none, some = backend.put(np.empty((0, 3))), backend.put(TARGETS[:4])
    for function in (ff.evaluate, ff.direct_sum):
        zeros = function(ff.laplace(), none, backend.put(np.empty(0)), some)
        assert backend.get(zeros).tolist() == [0] * 4
        assert tuple(function(ff.laplace(), some, backend.put(np.ones(4)), none).shape) == (0,)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (ff.laplace(), lambda r: 1 / r),
        (ff.yukawa(kappa=2), lambda r: np.exp(-2 * r) / r),
        (ff.gaussian(sigma=0.4), lambda r: np.exp(-(r**2) / 0.32)),
        (ff.plummer(epsilon=0.1), lambda r: (r**2 + 0.01) ** -0.5),
    ],
    ids=["laplace", "yukawa", "gaussian", "plummer"],
)
def test_built_in_kernels(backend: Backend, kernel: ff.Kernel, formula: Any) -> None:
    exact = formula(1 / MATRIX) @ CHARGES
    arrays = [backend.put(array) for array in (SOURCES, CHARGES, TARGETS)]
    assert 1e-12 < error(backend.get(ff.evaluate(kernel, *arrays, leaf_size=24)), exact) < 1e-4
    assert error(backend.get(ff.direct_sum(kernel, *arrays)), exact) < 1e-12
    assert kernel(1, 2, 2) == pytest.approx(formula(3.0))


def test_exclude_self_drops_the_diagonal() -> None:
    arguments = ff.gaussian(0.5), SOURCES[:99], CHARGES[:99]
    for function in (ff.evaluate, ff.direct_sum):
        difference = function(*arguments) - function(*arguments, exclude_self=True)
        assert error(difference, CHARGES[:99]) < 1e-12


def test_transpose_with_separate_targets(backend: Backend) -> None:
    fmm, y = solver(backend).linear(), uniform(5, len(TARGETS))
    forward = backend.get(fmm.apply(backend.put(CHARGES)))
    backward = backend.get(fmm.apply_transposed(backend.put(y)))
    assert error(backward, y @ MATRIX) < 1e-4
    assert forward @ y == pytest.approx(CHARGES @ backward, rel=1e-10)


def test_transpose_of_a_kernel_that_is_not_symmetric() -> None:
    points, x, y = SOURCES[:300], uniform(5, 300), uniform(6, 300)
    fmm = ff.Fmm(lopsided_kernel(), order=3, leaf_size=8, reduced_precision=False)
    fmm.set_points(points)
    assert fmm.levels
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.nan_to_num(lopsided(*(points[:, None] - points).transpose(2, 0, 1)))
    forward, backward = fmm.apply(x), fmm.apply_transposed(y)
    assert error(matrix @ y, y @ matrix) > 0.3
    assert error(forward, matrix @ x) < 0.02 and error(backward, y @ matrix) < 0.02  # order 3
    assert forward @ y == pytest.approx(x @ backward, rel=1e-10)


def test_linear_operator_is_linear_and_keeps_its_points(solver_backend: Backend) -> None:
    put, get = solver_backend.put, solver_backend.get
    fmm = solver(solver_backend)
    matrix = fmm.as_linear_operator()
    fmm.set_points(put(TARGETS[:10]))
    assert isinstance(matrix, solvers(solver_backend).LinearOperator)
    assert matrix.shape == MATRIX.shape
    x, y = uniform(7, len(SOURCES), 2), uniform(8, len(TARGETS), 2)
    product = get(matrix @ put(x))
    assert error(product, MATRIX @ x) < 1e-4
    assert error(get(matrix @ put(x @ (0.3, -1.7))), product @ (0.3, -1.7)) < 1e-13
    assert error(get(matrix @ put(x[:, :1])), product[:, :1]) < 1e-13
    assert error(get(matrix.rmatmat(put(y))), MATRIX.T @ y) < 1e-4
    assert error(get(matrix.rmatvec(put(y[:, 0]))), MATRIX.T @ y[:, 0]) < 1e-4


def test_gmres_goes_below_the_tolerance_of_the_fmm(solver_backend: Backend) -> None:
    put, get = solver_backend.put, solver_backend.get
    fmm = ff.Fmm(ff.laplace(), leaf_size=24)
    fmm.set_points(put(SOURCES))
    matrix, linalg = fmm.as_linear_operator(), solvers(solver_backend)
    shifted = linalg.LinearOperator(matrix.shape, lambda x: matrix @ x + 500 * x, dtype=float)
    solution, info = linalg.gmres(shifted, put(CHARGES), rtol=1e-11, maxiter=60)
    assert info == 0
    assert error(get(shifted @ solution), CHARGES) < 1e-10
    exact = coulomb(SOURCES, SOURCES) @ get(solution) + 500 * get(solution)
    assert error(exact, CHARGES) < 1e-4


def test_least_squares_recover_charges(solver_backend: Backend) -> None:
    sources = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 3), axis=-1).reshape(-1, 3)
    targets = np.concatenate([sources + 0.01, TARGETS[:300]])
    fmm = ff.Fmm(ff.laplace(), leaf_size=4)
    fmm.set_points(solver_backend.put(sources), solver_backend.put(targets))
    assert fmm.levels
    measured = solver_backend.put(coulomb(sources, targets) @ CHARGES[:125])
    linalg = solvers(solver_backend)
    # CuPy's lsqr is a direct solver for sparse matrices.
    method = linalg.lsqr if solver_backend.device == "cpu" else linalg.lsmr
    found = method(fmm.as_linear_operator(), measured, atol=1e-7, btol=1e-7)[0]
    assert error(solver_backend.get(found), CHARGES[:125]) < 1e-3


def test_host_arrays_run_on_cuda() -> None:
    need_gpu()
    fmm = ff.Fmm(ff.laplace(), host_arrays=True, leaf_size=24)
    fmm.set_points(SOURCES, TARGETS)
    assert fmm.device == "cuda:0"
    assert error(fmm.apply(CHARGES), MATRIX @ CHARGES) < 1e-4
    assert error(fmm.as_linear_operator().T @ CHARGES[:900], CHARGES[:900] @ MATRIX) < 1e-4
    offsets, columns = fmm.near_pairs()
    assert isinstance(columns, np.ndarray) and offsets[-1] == len(columns) > 0
