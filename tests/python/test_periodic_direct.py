"""`direct_sum` in periodic cells, and points that are whole periods apart."""

import itertools
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, error, refused, uniform

MADELUNG = 1.7475645946331822

FCC = np.array([[0.0, 1, 1], [1, 0, 1], [1, 1, 0]])
TURN = np.linalg.qr(uniform(3, 3, 3))[0]
UNREDUCED = np.array([[1, 0, 0], [7, 1, 0], [-3, 5, -1]])


def summed(backend: Backend, *arrays: Any, kernel: Any = None, **options: Any) -> Any:
    """The potential, and the gradient in three more columns."""
    fields = ff.direct_sum(
        kernel or ff.laplace(), *map(backend.put, arrays), gradient=True, **options
    )
    return np.column_stack([backend.get(field) for field in fields])


def turned(fields: Any) -> Any:
    return np.column_stack([fields[:, 0], fields[:, 1:] @ TURN])


def neutral(count: int) -> Any:
    charges = uniform(2, count)
    return charges - charges.mean()


def rock_salt() -> tuple[np.ndarray, np.ndarray]:
    ions = np.array(list(itertools.product(range(4), repeat=3)), float)
    return ions, (-1.0) ** ions.sum(axis=1)


def test_rock_salt_has_madelungs_constant(solver_backend: Backend) -> None:
    ions, charges = rock_salt()
    put, get = solver_backend.put, solver_backend.get
    u, g = ff.direct_sum(ff.laplace(), put(ions), put(charges), period=(4, 4, 4), gradient=True)
    np.testing.assert_allclose(get(u), -MADELUNG * charges, rtol=1e-13)
    np.testing.assert_allclose(get(g), 0, atol=1e-13)


def test_a_net_charge_needs_a_background(solver_backend: Backend) -> None:
    point, charge = solver_backend.put(np.zeros((1, 3))), solver_backend.put(np.ones(1))
    with pytest.raises(ff.Error, match="net charge is 1"):
        ff.direct_sum(ff.laplace(), point, charge, period=(1, 1, 1))
    u = ff.direct_sum(ff.laplace(), point, charge, period=(1, 1, 1), neutralise=True)
    # Wigner's simple cubic lattice.
    np.testing.assert_allclose(solver_backend.get(u), -2.8372974794806, rtol=1e-13)


def test_a_complex_kernel_sums_its_images(solver_backend: Backend) -> None:
    random = np.random.default_rng(1)
    sources, targets = random.random((2, 9, 3))
    charges = random.normal(size=(2, 9)) + 1j * random.normal(size=(2, 9))
    images = np.arange(-20, 21)[:, None, None, None] * np.array([0, 1.5, 0])
    r = np.linalg.norm(targets[:, None] - sources + images, axis=-1)
    exact = charges @ (np.exp(1j * (4 + 2j) * r) / r).sum(axis=0).T
    arrays = map(solver_backend.put, (sources, charges, targets))
    u = ff.direct_sum(ff.helmholtz(4 + 2j), *arrays, period=(0, 1.5, 0))
    np.testing.assert_allclose(solver_backend.get(u), exact, rtol=1e-12)


@pytest.mark.parametrize(("stored", "given"), [("f8", "f8"), ("f4", "f4"), ("f4", "f8")])
def test_targets_whole_periods_away(solver_backend: Backend, stored: str, given: str) -> None:
    ions, charges = rock_salt()
    spacing = 31.07 / 4
    sources = (spacing * ions).astype(stored)
    targets = sources + (31.07 * np.array([1, -2, 0])).astype(stored)
    arrays = [solver_backend.put(a.astype(given)) for a in (sources, charges, targets)]
    period = (31.07, 31.07, 31.07)
    for u in (
        ff.direct_sum(ff.laplace(), *arrays, period=period),
        ff.evaluate(ff.laplace(), *arrays, period=period, tolerance=1e-5),
        ff.evaluate(ff.laplace(), *arrays, period=period, tolerance=1e-5, leaf_size=64),
    ):
        np.testing.assert_allclose(solver_backend.get(u), -MADELUNG / spacing * charges, rtol=1e-4)


@pytest.mark.parametrize(
    ("cell", "anion", "constant"),
    [
        (FCC, (1, 0, 0), MADELUNG),
        (FCC, (0.5, 0.5, 0.5), 1.6380550533887894),  # zinc blende
        (np.eye(3), (0.5, 0.5, 0.5), 1.7626747730709883),  # caesium chloride
        (np.array([[1.0, 1, 0], [1, -1, 0], [0, 0, 0]]), (1, 0, 0), 1.6155426267128247),
        (np.diag([2.0, 0, 0]), (1, 0, 0), 2 * np.log(2)),
    ],
)
def test_primitive_cells_have_madelungs_constants(
    solver_backend: Backend, cell: Any, anion: Any, constant: float
) -> None:
    ions, charges = np.array([(0, 0, 0), anion], float), np.array([1.0, -1])
    fields = summed(solver_backend, ions @ TURN, charges, period=cell @ TURN)
    np.testing.assert_allclose(
        fields[:, 0] * np.linalg.norm(anion), -constant * charges, rtol=1e-13
    )
    np.testing.assert_allclose(fields[:, 1:], 0, atol=1e-12)


@pytest.mark.parametrize("kernel", [ff.laplace(), ff.yukawa(0.5), ff.gaussian(0.4)])
@pytest.mark.parametrize(
    "lengths", [(1, 1.2, 0.9), (1, 0, 1.3), (0, 0.7, 0), (1, 1, 1e4), (1, 1e4, 1e4), (1e4, 1, 100)]
)
def test_a_crystal_is_the_same_in_any_cell(
    solver_backend: Backend, kernel: ff.Kernel, lengths: Any
) -> None:
    cell = np.diag(np.array(lengths, float))
    # Some are close to each other, and some as far as the cell lets them be.
    points = uniform(1, 30, 3) * np.maximum(lengths, 1) ** np.linspace(0, 1, 30)[:, None]
    charges = neutral(30)
    exact = summed(solver_backend, points, charges, kernel=kernel, period=lengths)
    short = np.argmin(np.where(lengths, lengths, np.inf))
    twice = np.concatenate([points, points + cell[short]])
    other = cell.copy()
    other[short] *= 2
    other[np.argmax(lengths)] += 3 * other[short] * (np.argmax(lengths) != short)
    arrays = twice @ TURN, np.tile(charges, 2)
    fields = summed(solver_backend, *arrays, kernel=kernel, period=other @ TURN)
    for columns in (0, slice(1, 4)):
        assert error(fields[:30, columns], turned(exact)[:, columns]) < 1e-10


@pytest.mark.parametrize("length", [0, 4e4])
def test_distant_planes_of_charge_act_as_sheets(solver_backend: Backend, length: float) -> None:
    points, charges = uniform(1, 40, 3), neutral(40)
    points[:, 2] = np.cumsum(np.geomspace(7, 1e3, 40))
    z = points[:, 2, None] - points[:, 2]
    bend = 2 * np.pi / length if length else 0
    own = -3.900264920001955  # a square lattice's, beside the sheet
    u = (bend * z**2 - 2 * np.pi * abs(z)) @ charges + own * charges
    slope = (2 * bend * z - 2 * np.pi * np.sign(z)) @ charges
    fields = summed(solver_backend, points, charges, period=(1, 1, length))
    assert error(fields[:, 0], u) < 1e-12
    assert error(fields[:, 1:], np.outer(slope, [0, 0, 1])) < 1e-12


def test_distant_lines_of_charge_act_as_rods(solver_backend: Backend) -> None:
    angles, charges = np.pi * uniform(1, 40), neutral(40)
    across = np.cumsum(np.geomspace(7, 1e3, 40)) * np.exp(1j * angles)
    points = np.column_stack([uniform(4, 40), across.real, across.imag])
    apart = abs(across[:, None] - across) + np.eye(40)
    u = -2 * np.log(apart) @ charges + 2 * (np.euler_gamma - np.log(2)) * charges
    fields = summed(solver_backend, points @ TURN, charges, period=np.diag([1, 0, 0]) @ TURN)
    assert error(fields[:, 0], u) < 1e-12


@pytest.mark.parametrize("lengths", [(1, 1, 0), (1, 0, 0)])
def test_far_points_leave_the_others_their_digits(solver_backend: Backend, lengths: Any) -> None:
    cell = np.diag(lengths) @ TURN
    near, charges = uniform(1, 200, 3) @ TURN, neutral(200)
    far = np.array([[0.1, 0.2, 1e4], [0.3, 0.4, -3e3]]) @ TURN
    both = np.concatenate([near, far])
    alone = summed(solver_backend, near, charges, period=cell)
    probed = summed(solver_backend, near, charges, both, period=cell)
    assert error(probed[:200], alone) < 1e-13
    # They have charges too.
    ions = np.array([1e-3, -1e-3])
    fields = summed(solver_backend, both, np.concatenate([charges, ions]), period=cell)
    assert error(fields, probed + summed(solver_backend, far, ions, both, period=cell)) < 1e-12
    if lengths[1]:
        step = 2 * np.pi * charges @ near @ TURN[2]
        np.testing.assert_allclose(probed[200:, 0], [step, -step], rtol=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("periods", [1, 2, 3])
def test_points_whole_lattice_vectors_apart(
    solver_backend: Backend, dtype: str, periods: int
) -> None:
    cell = UNREDUCED @ (FCC @ TURN * (np.arange(3) < periods)[:, None])
    cell[periods:] = 0
    points, charges = uniform(1, 300, 3), neutral(300)
    copies = points + np.rint(3 * uniform(5, 300, 3)) @ cell
    exact = summed(solver_backend, points, charges, period=cell)[:, 0]
    tolerance = 1e-11 if dtype == "f8" else 1e-4
    points, copies, charges = (array.astype(dtype) for array in (points, copies, charges))
    apart = summed(solver_backend, points, charges, copies, period=cell)
    assert error(apart[:, 0], exact) < tolerance
    both = np.concatenate([copies, points])
    together = summed(solver_backend, both, np.tile(charges, 2), period=cell)
    assert error(together[:, 0], 2 * np.tile(exact, 2)) < tolerance


def test_cells_past_the_limits_are_refused(solver_backend: Backend) -> None:
    points, charges = np.array([[0.0, 0, 0], [0.5, 0.5, 1e5]]), np.array([1.0, -1])
    for code, message, cell in [
        ("invalid_argument", "singular", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("invalid_argument", "finite", np.where(FCC == 0, np.nan, FCC)),
        ("unsupported", "sides of the reduced cell", np.diag([1, 1, 1e5]) @ TURN),
        ("unsupported", "points span 100000", (1, 1, 0)),
    ]:
        with refused(code, message):
            summed(solver_backend, points, charges, period=cell)
