"""Traced kernels that are matrices, are complex, or have parameters."""

import farfold as ff
import numpy as np
import pytest
from support import cell_nodes, coulomb, error, full_level, refused, standard_pairs, uniform

SOURCES, TARGETS = uniform(1, 700, 3), uniform(2, 300, 3)


def length(x, y, z):
    return np.sqrt(x * x + y * y + z * z)


def oseen(x, y, z):
    r, v = length(x, y, z), (x, y, z)
    return [[((i == j) / r + v[i] * v[j] / r**3) / (8 * np.pi) for j in range(3)] for i in range(3)]


def wave(x, y, z):
    return [[np.exp(2j * length(x, y, z)) / length(x, y, z)]]


def dyadic(x, y, z):
    """Complex, and its own transpose."""
    r, v = length(x, y, z), (x, y, z)
    g = np.exp((1.5j - 0.2) * r) / r
    return [[g * ((i == j) + 0.5j * v[i] * v[j] / r**2) for j in range(3)] for i in range(3)]


def lopsided(x, y, z):
    """Complex, wide, and with no symmetry."""
    r = length(x, y, z)
    return [[1 / r, (x + 1j * y + 0.3) / r, np.exp(-r)], [1j / r, z / r, (x + y + z + 1) / r]]


def tall(x, y, z):
    r = length(x, y, z)
    return [[(x, y, z)[t % 3] ** (t // 3) / r ** (1 + t // 3)] for t in range(9)]


FUNCTIONS = [oseen, wave, dyadic, lopsided, tall]


def blocks(function, r):
    """[..., target component, source component]"""
    return np.moveaxis(np.array(function(*np.moveaxis(r, -1, 0))), (0, 1), (-2, -1))


def values(kernel, seed, count, components, *last):
    shape = (count, components, *last)
    real = uniform(seed, *shape)
    return real + 1j * uniform(seed + 1, *shape) if kernel.is_complex else real


def given(backend, array):
    return backend.put(array[:, 0] if array.shape[1] == 1 else array)


def slopes(field, points):
    steps = 1e-5 * np.eye(3)
    return np.stack([field(points + step) - field(points - step) for step in steps], -1) / 2e-5


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_fmm_and_its_transpose_follow_the_formula(solver_backend, function):
    backend, kernel = solver_backend, ff.kernel(function)
    matrix = blocks(function, TARGETS[:, None] - SOURCES)
    assert (kernel.target_components, kernel.source_components) == matrix.shape[2:]
    assert np.ravel(kernel(*(TARGETS[0] - SOURCES[0]))) == pytest.approx(matrix[0, 0].ravel())
    # An order of its own turns the check off, which could hide a wrong far field by direct sums.
    fmm = ff.Fmm(kernel, order=4, leaf_size=16)
    fmm.set_points(backend.put(SOURCES), backend.put(TARGETS))
    assert fmm.levels
    q = values(kernel, 3, len(SOURCES), kernel.source_components)
    u = backend.get(fmm.apply(given(backend, q)))
    assert error(u, np.einsum("tsij,sj->ti", matrix, q).squeeze()) < 2e-3
    w = values(kernel, 5, len(TARGETS), kernel.target_components)
    back = backend.get(fmm.apply_transposed(given(backend, w)))
    assert error(back, np.einsum("tsij,ti->sj", matrix.conj(), w).squeeze()) < 2e-3


@pytest.mark.parametrize("function", [oseen, lopsided])
def test_dipoles_and_gradients_keep_the_tolerance(solver_backend, function):
    backend, kernel = solver_backend, ff.kernel(function)
    targets = TARGETS[:100] * [0.5, 1, 1] + [1.7, 0, 0]
    q = values(kernel, 3, len(SOURCES), kernel.source_components)
    dipoles = values(kernel, 5, len(SOURCES), kernel.source_components, 3)

    def field(at):
        matrix = blocks(function, at[:, None] - SOURCES)
        by_source = slopes(lambda sources: blocks(function, at[:, None] - sources), SOURCES)
        return np.einsum("tsij,sj->ti", matrix, q) + np.einsum("tsijk,sjk->ti", by_source, dipoles)

    fmm = ff.Fmm(kernel, tolerance=1e-2, leaf_size=16)
    fmm.set_points(backend.put(SOURCES), backend.put(targets))
    u, g = fmm.apply(given(backend, q), dipoles=given(backend, dipoles), gradient=True)
    assert error(backend.get(u), field(targets)) < 1e-2
    assert error(backend.get(g), slopes(field, targets)) < 1e-2


@pytest.mark.parametrize("function", [dyadic, lopsided, tall])
def test_m2l_follows_the_formula(solver_backend, function):
    backend, kernel = solver_backend, ff.kernel(function)
    cells, nodes = full_level(2), cell_nodes(3)
    operators = ff.Operators(kernel, 1.0, order=3, tolerance=1e-4)
    m2l = ff.M2L(operators, ff.Interactions.from_cells(cells), device=backend.device)
    multipoles = values(kernel, 7, len(cells), kernel.source_components, len(nodes))
    exact = 0
    for s in standard_pairs(cells, cells[:1])[1]:
        r = (nodes[:, None] - nodes - (cells[s, 1:] - cells[0, 1:])) / 4
        exact = exact + np.einsum("lmij,jm->il", blocks(function, r), multipoles[s])
    assert error(backend.get(m2l.apply(given(backend, multipoles)))[0], exact) < 1e-4


def test_a_complex_matrix_in_a_periodic_box(solver_backend):
    def screened(x, y, z):
        g = np.exp(-9 * (x * x + y * y + z * z))
        return [[g, 1j * x * g], [2 * x * g, (1 + 1j) * g]]

    backend, kernel, points = solver_backend, ff.kernel(screened), SOURCES[:300] / 2
    q = values(kernel, 3, len(points), 2)
    images = np.indices((5, 1, 1)).reshape(3, -1).T - [2, 0, 0]
    matrix = sum(blocks(screened, points[:, None] - points + image) for image in images)
    fmm = ff.Fmm(kernel, order=6, period=(1, 0, 0), leaf_size=16)
    fmm.set_points(backend.put(points))
    assert error(backend.get(fmm.apply(backend.put(q))), np.einsum("tsij,sj->ti", matrix, q)) < 1e-3


def test_a_matrix_may_be_an_array():
    def with_arrays(x, y, z):
        v = np.array([x, y, z])
        r = np.linalg.norm(v)
        return np.eye(3) / r + np.outer(v, v) / r**3

    kernel = ff.kernel(with_arrays)
    assert kernel(1, -2, 0.5) == pytest.approx(ff.stokeslet()(1, -2, 0.5))
    assert (kernel.homogeneity, kernel.parity) == (-1, ("even",) * 3)


def test_parts_of_complex_values():
    kernel = ff.radial_kernel(
        lambda r: np.exp(1j * r).real + np.imag(np.conj(2j * r)) + abs(1j * r)
    )
    assert not kernel.is_complex and kernel(3, 4, 0) == pytest.approx(np.cos(5) - 5)
    with refused("unsupported", "comparison of a complex value"):
        ff.radial_kernel(lambda r: np.maximum(1j * r, 0))


@pytest.mark.parametrize(
    "function",
    [
        lambda r: (np.eye(2) * np.exp(1j * r) / r).imag,
        lambda r: np.real(np.array([[1j * r + 1, 0]])),
        lambda r: np.linalg.norm([2 * r, 1j * r]),
    ],
)
def test_what_numpy_gets_wrong_for_arrays_of_traced_values_is_refused(function):
    try:
        kernel = ff.radial_kernel(function)
    except ff.Error as refusal:
        assert "of a complex array" in str(refusal)
    else:  # newer versions of NumPy ask the entries
        assert np.ravel(kernel(0.7, 0, 0)) == pytest.approx(np.ravel(function(0.7)))


def test_a_complex_formula_that_cancels_is_not_refused():
    kernel = ff.radial_kernel(lambda r: 1j * (np.sinh(r) - r) / r**3)
    assert kernel(1e-9, 0, 0) == pytest.approx(1j / 6)


@pytest.mark.parametrize(
    ("function", "parameter"),
    [
        (lambda x, y, z, m: (x + 1j * y) ** m + z, 2),
        (lambda x, y, z, m: (z * z + (3j) ** 2) ** m, -2),
        (lambda x, y, z, m: np.log(1j * (x + 1j * z)) * m, 1),
        (lambda x, y, z, m: (-z + 0 * m) ** 1j, 1),
        (lambda x, y, z, a: np.sqrt(a * (z - 9)) + z, 0),
        (lambda x, y, z, a: np.maximum(1 - 2 * z, 0) ** a + z, 0.5),
    ],
)
def test_formulas_are_finite_on_their_axes_and_cuts(function, parameter):
    def along_z(z):
        return function(np.float64(0), np.float64(0), np.float64(z), parameter)

    kernel = ff.kernel(function, parameters=[parameter])
    u, g = ff.direct_sum(kernel, [[0, 0, 0]], [1], [[0, 0, 2]], gradient=True)
    assert u[0] == pytest.approx(along_z(2)) and np.isfinite(g).all()
    assert g[0, 2] == pytest.approx((along_z(2 + 1e-6) - along_z(2 - 1e-6)) / 2e-6)


def test_a_linear_operator_keeps_a_small_column(solver_backend):
    kernel, points = ff.radial_kernel(lambda r: [[1 / r, 0], [0, 1e-4 / r]]), uniform(1, 3000, 3)
    charges = uniform(2, len(points), 2) * [0, 1]
    fmm = ff.Fmm(kernel, tolerance=1e-2, leaf_size=32)
    fmm.set_points(solver_backend.put(points))
    found = solver_backend.get(fmm.as_linear_operator() @ solver_backend.put(charges.ravel()))
    assert error(found[1::2], 1e-4 * coulomb(points, points) @ charges[:, 1]) < 1e-2


@pytest.mark.parametrize(("a", "k"), [(1, 1), (2.5, 3), (-1, 2 + 0.5j), (np.float32(2), 0)])
def test_parameters_follow_the_arguments(backend, a, k):
    kernel = ff.radial_kernel(lambda r, a, k: a * np.exp(1j * k * r) / r, parameters=(a, k))
    arrays = [backend.put(x) for x in (SOURCES, values(kernel, 3, len(SOURCES), 1)[:, 0], TARGETS)]
    exact = a * backend.get(ff.direct_sum(ff.helmholtz(k), *arrays))
    assert error(backend.get(ff.direct_sum(kernel, *arrays)), exact) < 1e-13


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (2.0, "must be a sequence"),
        (["2"], "parameter 0 is '2'"),
        ([np.nan], "must be finite"),
        ([1, 2], "positional arguments"),
    ],
)
def test_wrong_parameters_are_named(parameters, message):
    with refused("invalid_argument", message):
        ff.radial_kernel(lambda r, a: a / r, parameters=parameters)
