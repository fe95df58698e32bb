"""Vector and complex kernels, dipoles, Hessians, planes and anisotropy."""

import copy
import pickle
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import (
    Backend,
    cell_nodes,
    error,
    full_level,
    load_backend,
    refused,
    standard_pairs,
    uniform,
)

SOURCES, TARGETS = uniform(1, 500, 3), uniform(2, 300, 3)
K = 1.5 + 0.2j


def length(r: Any) -> Any:
    return np.linalg.norm(r, axis=-1)[..., None, None]


def stokeslet(r: Any) -> Any:
    return np.eye(3) / length(r) + r[..., None] * r[..., None, :] / length(r) ** 3


def stresslet(r: Any) -> Any:
    return -6 * np.einsum("...i,...j,...k", r, r, r).reshape(*r.shape, 9) / length(r) ** 5


def biot_savart(r: Any) -> Any:
    return np.cross(np.eye(3), r[..., None, :]).swapaxes(-1, -2) / (length(r) ** 2 + 0.01) ** 1.5


def helmholtz(r: Any) -> Any:
    return np.exp(1j * K * length(r)) / length(r)


def matern(r: Any) -> Any:
    s = 5**0.5 * length(r) / 2
    return (1 + s + s**2 / 3) * np.exp(-s)


# Each formula gives [..., target component, source component].
KERNELS = {
    "stokeslet": (ff.stokeslet(), stokeslet),
    "stresslet": (ff.stresslet(), stresslet),
    "biot_savart": (ff.biot_savart(sigma=0.1), biot_savart),
    "helmholtz": (ff.helmholtz(k=K), helmholtz),
    "matern": (ff.matern(nu=2.5, length=2), matern),
    "multiquadric": (ff.multiquadric(c=0.5), lambda r: np.hypot(length(r), 0.5)),
    "polyharmonic": (ff.polyharmonic(k=2), lambda r: length(r) ** 2 * np.log(length(r))),
}


def values(kernel: ff.Kernel, seed: int, *shape: int) -> Any:
    real = uniform(seed, *shape)
    return real + 1j * uniform(seed + 100, *shape) if kernel.is_complex else real


def at_sources(kernel: ff.Kernel, count: int, *last: int) -> Any:
    axis = (kernel.source_components,) if kernel.source_components > 1 else ()
    return values(kernel, 3 + len(last), count, *axis, *last)


def exact_sum(formula: Any, sources: Any, charges: Any, targets: Any) -> Any:
    blocks = formula(targets[:, None] - sources)
    return np.einsum("tsij,sj->ti", blocks, charges.reshape(len(sources), -1)).squeeze()


@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_follows_its_formula(backend: Backend, name: str) -> None:
    kernel, formula = KERNELS[name]
    assert kernel(1, -2, 0.5) == pytest.approx(formula(np.array([1, -2, 0.5])).squeeze()[()])
    charges = at_sources(kernel, len(SOURCES))
    exact = exact_sum(formula, SOURCES, charges, TARGETS)
    sources, targets = backend.put(SOURCES), backend.put(TARGETS)
    direct = ff.direct_sum(kernel, sources, backend.put(charges), targets)
    assert backend.holds(direct) and error(backend.get(direct), exact) < 1e-12
    fmm = ff.Fmm(kernel, tolerance=1e-2, leaf_size=16)
    fmm.set_points(sources, targets)
    assert fmm.levels
    both = backend.get(fmm.apply(backend.put(np.stack([charges, -2 * charges]))))
    assert both.dtype == fmm.dtype == exact.dtype
    assert error(both, np.stack([exact, -2 * exact])) < 1e-2


@pytest.mark.parametrize("name", ["stokeslet", "helmholtz", "matern"])
def test_dipoles_and_derivatives_match_differences(backend: Backend, name: str) -> None:
    kernel, formula = KERNELS[name]
    sources, targets = SOURCES[:40], TARGETS[:30] + np.array([2.5, 0, 0])
    charges, dipoles = at_sources(kernel, 40), at_sources(kernel, 40, 3)

    def slopes(field: Any) -> Any:
        return lambda x: (
            np.stack([field(x + h) - field(x - h) for h in 1e-3 * np.eye(3)], -1) / 2e-3
        )

    def potential(x: Any) -> Any:
        total = exact_sum(formula, sources, charges, x)
        for axis in range(3):
            total += slopes(lambda y, a=axis: exact_sum(formula, y, dipoles[..., a], x))(sources)[
                ..., axis
            ]
        return total

    hessian = slopes(slopes(potential))(targets)[..., [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    exact = potential(targets), slopes(potential)(targets), hessian
    arrays = map(backend.put, (sources, charges, targets))
    results = ff.direct_sum(
        kernel, *arrays, dipoles=backend.put(dipoles), gradient=True, hessian=True
    )
    for result, wanted in zip(results, exact, strict=True):
        assert error(backend.get(result), wanted) < 1e-4  # the differences' own error


@pytest.mark.parametrize("name", ["biot_savart", "helmholtz"])
def test_dipoles_alone_and_a_hessian_without_a_gradient(backend: Backend, name: str) -> None:
    kernel = KERNELS[name][0]
    points, dipoles = backend.put(SOURCES), backend.put(at_sources(kernel, len(SOURCES), 3))
    fmm = ff.Fmm(kernel, order=5, leaf_size=16)
    fmm.set_points(points)
    assert fmm.levels
    results = fmm.apply(dipoles=dipoles, hessian=True)
    exact = ff.direct_sum(kernel, points, dipoles=dipoles, hessian=True)
    errors = [error(backend.get(a), backend.get(b)) for a, b in zip(results, exact, strict=True)]
    estimate = fmm.estimate_error(None, results, dipoles=dipoles)
    assert results[1].shape[-1] == 6 and max(errors) < 1e-2 and estimate.gradient == 0
    assert [estimate.potential, estimate.hessian] == pytest.approx(errors, rel=1e-3)
    once = ff.evaluate(kernel, points, dipoles=dipoles, hessian=True, order=5, leaf_size=16)
    assert error(backend.get(once[1]), backend.get(results[1])) < 1e-12


@pytest.mark.parametrize("name", ["stresslet", "helmholtz"])
def test_linear_operator_has_the_conjugate_transpose(solver_backend: Backend, name: str) -> None:
    put, get = solver_backend.put, solver_backend.get
    kernel, formula = KERNELS[name]
    fmm = ff.Fmm(kernel, tolerance=1e-2, leaf_size=16)
    fmm.set_points(put(SOURCES), put(TARGETS))
    operator = fmm.as_linear_operator()
    matrix = formula(TARGETS[:, None] - SOURCES).swapaxes(1, 2).reshape(operator.shape)
    x, y = values(kernel, 5, matrix.shape[1], 2), values(kernel, 6, matrix.shape[0], 2)
    forward, backward = get(operator @ put(x)), get(operator.rmatmat(put(y)))
    assert operator.dtype == matrix.dtype
    assert error(forward, matrix @ x) < 1e-2 and error(backward, matrix.conj().T @ y) < 1e-2
    assert np.vdot(y, forward) == pytest.approx(np.vdot(backward, x), rel=1e-10)
    assert error(get(operator.matvec(put(x[:, 0]))), forward[:, 0]) < 1e-12
    assert error(get(operator.rmatvec(put(y[:, 1]))), backward[:, 1]) < 1e-12


@pytest.mark.parametrize("name", ["stresslet", "helmholtz"])
def test_expansions_have_components(backend: Backend, name: str) -> None:
    kernel, formula = KERNELS[name]
    operators = ff.Operators(kernel, 1.0, order=2, tolerance=1e-12)
    nodes, cells = cell_nodes(2) / 4, full_level(2)

    def matrix(offset: Any) -> Any:
        blocks = formula(nodes - nodes[:, None] - offset / 4).transpose(3, 0, 2, 1)
        return blocks.reshape(8 * kernel.source_components, -1)

    assert error(operators.matrix(2, (2, -3, 1)), matrix(np.array([2, -3, 1]))) < 1e-13
    multipoles = at_sources(kernel, 64, 8)
    m2l = ff.M2L(operators, ff.Interactions.from_cells(backend.put(cells)))
    locals_ = backend.get(m2l.apply(backend.put(multipoles)))
    assert locals_.shape == ((64, 8) if kernel.is_complex else (64, 3, 8))
    listed = standard_pairs(cells, cells[:1])[1]
    exact = sum(multipoles[s].ravel() @ matrix(cells[s, 1:]) for s in listed)
    assert error(locals_[0].ravel(), exact) < 1e-10
    back = backend.get(m2l.apply_transposed(backend.put(locals_)))
    assert np.vdot(back, multipoles) == pytest.approx(np.vdot(locals_, locals_), rel=1e-10)


@pytest.mark.parametrize("name", ["stresslet", "helmholtz"])
def test_stages_carry_components_dipoles_and_hessians(backend: Backend, name: str) -> None:
    kernel, put = KERNELS[name][0], backend.put
    # Two small cells in opposite corners, whose parents interact.
    cells = put(np.array([[2, 0, 0, 0], [3, 0, 0, 0], [2, 3, 3, 3], [3, 7, 7, 7]]))
    sources, targets = (SOURCES[:20] + 1) / 16, (TARGETS[:10] + 15) / 16
    inputs = {"charges": put(at_sources(kernel, 20)), "dipoles": put(at_sources(kernel, 20, 3))}
    operators = ff.Operators(kernel, 1.0, order=5)
    m2l = ff.M2L(operators, ff.Interactions.from_pairs(cells, [2], [0]), method="reference")
    stages = ff.Stages(operators, (0, 0, 0), cells)
    stages.set_points(sources, [1] * 20)
    locals_ = stages.l2l(m2l.apply(stages.m2m(stages.p2m(**inputs))))
    stages.set_points(targets, [3] * 10)
    results = stages.l2p(locals_, gradient=True, hessian=True)
    exact = ff.direct_sum(kernel, sources, targets=targets, gradient=True, hessian=True, **inputs)
    for result, wanted in zip(results, exact, strict=True):
        assert error(backend.get(result), backend.get(wanted)) < 2e-2  # order 5, twice derived


def test_complex_kernels_convert_their_charges(backend: Backend) -> None:
    kernel, charges = KERNELS["helmholtz"][0], uniform(3, 50)
    exact = exact_sum(helmholtz, SOURCES[:50], charges, TARGETS)
    for dtype in ("float32", "complex64"):
        fmm = ff.Fmm(kernel, dtype=dtype)
        fmm.set_points(backend.put(SOURCES[:50]), backend.put(TARGETS))
        real, imaginary = (backend.get(fmm.apply(backend.put(charges * c))) for c in (1, 1j))
        assert real.dtype == fmm.dtype == np.complex64
        assert error(real, exact) < 1e-5 and error(imaginary, 1j * exact) < 1e-5


@pytest.mark.parametrize("name", ["torch-cpu", "torch-cuda"])
def test_a_lazy_conjugate_of_torch_is_resolved(name: str) -> None:
    backend, kernel = load_backend(name), KERNELS["helmholtz"][0]
    charges = at_sources(kernel, len(SOURCES))
    result = ff.direct_sum(kernel, SOURCES, backend.put(charges).conj(), TARGETS)
    assert (
        error(backend.get(result), exact_sum(helmholtz, SOURCES, charges.conj(), TARGETS)) < 1e-12
    )


@pytest.mark.parametrize("axes", [2, 3])
def test_anisotropy_in_a_plane_and_in_space(backend: Backend, axes: int) -> None:
    matrix = np.array([[1, 0.4, 0], [-0.2, 2, 0.3], [0.1, 0, 0.5]])[:axes, :axes]
    sources, targets, charges = SOURCES[:, :axes], TARGETS[:, :axes], uniform(3, len(SOURCES))
    exact = exact_sum(lambda r: length(r @ matrix.T), sources, charges, targets)
    kernel = ff.polyharmonic(1).with_anisotropy(backend.put(matrix))
    arrays = [backend.put(array) for array in (sources, charges, targets)]
    assert error(backend.get(ff.direct_sum(kernel, *arrays)), exact) < 1e-12
    assert 1e-12 < error(backend.get(ff.evaluate(kernel, *arrays, leaf_size=16)), exact) < 1e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.evaluate(ff.laplace(), SOURCES), "charges and dipoles are both None"),
        (
            lambda: ff.evaluate(ff.stokeslet(), SOURCES, SOURCES[:, 0]),
            r"must have shape \(500, 3\)",
        ),
        (
            lambda: ff.evaluate(ff.laplace(), SOURCES, [SOURCES[:, 0]] * 2, dipoles=SOURCES),
            r"dipoles has shape \(500, 3\), but must have shape \(2, 500, 3\)",
        ),
        (lambda: ff.evaluate(ff.helmholtz(1), SOURCES, ["1"] * 500), "must hold numbers"),
        (lambda: ff.helmholtz("1"), "k is '1'"),  # type: ignore[arg-type]
        (lambda: ff.helmholtz(1 - 1j), "imaginary part"),
        (lambda: ff.polyharmonic(1.5), "k is 1.5"),  # type: ignore[arg-type]
        (lambda: ff.laplace().with_anisotropy([1, 2, 3]), r"matrix has shape \(3,\)"),
        (lambda: ff.laplace().with_anisotropy(1j * np.eye(3)), "an entry of matrix"),
        (lambda: ff.laplace().with_anisotropy(np.ones((2, 2))), "invertible"),
        (lambda: ff.Fmm(ff.laplace(), period=(1, 1)), "period is .* three entries"),
        (lambda: ff.Octree(SOURCES[:, :2]), r"must have shape \(n, 3\)"),
    ],
)
def test_wrong_arguments_are_named(call: Any, message: str) -> None:
    with refused("invalid_argument", message):
        call()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_plans_are_not_copied(duplicate: Any) -> None:
    operators, cells = ff.Operators(ff.laplace(), 1, order=2), full_level(2)
    for plan in (
        ff.Fmm(ff.laplace()),
        ff.M2L(operators, ff.Interactions.from_cells(cells)),
        ff.Stages(operators, (0, 0, 0), cells),
    ):
        with refused("unsupported", f"{type(plan).__name__} cannot be copied"):
            duplicate(plan)


def test_rock_salt_has_its_madelung_constant(backend: Backend) -> None:
    sites = full_level(3)[:, 1:]
    charges = (-1.0) ** sites.sum(axis=1)
    moved = sites + 8.0 * np.random.default_rng(1).integers(-2, 3, sites.shape)
    options: Any = {"period": (8, 8, 8), "tolerance": 1e-5, "leaf_size": 64}
    potential = ff.evaluate(ff.laplace(), backend.put(moved), backend.put(charges), **options)
    assert error(backend.get(potential), -1.747564594633 * charges) < 1e-4


def test_evaluate_balances_for_the_right_hand_sides_that_it_is_given() -> None:
    random = np.random.default_rng(0)
    points, charges = random.random((6000, 3)), random.uniform(-1, 1, (16, 6000))

    def far_field(**options):
        return ff.evaluate(ff.laplace(), points, charges, far_field_only=True, **options)

    assert np.array_equal(far_field(), far_field(right_hand_sides=16))
    assert not np.array_equal(far_field(), far_field(right_hand_sides=1))
    with pytest.raises(ff.Error, match="right_hand_sides is 0"):
        far_field(right_hand_sides=0)


@pytest.mark.parametrize("leaf_size", [None, 64], ids=["direct", "fmm"])
def test_a_net_charge_is_refused_or_neutralised(leaf_size: int | None) -> None:
    arguments = ff.laplace(), [[0.1, 0.2, 0.3]], [1]
    with refused("invalid_argument", "net charge"):
        ff.evaluate(*arguments, period=(1, 1, 1), leaf_size=leaf_size)
    potential = ff.evaluate(*arguments, period=np.ones(3), neutralise=True, leaf_size=leaf_size)
    assert potential == pytest.approx([-2.837297479], rel=1e-3)  # a cubic lattice in a background


def test_periodic_lists_wrap_around() -> None:
    cells = np.concatenate([full_level(2), full_level(3)])
    coarse = ff.Interactions.from_cells(full_level(2), period=(1, 1, 1)).pair_count
    assert ff.Interactions.from_cells(cells, period=(1, 1, 1)).pair_count == coarse + 512 * 189
    with refused("invalid_argument", "period"):
        ff.Interactions.from_cells(cells, period=(2, 0, 0))
