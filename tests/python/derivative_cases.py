"""Calls of `evaluate` as functions of all that they can be differentiated by."""

import dataclasses
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
from support import uniform

CELL = np.array([[1, 0.1, 0], [0.3, 1.1, -0.1], [0.1, 0.2, 0.9]])
IDS, TARGET_IDS = np.array([2, 0, 0, 2, 0]), np.array([0, 2, 1])
X, Y, Q, D = uniform(1, 5, 3), uniform(2, 3, 3), uniform(3, 5), uniform(4, 5, 3)
FORCES, WAVES = uniform(5, 5, 3), Q + 1j * uniform(6, 5)


@dataclasses.dataclass
class Case:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def sums(kernel: ff.Kernel, *arrays: Any, **options: Any) -> Any:
    return ff.evaluate(kernel, *arrays, tolerance=1e-10, **options)


def lopsided(a: Any, b: Any) -> ff.Kernel:
    def rows(x: Any, y: Any, z: Any, a: Any, c: Any, b: Any) -> Any:
        bell = np.exp(-a * (x * x + 2 * y * y + z * z) + c * x)
        return [[bell, b * y * bell], [np.cos(b * z) * bell, 0], [x * bell, bell**2]]

    return ff.kernel(rows, parameters=(a, 0.3, b))


def every_operation(r: Any, a: Any, b: Any) -> Any:
    s = a * r * r + 1
    smooth = np.tanh(s) + np.arctan(s) * np.log1p(s) - np.expm1(-s) / np.sqrt(s) + np.sin(s) * s**b
    return (
        smooth
        + abs(np.exp(1j * s) + b)
        + np.maximum(3 - s, 0) ** (3 + b)
        + np.minimum(s, 40)
        + np.log(s)
    )


def in_film(cell: Any, periods: int) -> Any:
    return [cell[0], cell[1] if periods == 2 else [0.0] * 3, [0.0] * 3]


CASES = {
    "own points": Case(lambda x, q: sums(ff.laplace(), x, q), (X, Q)),
    "targets": Case(
        lambda x, q, y: sums(ff.laplace(), x, q, y, gradient=True), (X, uniform(3, 2, 5), Y)
    ),
    "dipoles": Case(lambda x, d: sums(ff.laplace(), x, dipoles=d), (X, D)),
    "all fields": Case(
        lambda x, q, y, d: sums(ff.yukawa(1), x, q, y, dipoles=d, gradient=True, hessian=True),
        (X, Q, Y, D),
    ),
    "hessian": Case(lambda x, q: sums(ff.gaussian(0.8), x, q, hessian=True), (X, Q)),
    "plane": Case(lambda x, q, y: sums(ff.polyharmonic(2), x, q, y), (X[:, :2], Q, Y[:, :2])),
    "yukawa": Case(lambda x, q, k: sums(ff.yukawa(k), x, q, gradient=True), (X, Q, 1.3)),
    "gaussian": Case(lambda x, q, s: sums(ff.gaussian(s), x, q, exclude_self=True), (X, Q, 0.9)),
    "plummer": Case(lambda x, q, e: sums(ff.plummer(e), x, q, gradient=True), (X, Q, 0.4)),
    "multiquadric": Case(lambda q, c: sums(ff.multiquadric(c), X, q), (Q, 0.4)),
    "matern 1/2": Case(lambda x, s: sums(ff.matern(0.5, s), x, Q), (X, 0.7)),
    "matern 3/2": Case(lambda x, q, s: sums(ff.matern(1.5, s), x, q, gradient=True), (X, Q, 0.7)),
    "matern 5/2": Case(lambda q, s: sums(ff.matern(2.5, s), X, q, hessian=True), (Q, 0.7)),
    "helmholtz": Case(lambda x, q, y, k: sums(ff.helmholtz(k), x, q, y), (X, WAVES, Y, 2 + 0.5j)),
    "real waves": Case(lambda x, q, k: sums(ff.helmholtz(k), x, q, gradient=True), (X, Q, 2.0)),
    "stokeslet": Case(lambda x, f: sums(ff.stokeslet(), x, f), (X, FORCES)),
    "stresslet": Case(lambda x, y: sums(ff.stresslet(), x, uniform(7, 5, 9), y), (X, Y)),
    "biot_savart": Case(lambda x, w, s: sums(ff.biot_savart(s), x, w), (X, FORCES, 0.5)),
    "matrix": Case(
        lambda x, q, y, a, b: sums(lopsided(a, b), x, q, y), (X, FORCES[:, :2], Y, 0.5, 0.5)
    ),
    "operations": Case(
        lambda a, b: sums(ff.radial_kernel(every_operation, parameters=(a, b)), X, Q, Y), (0.6, 0.5)
    ),
    "at zero": Case(
        lambda x, a: sums(
            ff.radial_kernel(lambda r, a: a * np.exp(-r * r), parameters=[a], at_zero=3), x, Q
        ),
        (X, 0.6),
    ),
    "anisotropy": Case(
        lambda x, d, a, s: sums(ff.gaussian(s).with_anisotropy(a), x, dipoles=d, gradient=True),
        (X, D, CELL, 0.9),
    ),
    "mapped hessian": Case(
        lambda a: sums(ff.laplace().with_anisotropy(a), X, Q, hessian=True), (CELL[:2, :2],)
    ),
    "fixed anisotropy": Case(
        lambda x, k: sums(ff.yukawa(k).with_anisotropy(CELL), x, Q, virial=True), (X, 1.0)
    ),
    "softening": Case(lambda x, q, y: sums(ff.laplace(), x, q, y, softening=1 + abs(Q)), (X, Q, Y)),
    "cell": Case(lambda x, q, c: sums(ff.laplace(), x, q, period=c, neutralise=True), (X, Q, CELL)),
    "forces in a cell": Case(
        lambda x, q, y, c: sums(ff.laplace(), x, q - q.mean(), y, period=c, gradient=True),
        (X, Q, Y, CELL),
    ),
    "dipoles in a cell": Case(lambda d, c: sums(ff.laplace(), X, dipoles=d, period=c), (D, CELL)),
    "lengths": Case(
        lambda x, c: sums(ff.laplace(), x, Q - Q.mean(), period=c), (X, np.array([1, 1.2, 1.4]))
    ),
    "film": Case(
        lambda x, q, c: sums(ff.laplace(), x, q - q.mean(), period=in_film(c, 2)), (X, Q, CELL[:2])
    ),
    "wire": Case(
        lambda x, q, c: sums(ff.laplace(), x, q - q.mean(), period=in_film(c, 1)), (X, Q, CELL[:1])
    ),
    "screened cell": Case(lambda x, c, k: sums(ff.yukawa(k), x, Q, period=c), (X, CELL, 1.0)),
    "screening": Case(lambda x, k: sums(ff.yukawa(k), x, Q, period=CELL), (X, 1.0)),
    "waves in a cell": Case(
        lambda q, c: sums(ff.helmholtz(1 + 3j), X, q, Y, period=c), (WAVES, 3 * CELL)
    ),
    "flow in a cell": Case(lambda x, f: sums(ff.stokeslet(), x, f, period=CELL), (X, FORCES)),
    "virial": Case(
        lambda x, q: sums(ff.laplace(), x, q, period=CELL, neutralise=True, virial=True), (X, Q)
    ),
    "batch": Case(
        lambda x, q, c: sums(ff.laplace(), x, q, batch=IDS, period=c, neutralise=True),
        (X, Q, CELL + uniform(8, 3, 3, 3) / 9),
    ),
    "batch with targets": Case(
        lambda x, q, y, s: sums(ff.matern(2.5, s), x, q, y, batch=IDS, target_batch=TARGET_IDS),
        (X, Q, Y, 0.8),
    ),
}


def dense_matern(xp: Any, x: Any, y: Any, length: Any) -> Any:
    """Between points that are all apart."""
    s = 3**0.5 / length * xp.sqrt(((y[:, None] - x) ** 2).sum(-1))
    return (1 + s) * xp.exp(-s)


def dense_coulomb(xp: Any, x: Any, q: Any) -> tuple[Any, Any]:
    """The potential and its gradient, at the points themselves."""
    apart = x[:, None] - x
    square = (apart**2).sum(-1)
    inverse = xp.where(square > 0, xp.where(square > 0, square, 1) ** -0.5, 0)
    return (inverse * q).sum(1), -((inverse**3 * q)[..., None] * apart).sum(1)
