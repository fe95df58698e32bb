"""The virial, judged by sums over pairs in NumPy, and by differences of exact energies."""

import itertools
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, error, refused, uniform

Slope = Callable[[Any], Any]

SKEW = np.array([[1, 0.3, 0], [0, 2, 0.1], [0.2, 0, 0.7]])


def coulomb_slope(r: Any) -> Any:
    square = (r * r).sum(axis=-1, keepdims=True)
    return -r * np.where(square > 0, square, np.inf) ** -1.5


def tilted_bell(x: Any, y: Any, z: Any) -> Any:
    """Regular, and neither radial nor even nor odd."""
    return (1 + 4 * x + 3 * y * z) * np.exp(-20 * x * x - 30 * y * y - 25 * z * z + 10 * x * y)


def lopsided_bell(x: Any, y: Any, z: Any) -> Any:
    """Neither even nor odd along x, and not radial. Its two mirrors keep the set-up short."""
    return (1 + 4 * x) * np.exp(-6 * x * x - 9 * y * y - 7 * z * z)


def tilted_bell_slope(r: Any) -> Any:
    steps = r[..., None, :] + 1e-30j * np.eye(3)
    return 1e30 * tilted_bell(*np.moveaxis(steps, -1, 0)).imag


def by_pairs(points: Any, charges: Any, slope: Slope = coulomb_slope) -> Any:
    points, charges = points.astype(float), charges.astype(float)
    r = (points[:, None] - points).reshape(-1, 3)
    return -0.5 * (r.T * np.outer(charges, charges).ravel()) @ slope(r)


def by_differences(kernel: ff.Kernel, points: Any, charges: Any, cell: Any, **options: Any) -> Any:
    """Good to about 1e-9."""

    def energy(strain: Any) -> Any:
        grown = np.eye(3) + strain
        u = ff.direct_sum(kernel, points @ grown, charges, period=cell @ grown, **options)
        return charges @ u / 2

    step = 1e-5
    strains = step * np.eye(9).reshape(9, 3, 3)
    return np.reshape([(energy(-s) - energy(s)) / (2 * step) for s in strains], (3, 3))


def neutral(seed: int, count: int) -> Any:
    charges = uniform(seed, count)
    return charges - charges.mean()


def plan(backend: Backend, kernel: ff.Kernel, points: Any, **options: Any) -> ff.Fmm:
    fmm = ff.Fmm(kernel, **options)
    fmm.set_points(backend.put(points))
    return fmm


def virial(backend: Backend, kernel: ff.Kernel, points: Any, charges: Any, **options: Any) -> Any:
    return backend.get(plan(backend, kernel, points, **options).virial(backend.put(charges)))


OPEN: dict[str, tuple[Callable[[], ff.Kernel], Slope]] = {
    "laplace": (ff.laplace, coulomb_slope),
    "anisotropic": (
        lambda: ff.laplace().with_anisotropy(SKEW),
        lambda r: coulomb_slope(r @ SKEW.T) @ SKEW,
    ),
    "gaussian": (
        lambda: ff.radial_kernel(lambda r: np.exp(-r * r)),
        lambda r: -2 * r * np.exp(-(r * r).sum(axis=-1, keepdims=True)),
    ),
    "tilted": (
        lambda: ff.kernel(lambda *r: tilted_bell(*(x / 8 for x in r))),
        lambda r: tilted_bell_slope(r / 8) / 8,
    ),
}


@pytest.mark.parametrize("name", OPEN)
def test_open_space_with_heaps(solver_backend: Backend, name: str) -> None:
    make, slope = OPEN[name]
    points, charges = uniform(1, 300, 3), uniform(2, 300)
    points[:20] = points[20]
    exact = by_pairs(points, charges, slope)
    options = {"tolerance": 1e-3, "leaf_size": 8, "exclude_self": name == "tilted"}
    assert error(virial(solver_backend, make(), points, charges, **options), exact) < 1e-3
    for sum_ in (ff.direct_sum, ff.evaluate):
        _, w = sum_(make(), solver_backend.put(points), solver_backend.put(charges), virial=True)
        assert error(solver_backend.get(w), exact) < 1e-12


CELLS = {
    "cube": np.eye(3),
    "brick": np.diag([1, 2.1, 1.4]),
    "film": np.diag([1, 0, 1.3]),
    "wire": np.diag([0, 0, 0.5]),
    "oblique": np.array([[1, 0, 0], [2.4, 1.1, 0], [-0.3, 0.4, -0.9]]),
    "oblique film": np.array([[1, 0, 0.2], [0.4, 1.1, 0], [0, 0, 0]]),
    "needle": np.diag([1, 1, 100.0]),
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", CELLS)
def test_coulomb_in_a_cell(solver_backend: Backend, name: str, dtype: str) -> None:
    cell = CELLS[name]
    points = uniform(3, 200, 3) @ (cell + np.diag(0.5 * ~cell.any(axis=1)))
    points[:10] = points[10]
    points = points.astype(dtype)
    # In float's arithmetic, the doubles need a scale.
    charges = np.tile([1, -0.5, -0.25, -0.25], 50) * (1 if dtype == "f4" else 1e40)
    exact = by_differences(ff.laplace(), points.astype(float), charges, cell)
    fmm = plan(solver_backend, ff.laplace(), points, period=cell, tolerance=1e-3, leaf_size=4)
    u, w = map(
        solver_backend.get, fmm.apply(solver_backend.put(charges.astype(dtype)), virial=True)
    )
    assert w.dtype == dtype
    assert error(w, exact) < 1e-3
    assert abs(np.trace(w) - charges @ u / 2) < 1e-3 * np.abs(charges * u).sum()


PERIODIC: dict[str, Callable[[], ff.Kernel]] = {
    "background": ff.laplace,
    "yukawa": lambda: ff.yukawa(2),
    "lopsided": lambda: ff.kernel(lopsided_bell),
}


@pytest.mark.parametrize("cell", ["cube", "oblique"])
@pytest.mark.parametrize("name", PERIODIC)
def test_other_periodic_kernels(solver_backend: Backend, name: str, cell: str) -> None:
    kernel, points, charges = PERIODIC[name](), uniform(4, 40, 3), uniform(5, 40) + 0.3
    options = {"period": CELLS[cell], "neutralise": name == "background"}
    exact = by_differences(kernel, points, charges, CELLS[cell], neutralise=name == "background")
    w = virial(solver_backend, kernel, points, charges, tolerance=1e-2, leaf_size=4, **options)
    assert error(w, exact) < 1e-2
    arrays = map(solver_backend.put, (points, charges))
    _, w = ff.direct_sum(kernel, *arrays, virial=True, **options)
    assert error(solver_backend.get(w), exact) < 1e-7


@pytest.mark.parametrize("side", [2, 10])
def test_rock_salt_has_a_third_of_its_energy_on_each_axis(
    solver_backend: Backend, side: int
) -> None:
    ions = np.array(list(itertools.product(range(side), repeat=3)), "f4")
    charges = (-1) ** ions.sum(axis=1)
    w = virial(solver_backend, ff.laplace(), ions, charges, period=(side,) * 3, leaf_size=8)
    assert error(w, -1.7475645946331822 * len(ions) / 6 * np.eye(3)) < 1e-4


def test_a_barostat_scales_the_box(solver_backend: Backend) -> None:
    points, charges = uniform(6, 300, 3), neutral(7, 300)
    exact = by_differences(ff.laplace(), points, charges, np.eye(3))
    fmm = ff.Fmm(ff.laplace(), period=(1, 1, 1), tolerance=1e-3, leaf_size=4)
    # The second set leaves most of the box empty.
    for scale, count in [(1, 300), (1.01, 2), (37, 300)]:
        fmm.set_period((scale,) * 3)
        fmm.set_points(solver_backend.put(scale * points[:count]))
        w = fmm.virial(solver_backend.put(charges[:count] - charges[:count].mean()))
        assert count == 2 or error(solver_backend.get(w), exact / scale) < 1e-3


@pytest.mark.parametrize(("dtype", "apart", "tolerance"), [("f4", 1e6, 1e-3), ("f8", 1e12, 1e-10)])
@pytest.mark.parametrize("leaf_size", [None, 8])
def test_long_levers(
    solver_backend: Backend, dtype: str, apart: float, tolerance: float, leaf_size: int | None
) -> None:
    points = (10 * uniform(8, 200, 3) + apart * (np.arange(200) % 2)[:, None]).astype(dtype)
    charges = uniform(9, 200).astype(dtype)
    options = {"tolerance": tolerance, "leaf_size": leaf_size}
    w = virial(solver_backend, ff.laplace(), points, charges, **options)
    assert error(w, by_pairs(points, charges)) < tolerance


def test_a_cloud_far_from_the_origin_and_from_an_outlier(solver_backend: Backend) -> None:
    points, charges = uniform(10, 400, 3) + 1e7, 1 + uniform(11, 400)
    points[0] = -1e9
    fmm = plan(solver_backend, ff.laplace(), points, tolerance=1e-4, leaf_size=16)
    w = fmm.virial(solver_backend.put(charges), check=False)
    assert error(solver_backend.get(w), by_pairs(points, charges)) < 1e-4


def test_each_right_hand_side_has_its_own(solver_backend: Backend) -> None:
    points, charges = uniform(12, 300, 3), np.array([neutral(13, 300), neutral(14, 300)])
    put, get = solver_backend.put, solver_backend.get
    fmm = plan(solver_backend, ff.laplace(), points, period=(1, 1, 1), tolerance=1e-3, leaf_size=4)
    *fields, w = map(get, fmm.apply(put(charges), gradient=True, hessian=True, virial=True))
    plain = fmm.apply(put(charges), gradient=True, hessian=True, check=False)
    for field, same in zip(fields, plain, strict=True):
        assert error(field, get(same)) < 1e-5
    assert np.array_equal(
        w, get(fmm.apply(put(charges), hessian=True, virial=True, check=False)[-1])
    )
    fixed = fmm.linear()
    for own, one in zip(w, charges, strict=True):
        exact = by_differences(ff.laplace(), points, one, np.eye(3))
        assert error(own, exact) < 1e-3
        assert error(get(fixed.virial(put(one))), exact) < 1e-3


@pytest.mark.parametrize("period", [None, (1, 1, 1)])
def test_nothing_and_nan(solver_backend: Backend, period: Any) -> None:
    for count, charge in [(0, 1), (50, 0), (50, np.nan)]:
        points, charges = uniform(15, count, 3), np.full(count, charge, float)
        w = virial(solver_backend, ff.laplace(), points, charges, period=period, tolerance=1e-2)
        np.testing.assert_array_equal(w, np.full((3, 3), 0 * charge))


def test_a_virial_beyond_float_is_refused(solver_backend: Backend) -> None:
    points, charges = uniform(16, 50, 3).astype("f4"), np.full(50, 1e20, "f4")
    with refused("unreachable_tolerance", "virial.*beyond the range"):
        virial(solver_backend, ff.laplace(), points, charges)


def test_refusals() -> None:
    points, charges = uniform(17, 9, 3), uniform(18, 9)
    for kernel, given, message in [
        (ff.helmholtz(1), charges + 0j, "'helmholtz' is complex"),
        (ff.stokeslet(), points, "'stokeslet' is a matrix"),
    ]:
        for call in (ff.evaluate, ff.direct_sum):
            with refused("unsupported", message):
                call(kernel, points, given, virial=True)
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(points)
    with refused("unsupported", "dipoles"):
        fmm.apply(charges, dipoles=points, virial=True)
    with refused("unsupported", "far_field_only"):
        fmm.apply(charges, virial=True, far_field_only=True)
    fmm.set_targets(points + 1)
    with refused("unsupported", "separate targets"):
        fmm.virial(charges)
