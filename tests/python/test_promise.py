"""The promise of the tolerance on what users bring, against NumPy's sums."""

import farfold as ff
import numpy as np
import pytest
from support import coulomb, coulomb_gradient, error, refused, uniform


def distances(sources, targets):
    return np.linalg.norm(targets[:, None] - sources, axis=2)


def salt(side):
    ions = np.indices((side,) * 3).reshape(3, -1).T.astype(float)
    return ions, (-1.0) ** ions.sum(axis=1)


def molecules(count):
    """Neutral, of three atoms each."""
    centres = 10 * uniform(1, count, 1, 3)
    points = centres + 0.4 * uniform(2, count, 3, 3)
    return points.reshape(-1, 3), np.tile([-2.0, 1.0, 1.0], count)


def evaluate(backend, kernel, *arrays, **options):
    """With a leaf size, since these inputs would otherwise be summed directly."""
    results = ff.evaluate(kernel, *map(backend.put, arrays), leaf_size=64, **options)
    return tuple(map(backend.get, results)) if type(results) is tuple else backend.get(results)


def test_the_field_above_neutral_molecules(solver_backend):
    points, charges = molecules(1500)
    plane = uniform(3, 800, 3) * [10, 10, 0] + [0, 0, 30]
    arguments = solver_backend, ff.laplace(), points, charges, plane
    potential, gradient = evaluate(*arguments, gradient=True)
    exact = coulomb_gradient(points, plane, charges)
    assert error(potential, coulomb(points, plane) @ charges) < 1e-4
    assert error(gradient, exact) < 1e-4
    assert error(evaluate(*arguments, gradient=True, check=False)[1], exact) > 1e-4


def test_the_forces_in_a_crystal(solver_backend):
    ions, charges = salt(16)
    _, gradient = evaluate(solver_backend, ff.laplace(), ions, charges, gradient=True)
    assert error(gradient, coulomb_gradient(ions, ions, charges)) < 1e-4


def test_a_screened_field_at_a_distance(solver_backend):
    points, charges = molecules(700)
    neighbour = points + np.array([45, 0, 0])
    r = distances(points, neighbour)
    potential = evaluate(solver_backend, ff.yukawa(0.5), points, charges, neighbour)
    assert error(potential, np.exp(-r / 2) / r @ charges) < 1e-4


def test_a_density_outside_its_data(solver_backend):
    points, plane = uniform(1, 5000, 3), uniform(2, 900, 3) * [1, 1, 0] + [0, 0, 1.5]
    density = evaluate(solver_backend, ff.gaussian(0.08), points, np.ones(5000), plane)
    assert error(density, np.exp(-((distances(points, plane) / 0.08) ** 2) / 2).sum(axis=1)) < 1e-4


def test_a_fitted_spline(solver_backend):
    centres, places = uniform(1, 1200, 3) * [1, 1, 0.2], uniform(2, 3000, 3) * [1, 1, 0.2]
    weights = np.linalg.solve(distances(centres, centres) ** 3, np.abs(centres[:, 0]))
    values = evaluate(solver_backend, ff.polyharmonic(3), centres, weights, places)
    assert error(values, distances(centres, places) ** 3 @ weights) < 1e-4


def test_waves_far_from_their_sources(solver_backend):
    speakers, microphones = uniform(1, 3000, 3), 60 * uniform(2, 50, 3)
    r = distances(speakers, microphones)
    sound = evaluate(solver_backend, ff.helmholtz(6), speakers, np.ones(3000, complex), microphones)
    assert error(sound, (np.exp(6j * r) / r).sum(axis=1)) < 1e-4


def test_a_galaxy_in_metres_and_kilograms(solver_backend):
    stars, masses = (1e20 * uniform(1, 3000, 3) ** 3).astype("f4"), np.full(3000, 2e30, "f4")
    potential, gradient = evaluate(solver_backend, ff.laplace(), stars, masses, gradient=True)
    assert potential.dtype == np.float32
    wide = stars.astype(float)
    assert error(potential, coulomb(wide, wide) @ masses) < 1e-4
    assert error(gradient, coulomb_gradient(wide, wide, masses.astype(float))) < 1e-4


def test_a_result_beyond_float32_comes_in_float64_or_is_refused(solver_backend):
    points, masses = uniform(1, 2000, 3).astype("f4"), np.full(2000, 1e37, "f4")
    potential = evaluate(solver_backend, ff.laplace(), points, masses)
    wide = points.astype(float)
    assert potential.dtype == np.float64
    assert error(potential, coulomb(wide, wide) @ masses) < 1e-4
    with refused("unreachable_tolerance", "beyond the range"):
        evaluate(solver_backend, ff.laplace(), points, masses, dtype="float32")


def test_measured_error_is_that_of_the_last_check(backend):
    points, charges = uniform(1, 3000, 3), uniform(2, 3000)
    fmm = ff.Fmm(ff.laplace(), tolerance=1e-3)
    fmm.set_points(backend.put(points))
    fmm.apply(backend.put(charges), check=False)
    fmm.apply_transposed(backend.put(charges), check=False)
    assert fmm.measured_error is None
    potential = backend.get(fmm.apply(backend.put(charges)))
    true = error(potential, coulomb(points, points) @ charges)
    assert fmm.measured_error == ff.ErrorEstimate(pytest.approx(true, rel=0.5), 0, 0)


def test_the_linear_operator_takes_batches_of_rows():
    solvers = pytest.importorskip("scipy.sparse.linalg")
    points, rows = uniform(1, 6, 3), uniform(2, 2, 6, 6)
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(points)
    operator, matrix = fmm.as_linear_operator(), coulomb(points, points)
    assert isinstance(operator, solvers.LinearOperator)
    # SciPy hands such shapes on from version 1.18.
    assert error(operator._matvec(rows), rows @ matrix) < 1e-12
    assert error(operator._rmatvec(rows[0]), rows[0] @ matrix) < 1e-12
    assert error(operator._matmat(rows), matrix @ rows) < 1e-12
    assert error(operator.matmat(rows[0, :, :1]), matrix @ rows[0, :, :1]) < 1e-12
