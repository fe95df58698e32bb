"""`Fmm` in oblique, long and changing cells. test_periodic_direct.py judges `direct_sum`."""

import itertools
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, error, refused, uniform

FCC = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
SKEWED = np.array([[1, 0.2, -0.1], [7.3, 2.5, -0.6], [-2.1, 0.4, -1.2]])
FILM = np.array([[1, 0.2, 0.1], [0, 0, 0], [0.4, 1, 0.3]])
WIRE = np.array([[0, 0, 0], [0.3, -0.5, 0.8], [0, 0, 0]])


def neutral(seed: int, *shape: int) -> Any:
    charges = uniform(seed, *shape)
    return charges - charges.mean(axis=-1, keepdims=True)


def scattered(cell: Any, count: int, seed: int = 1) -> Any:
    """Over two cells along each vector, and a length of 1 along the open axes."""
    return uniform(seed, count, 3) @ cell + uniform(seed + 1, count, 3) / 2


def expect_sums(
    backend: Backend, kernel: ff.Kernel, cell: Any, points: Any, charges: Any, **options: Any
) -> None:
    points, charges = backend.put(points), backend.put(charges)
    shared = {name: options[name] for name in ("exclude_self", "neutralise") if name in options}
    exact = ff.direct_sum(kernel, points, charges, period=cell, gradient=True, **shared)
    # Without a leaf size, a CPU sums so few points directly.
    for leaf_size in None, 32:
        fmm = ff.Fmm(kernel, period=cell, device=backend.device, leaf_size=leaf_size, **options)
        fmm.set_points(points)
        # Unchecked, so that direct sums cannot stand in for the plan.
        fmm.apply(charges, gradient=True)
        found = fmm.apply(charges, gradient=True, check=False)
        for got, want in zip(found, exact, strict=True):
            assert error(backend.get(got), backend.get(want)) <= options.get("tolerance", 1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_random_cells(solver_backend: Backend, seed: int) -> None:
    random = np.random.default_rng(seed)
    cell = random.normal(size=(3, 3))
    cell[random.permutation(3)[: seed % 3]] = 0
    tolerance = (1e-3, 1e-6)[seed % 2]
    points, charges = scattered(cell, 700, seed), neutral(seed, 700)
    expect_sums(solver_backend, ff.laplace(), cell, points, charges, tolerance=tolerance)


@pytest.mark.parametrize(
    ("kernel", "cell", "shape"),
    [
        (ff.stokeslet(), FCC, (3,)),
        (ff.yukawa(1.5), SKEWED, ()),
        (ff.yukawa(0.3), WIRE, ()),
        (ff.gaussian(0.08), SKEWED, ()),
        (ff.matern(1.5, 0.3), FILM, ()),
        (ff.helmholtz(3 + 4j), FILM, ()),
    ],
    ids=["stokeslet", "yukawa", "yukawa-wire", "gaussian", "matern", "helmholtz"],
)
def test_each_kernel(solver_backend: Backend, kernel: ff.Kernel, cell: Any, shape: Any) -> None:
    charges = uniform(3, 300, *shape) * (1 + 1j if kernel.is_complex else 1)
    expect_sums(solver_backend, kernel, cell, scattered(cell, 300), charges, tolerance=1e-3)


@pytest.mark.parametrize(
    ("lengths", "span"),
    [
        ((1, 1, 1e4), (1, 1, 1e4)),
        ((1e4, 1, 1e4), (1e4, 1, 1e4)),
        ((1, 30, 400), (1, 3, 2)),
        ((0, 1, 0), (1e4, 1, 1e4)),
        ((1, 1.3, 0), (1, 1, 1e4)),
    ],
)
def test_long_cells(solver_backend: Backend, lengths: Any, span: Any) -> None:
    turn = np.linalg.qr(uniform(5, 3, 3))[0]
    points = uniform(1, 100, 3) / 2 * span @ turn
    cell = np.diag(lengths) @ turn
    expect_sums(solver_backend, ff.laplace(), cell, points, neutral(2, 100), tolerance=1e-2)


@pytest.mark.parametrize(("copies", "leaf_size"), [(1, None), (1, 8), (8, 32)])
def test_rock_salt_in_its_primitive_cell(
    solver_backend: Backend, copies: int, leaf_size: int | None
) -> None:
    sites = np.indices((copies,) * 3).reshape(3, -1).T @ FCC
    points = solver_backend.put(np.concatenate([sites, sites + 0.5]))
    charges = np.repeat([1.0, -1.0], len(sites))
    for basis in np.eye(3), np.array([[1, 5, 0], [0, 0, 1], [2, 11, -7]]):
        fmm = ff.Fmm(ff.laplace(), period=copies * basis @ FCC, tolerance=1e-6, leaf_size=leaf_size)
        fmm.set_points(points)
        potential = solver_backend.get(fmm.apply(solver_backend.put(charges)))
        assert error(potential, -2 * 1.747564594633 * charges) <= 1e-6


def test_one_charge_in_its_background(solver_backend: Backend) -> None:
    """Wigner's crystal, whose energy is -0.895929256 over the radius of a charge's volume."""
    fmm = ff.Fmm(ff.laplace(), period=FCC, neutralise=True, device=solver_backend.device)
    fmm.set_period(np.eye(3) - 0.5)
    fmm.set_points(solver_backend.put(np.array([[3.0, -7, 0.2]])))
    radius = (3 / (8 * np.pi)) ** (1 / 3)
    potential = solver_backend.get(fmm.apply(solver_backend.put(np.ones(1))))
    assert potential[0] / 2 * radius == pytest.approx(-0.895929256, rel=1e-4)


def test_heaps_of_a_regular_kernel(solver_backend: Backend) -> None:
    points = np.repeat(scattered(FCC, 40), 10, axis=0)
    charges = uniform(2, 400)
    expect_sums(solver_backend, ff.gaussian(0.2), FCC, points, charges, exclude_self=True)


@pytest.mark.parametrize(
    "cell", [SKEWED, FILM, np.diag([1, 1, 70])], ids=["skewed", "film", "long"]
)
def test_targets_dipoles_hessians_and_the_transpose(solver_backend: Backend, cell: Any) -> None:
    put, get = solver_backend.put, solver_backend.get
    sources, targets = put(scattered(cell, 400)), put(scattered(cell, 300, 7))
    fmm = ff.Fmm(ff.laplace(), period=cell, tolerance=1e-3, order=8, device=solver_backend.device)
    fmm.set_points(sources, sources[:5])
    fmm.set_targets(targets)
    charges = put(neutral(2, 2, 400))
    asked = {"dipoles": put(uniform(3, 2, 400, 3)), "gradient": True, "hessian": True}
    exact = ff.direct_sum(ff.laplace(), sources, charges, targets, period=cell, **asked)
    for got, want in zip(fmm.apply(charges, **asked), exact, strict=True):
        assert error(get(got), get(want)) <= 1e-3

    back = put(neutral(4, 300))
    linear = fmm.linear()
    transposed = get(linear.apply_transposed(back))
    exact = ff.direct_sum(ff.laplace(), targets, back, sources, period=cell)
    assert error(transposed, get(exact)) <= 1e-3
    forward = get(linear.apply(charges[0])) @ get(back)
    assert transposed @ get(charges[0]) == pytest.approx(forward, rel=1e-10)


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("leaf_size", [None, 32])
def test_near_pairs_complete_the_far_field(
    solver_backend: Backend, separate: bool, leaf_size: int | None
) -> None:
    put, get = solver_backend.put, solver_backend.get
    sources = (uniform(1, 300, 3) + 1) / 2 @ FCC
    targets = sources[:90] + 0.01 if separate else sources
    kernel, charges = ff.gaussian(0.1), uniform(2, 300)
    fmm = ff.Fmm(kernel, period=FCC, near_radius=0.2, reduced_precision=False, leaf_size=leaf_size)
    fmm.set_points(put(sources), put(targets) if separate else None)
    shifts = np.array(list(itertools.product(range(-1, 2), repeat=3))) @ FCC
    distances = np.linalg.norm((targets[:, None] - sources)[:, :, None] - shifts, axis=3).min(2)
    offsets, columns = map(get, fmm.near_pairs())
    listed = np.zeros(distances.shape)
    np.add.at(listed, (np.repeat(np.arange(len(targets)), np.diff(offsets)), columns), 1)
    assert np.array_equal(listed, distances <= 0.2)
    near = listed * np.exp(-((distances / 0.1) ** 2) / 2)
    far = get(fmm.apply(put(charges), far_field_only=True))
    assert error(far + near @ charges, get(fmm.apply(put(charges)))) <= 1e-12
    back = uniform(3, len(targets))
    far = get(fmm.apply_transposed(put(back), far_field_only=True))
    assert error(far + back @ near, get(fmm.apply_transposed(put(back)))) <= 1e-12


@pytest.mark.parametrize("leaf_size", [None, 32])
@pytest.mark.parametrize(("cell", "wigner"), [(FCC, -4.584862), (0.5 - np.eye(3), -3.639233)])
def test_a_lone_atom_feels_no_force(
    solver_backend: Backend, cell: Any, wigner: float, leaf_size: int | None
) -> None:
    put, get = solver_backend.put, solver_backend.get
    fmm = ff.Fmm(ff.laplace(), period=cell, neutralise=True, leaf_size=leaf_size)
    fmm.set_points(put(np.zeros((1, 3))))
    potential, gradient, virial = map(get, fmm.apply(put(np.ones(1)), gradient=True, virial=True))
    assert abs(potential[0] / wigner - 1) < 1e-4
    assert abs(gradient).max() < 1e-8
    assert error(virial, np.eye(3) * wigner / 6) < 1e-4


def test_few_points_in_a_cube_are_summed_exactly() -> None:
    points, charges = uniform(1, 20, 3), neutral(2, 20)
    fmm = ff.Fmm(ff.laplace(), period=(1, 1, 1), device="cpu")
    fmm.set_points(points)
    for targets in points[:5] + 0.1, uniform(3, 100_000, 3), points:
        fmm.set_targets(targets)
        exact = ff.direct_sum(ff.laplace(), points, charges, targets=targets, period=(1, 1, 1))
        assert error(fmm.apply(charges), exact) < 1e-4
    assert not fmm.levels


@pytest.mark.parametrize("kernel", [ff.laplace(), ff.yukawa(2)], ids=["laplace", "yukawa"])
@pytest.mark.parametrize("leaf_size", [None, 32])
def test_set_period_follows_any_change(
    solver_backend: Backend, kernel: ff.Kernel, leaf_size: int | None
) -> None:
    put, get = solver_backend.put, solver_backend.get
    fractions, charges = uniform(1, 500, 3), put(neutral(2, 500).astype("float32"))
    fmm = ff.Fmm(kernel, period=(1, 1, 1.2), tolerance=1e-3, leaf_size=leaf_size)
    box = np.diag([1, 1, 1.2])
    for cell in box, 1.01 * box, np.eye(3), box + uniform(3, 3, 3) / 100, FILM, 0 * box, box:
        fmm.set_period(cell)
        points = put(fractions @ (cell + 0.3 * np.eye(3) * (not cell[1].any())))
        fmm.set_points(points)
        exact = ff.direct_sum(kernel, points, charges, period=cell)
        assert error(get(fmm.apply(charges)), get(exact)) <= 1e-3


@pytest.mark.parametrize(
    ("cell", "code", "message"),
    [
        ([[0.1, 0.2, 0.3], [0.3, 0.6, 0.9], [0, 0, 1]], "invalid_argument", "singular"),
        ([[1, 0, 0], [0, 1, 0], [1, 1, 0]], "invalid_argument", "singular.*one plane"),
        ([[1, 0, 0], [0, np.nan, 0], [0, 0, 1]], "invalid_argument", r"period\[1\]\[1\] is nan"),
        ((1, -1, 1), "invalid_argument", r"period\[1\] is -1"),
        ((1, 1, 1e6), "unsupported", "1e\\+06 to 1.*limit"),
        (FILM, "unsupported", "three periods"),
    ],
)
def test_a_bad_cell_leaves_the_plan_as_it_was(
    solver_backend: Backend, cell: Any, code: str, message: str
) -> None:
    put, get = solver_backend.put, solver_backend.get
    fmm = ff.Fmm(ff.laplace(), period=FCC, neutralise=True, device=solver_backend.device)
    fmm.set_points(put(scattered(FCC, 20)))
    charges = put(uniform(2, 20))
    before = get(fmm.apply(charges))
    with refused(code, message):
        fmm.set_period(cell)
    assert np.array_equal(get(fmm.apply(charges)), before)
    fmm.set_period(2 * FCC)
    with refused("invalid_argument", "call set_points"):
        fmm.apply(charges)


@pytest.mark.parametrize(
    "cell", [SKEWED, FILM, WIRE, np.diag([1, 1, 70])], ids=["skewed", "film", "wire", "long"]
)
@pytest.mark.parametrize("leaf_size", [None, 32])
def test_the_virial_is_the_energys_slope(
    solver_backend: Backend, cell: Any, leaf_size: int | None
) -> None:
    put, get = solver_backend.put, solver_backend.get
    points, charges = scattered(cell, 300), neutral(2, 300)
    fmm = ff.Fmm(ff.laplace(), period=cell, tolerance=1e-5, leaf_size=leaf_size)
    fmm.set_points(put(points))

    def energy(strain: Any) -> float:
        grow = np.eye(3) + strain
        potential = ff.direct_sum(ff.laplace(), points @ grow, charges, period=cell @ grow)
        return float(charges @ potential / 2)

    steps = 1e-5 * np.eye(9).reshape(9, 3, 3)
    exact = np.array([energy(-step) - energy(step) for step in steps]).reshape(3, 3) / 2e-5
    assert error(get(fmm.virial(put(charges))), exact) <= 1e-5
