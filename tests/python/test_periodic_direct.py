"""`direct_sum` in periodic boxes, and points that are whole periods apart."""

import itertools

import farfold as ff
import numpy as np
import pytest
from support import Backend

MADELUNG = 1.7475645946331822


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
