"""The kernels that come with the library."""

from typing import Any

from farfold._arguments import complex_number, integer, real
from farfold._blueprint import is_complex_value
from farfold._errors import invalid
from farfold._kernels import Kernel, OpenKernel, stays_open
from farfold._libraries import Array
from farfold._tracking import is_compiling


def _built_in(name: str, *fixed: float, **parameters: Any) -> Kernel:
    read = complex_number if name == "helmholtz" else real
    values: list[Any] = list(fixed)
    is_open = is_compiling()
    for label, value in parameters.items():
        if not stays_open(label, value):
            values.append(value if is_compiling() and type(value) is float else read(label, value))
            continue
        if read is real and is_complex_value(value):
            raise invalid(f"{label} is complex, but must be a real number")
        values.append(value)
        is_open = True
    if not is_open:
        return Kernel._of("built_in", name, *values)
    if fixed and not is_compiling():
        Kernel._of("built_in", name, *fixed, *[1.0] * len(parameters))  # which checks those
    return OpenKernel(("built_in", name, *values))


def laplace() -> Kernel:
    """1 / |r|, with no 4 pi."""
    return _built_in("laplace")


def yukawa(kappa: float | Array) -> Kernel:
    """exp(-kappa |r|) / |r|, for kappa >= 0."""
    return _built_in("yukawa", kappa=kappa)


def gaussian(sigma: float | Array) -> Kernel:
    """exp(-|r|^2 / (2 sigma^2)), for sigma > 0."""
    return _built_in("gaussian", sigma=sigma)


def plummer(epsilon: float | Array) -> Kernel:
    """1 / sqrt(|r|^2 + epsilon^2), for epsilon >= 0."""
    return _built_in("plummer", epsilon=epsilon)


def helmholtz(k: complex | Array) -> Kernel:
    """exp(i k |r|) / |r|, on complex arrays. The imaginary part of k must not be negative."""
    return _built_in("helmholtz", k=k)


def stokeslet() -> Kernel:
    """I / |r| + r r^T / |r|^3, from forces to velocities, both (n, 3)."""
    return _built_in("stokeslet")


def stresslet() -> Kernel:
    """-6 r_i r_j r_k / |r|^5, from stresses, (n, 9) with index 3 j + k, to velocities, (n, 3)."""
    return _built_in("stresslet")


def biot_savart(sigma: float | Array) -> Kernel:
    """From vorticities w to velocities w x r / (|r|^2 + sigma^2)^(3/2), for sigma >= 0."""
    return _built_in("biot_savart", sigma=sigma)


def matern(nu: float, length: float | Array) -> Kernel:
    """The Matern covariance of variance 1 in s = sqrt(2 nu) |r| / length: nu is 0.5, 1.5 or 2.5."""
    return _built_in("matern", real("nu", nu), length=length)


def multiquadric(c: float | Array) -> Kernel:
    """sqrt(|r|^2 + c^2), for c >= 0."""
    return _built_in("multiquadric", c=c)


def polyharmonic(k: int) -> Kernel:
    """|r|, |r|^2 log |r| or |r|^3, for k = 1, 2 or 3."""
    return _built_in("polyharmonic", integer("k", k))
