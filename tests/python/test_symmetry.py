"""`as_linear_operator` keeps a kernel's symmetry to rounding, as conjugate gradients need."""

from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, error, uniform

OBLIQUE = [[1, 0, 0], [0.3, 1, 0], [0, 0.2, 1]]
LONG = [[1, 0, 0], [0.3, 1, 0], [0, 0.2, 5]]


def bell(x: Any, y: Any, z: Any) -> Any:
    return np.exp(-(x * x + 2 * y * y + 3 * z * z))


CASES = {
    "laplace": (ff.laplace(), {}),
    "float": (ff.laplace(), {"dtype": "float32"}),
    "matern": (ff.matern(1.5, 0.3), {}),
    "stokeslet": (ff.stokeslet(), {}),
    "helmholtz": (ff.helmholtz(2), {}),
    "anisotropy": (ff.gaussian(0.5).with_anisotropy(OBLIQUE), {}),
    "no parity": (ff.kernel(lambda x, y, z: bell(x + y / 2, y, z)), {}),
    "odd twice": (ff.kernel(lambda x, y, z: x * y * bell(x, y, z)), {}),
    "hermitian": (ff.kernel(lambda x, y, z: np.exp(1j * x) * bell(x, y, z)), {}),
    "tiles": (ff.laplace(), {"period": (1, 1, 1), "neutralise": True}),
    "film": (ff.yukawa(1), {"period": (1, 1, 0)}),
    "images": (ff.laplace(), {"period": OBLIQUE, "neutralise": True}),
    "supercells": (ff.laplace(), {"period": LONG, "neutralise": True}),
    "damped images": (ff.helmholtz(1 + 3j), {"period": LONG, "count": 200}),
    "exact sums": (ff.gaussian(0.3), {"period": OBLIQUE, "leaf_size": None, "count": 40}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_operator_is_symmetric(solver_backend: Backend, name: str) -> None:
    kernel, given = CASES[name]
    options = {"tolerance": 1e-2, "leaf_size": 20} | given
    points = uniform(1, options.pop("count", 1500), 3) * (1, 1, 2)
    fmm = ff.Fmm(kernel, **options)
    fmm.set_points(solver_backend.put(points))
    operator = fmm.as_linear_operator()
    vectors = uniform(2, operator.shape[0], 6) + (
        1j * uniform(3, operator.shape[0], 6) if kernel.is_complex else 0
    )
    vectors = vectors.astype(fmm.dtype)
    products = solver_backend.get(operator @ solver_backend.put(vectors))
    is_hermitian = name == "hermitian"
    forms = (vectors.conj() if is_hermitian else vectors).T.astype(complex) @ products
    rounding = (1e-5 if name == "float" else 1e-13) * np.linalg.norm(products)
    assert np.linalg.norm(forms - (forms.conj() if is_hermitian else forms).T) <= rounding

    # It is the FMM's far field, and within the tolerance.
    shape = (len(points), 3) if name == "stokeslet" else len(points)
    periodic = {key: options[key] for key in ("period", "neutralise") if key in options}
    exact = ff.direct_sum(kernel, points, vectors[:, 0].reshape(shape), **periodic).ravel()
    least = 0 if name == "exact sums" else 1e-7
    assert least <= error(products[:, 0], exact) <= 2 * options["tolerance"]


def test_a_kernel_without_symmetry_keeps_its_own_operators(solver_backend: Backend) -> None:
    kernel = ff.kernel(lambda x, y, z: (1 + x / 100) * bell(x, y, z))
    points, charges = uniform(1, 1500, 3), uniform(2, 1500)
    fmm = ff.Fmm(kernel, leaf_size=20)
    fmm.set_points(solver_backend.put(points))
    found = solver_backend.get(fmm.as_linear_operator() @ solver_backend.put(charges))
    assert 1e-9 < error(found, ff.direct_sum(kernel, points, charges)) < 1e-4
