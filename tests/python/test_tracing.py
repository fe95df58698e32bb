"""Kernels that are traced from Python functions."""

import itertools
import math
from typing import Any

import farfold as ff
import numpy as np
import pytest
from farfold import _tracing
from scipy import special
from support import Backend, error, lopsided, refused, uniform

POINTS = uniform(1, 600, 3)
CHARGES = uniform(2, 600)
# With ties, so that < and <= differ.
SAMPLES = np.array(list(itertools.product([-1.25, -0.5, 0, 0.5, 2], [-0.5, 0, 0.5, 2], [0.75])))
LATTICE = np.array(list(itertools.product(range(17), repeat=3)), float)


def assert_traces(function: Any) -> None:
    """Wherever NumPy's own result is finite."""
    with np.errstate(all="ignore"):
        exact = np.array([function(*point) for point in SAMPLES], float)
    finite = np.isfinite(exact)
    assert finite.sum() >= 4
    traced = ff.direct_sum(ff.kernel(function), [[0, 0, 0]], [1], SAMPLES[finite])
    assert traced == pytest.approx(exact[finite], rel=1e-12, abs=1e-14)


@pytest.mark.parametrize("name", _tracing.UFUNCS)
def test_each_ufunc_matches_numpy(name: str) -> None:
    ufunc = getattr(np, name, None) or getattr(special, name)
    if name in ("bitwise_and", "bitwise_or", "invert"):
        assert_traces(lambda x, y, z: ufunc(*(x > 0, y <= 0)[: ufunc.nin]))
    elif "power" in name:
        assert_traces(lambda x, y, z: ufunc(x, 3) + ufunc(z, -1.7) + ufunc(2, y) + ufunc(z, x))
    else:
        assert_traces(lambda x, y, z: ufunc(*(x, y)[: ufunc.nin]))


def in_place(x: Any, y: Any, z: Any) -> Any:
    total = x
    total += y
    total *= z
    return total - x


IDIOMS = {
    "where": lambda x, y, z: np.where(x > 0, np.log(x), np.where(y >= x, z, 3)),
    "where a number": lambda x, y, z: np.where(x, y, z) + np.where(True, x, 1),
    "truth values": lambda x, y, z: ((x > 0) + (y > 0)) * z + ((x < 0) * (y < 1) & True),
    "clip": lambda x, y, z: np.clip(x, -1, z) + np.clip(y, 0, None),
    "sinc": lambda x, y, z: np.sinc(x),
    "polyval": lambda x, y, z: np.polyval([2, 0, -1], x) + np.ones_like(y) - np.zeros_like(z),
    "norm": lambda x, y, z: np.linalg.norm(np.diag([1, 2, 3]) @ [x, y, z]),
    "sum of terms": lambda x, y, z: np.sum([1, 2] * np.exp(np.array([0.5, -3]) * x)),
    "constants": lambda x, y, z: (
        np.float32(0.5) * x + np.int64(2) / z + np.array(3.0) * np.asarray(y)
    ),
    "constant": lambda x, y, z: 2,
    "in place": in_place,
}


@pytest.mark.parametrize("name", IDIOMS)
def test_idioms_match_numpy(name: str) -> None:
    assert_traces(IDIOMS[name])


def test_a_traced_kernel_equals_the_built_in_one(backend: Backend) -> None:
    calls = []

    def screened(r: Any) -> Any:
        calls.append(r)
        return np.exp(-r) / r

    arrays = backend.put(POINTS), backend.put(CHARGES)
    options: Any = {"dipoles": arrays[0], "gradient": True, "hessian": True}
    kernel = ff.radial_kernel(screened)
    exact = ff.direct_sum(ff.yukawa(1), *arrays, **options)
    for result, wanted in zip(ff.direct_sum(kernel, *arrays, **options), exact, strict=True):
        assert error(backend.get(result), backend.get(wanted)) < 1e-11
    potential = backend.get(ff.evaluate(kernel, *arrays, tolerance=1e-3, leaf_size=16))
    assert 1e-12 < error(potential, backend.get(ff.direct_sum(ff.yukawa(1), *arrays))) < 1e-3
    assert len(calls) == 1


def test_traits_are_found() -> None:
    for kernel, homogeneity, parity in (
        (ff.radial_kernel(lambda r: r**-2), -2, ("even",) * 3),
        (ff.radial_kernel(lambda r: special.erfc(r) / r), None, ("even",) * 3),
        (ff.kernel(lambda x, y, z: x / (x**2 + y**2 + z**2) ** 1.5), -2, ("odd", "even", "even")),
        (ff.kernel(lopsided), -1, ("none",) * 3),
    ):
        assert (kernel.homogeneity, kernel.parity) == (homogeneity, parity)


@pytest.mark.parametrize(
    ("function", "options", "value"),
    [
        (lambda r: 1 / r, {}, 0),
        (lambda r: 1 / r, {"at_zero": 7}, 7),
        (lambda r: np.exp(-(r**2)), {}, 1),
        (lambda r: np.exp(-(r**2)), {"at_zero": 0.0}, 0),
        (lambda r: special.erf(r) / r, {}, 2 / math.pi**0.5),
    ],
)
def test_a_pair_at_distance_zero(function: Any, options: Any, value: float) -> None:
    kernel = ff.radial_kernel(function, **options)
    assert ff.evaluate(kernel, [[1, 2, 3]], [1]) == pytest.approx([value])


def test_a_formula_keeps_its_gradient_a_rounding_unit_away(backend: Backend) -> None:
    kernel = ff.radial_kernel(lambda r: special.erf(r) / r)
    source = np.array([[1.0, 2.0, 3.0]])
    target = np.nextafter(source, 9)
    arrays = (backend.put(array) for array in (source, np.ones(1), target))
    gradient = backend.get(ff.direct_sum(kernel, *arrays, gradient=True)[1])
    assert error(gradient, -4 / 3 / math.pi**0.5 * (target - source)) < 1e-12


@pytest.mark.parametrize(
    ("kernel", "first"),
    [
        (ff.radial_kernel(lambda r: r**2 * np.log(r)), 3714896.213175),
        (ff.kernel(lambda x, y, z: (x + 2 * y) / (x * x + y * y + z * z) ** 1.5), -56.50252106443),
    ],
)
def test_known_sums_on_a_lattice(solver_backend: Backend, kernel: ff.Kernel, first: float) -> None:
    fmm = ff.Fmm(kernel, tolerance=1e-3, leaf_size=32)
    fmm.set_points(solver_backend.put(LATTICE))
    assert fmm.levels
    potential = solver_backend.get(fmm.apply(solver_backend.put(np.ones(len(LATTICE)))))
    assert potential[0] == pytest.approx(first, rel=1e-2)


@pytest.mark.parametrize(
    ("function", "code", "message"),
    [
        (lambda r: math.exp(-r), "unsupported", "the math module"),
        (lambda r: np.asarray(r, float), "unsupported", "a plain number"),
        (lambda r: 1 / r if r > 0 else 0, "unsupported", "a branch"),
        (lambda r: max(0, 1 - r), "unsupported", "a branch"),
        (lambda r: special.j0(r), "unsupported", "j0 cannot be traced"),
        (lambda r: r % 2, "unsupported", "remainder cannot be traced"),
        (lambda r: np.interp(r, [0, 1], [1, 0]), "unsupported", "interp cannot be traced"),
        (lambda r: np.exp(r, out=r), "unsupported", "exp with out="),
        (lambda r: r & 1, "unsupported", "parentheses"),
        (lambda r: r + "1); exit(", "unsupported", "the operand"),
        (lambda r: r[r > 0], "invalid_argument", "raised TypeError"),
        (lambda x, y, z: x, "invalid_argument", "missing 2 required"),
    ],
)
def test_what_cannot_be_traced_is_told_what_can(function: Any, code: str, message: str) -> None:
    with refused(code, message + ".*may use.* exp, .*erfc.*np.where"):
        ff.radial_kernel(function)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("np.exp(-r)", "must be callable"),
        (lambda r: None, "returned None"),
        (lambda r: [r, r], "must return a number, or a matrix as a list of rows"),
        (lambda r: [[r, "r"]], "must return a number"),
        (lambda r: [[[r]]], "must return a number"),
        (lambda r: [[r, r], [r]], "ragged: row 1 has 1 entries, but row 0 has 2"),
        (lambda r: [], "is 0 x 0"),
        (lambda r: np.ones((2, 10)) * r, "is 2 x 10, but must have from 1 to 9"),
        (lambda r: r * np.nan, "NaN"),
        (lambda r: sum(r**k for k in range(600)), "nests more than"),
    ],
)
def test_wrong_functions_are_named(function: Any, message: str) -> None:
    with refused("invalid_argument", message):
        ff.radial_kernel(function)
