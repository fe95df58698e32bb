"""Functions K of r = target - source."""

import functools
from collections.abc import Callable
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np

from farfold import _core
from farfold._arguments import (
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    HOST,
    DType,
    choice,
    complex_number,
    integer,
    real,
    triple,
)
from farfold._call import Form, Given
from farfold._errors import invalid
from farfold._libraries import Array, Shape
from farfold._tracing import record

Parity: TypeAlias = Literal["none", "even", "odd"]
_PARITIES: tuple[Parity, ...] = ("none", "even", "odd")


class Kernel:
    """A function K of r = target - source, smooth away from r = 0.

    This constructor wraps a plain `function(x, y, z)` of floats, which is called once for each
    value, under the GIL. It serves `M2L` on every device, and the potentials of `Fmm` on the CPU.
    `radial_kernel` and `kernel` trace a function instead, and serve everything at full speed.

    `homogeneity` is h in K(a r) = a^h K(r). `parity` is "even", "odd" or "none", once for all axes
    or once for each. Both are checked. `at_zero` is what a pair at distance zero adds: by default
    K(0), or 0 if that raises or is not finite.
    """

    # The extension borrows the function: whatever holds a copy of `_native` must hold this object.
    __slots__ = ("__weakref__", "_function", "_native")

    def __init__(
        self,
        function: Callable[[float, float, float], float],
        *,
        name: str = "custom",
        homogeneity: float | None = None,
        parity: Parity | tuple[Parity, Parity, Parity] = "none",
        at_zero: float | None = None,
    ) -> None:
        _require_callable(function)
        axes = (parity,) * 3 if isinstance(parity, str) else triple("parity", parity)
        self._function: object = function
        self._native = _core.Kernel.from_function(
            function,
            str(name),
            None if homogeneity is None else real("homogeneity", homogeneity),
            [choice("parity", axis, _PARITIES) for axis in axes],
            None if at_zero is None else real("at_zero", at_zero),
        )

    @classmethod
    def _wrap(cls, native: _core.Kernel) -> Self:
        kernel = cls.__new__(cls)
        kernel._function = None
        kernel._native = native
        return kernel

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def homogeneity(self) -> float | None:
        return self._native.homogeneity

    @property
    def parity(self) -> tuple[Parity, Parity, Parity]:
        """Along x, y and z."""
        parities = tuple(_PARITIES[axis] for axis in self._native.parity)
        return cast(tuple[Parity, Parity, Parity], parities)

    @property
    def source_components(self) -> int:
        """A complex value counts as one."""
        return self._native.source_components

    @property
    def target_components(self) -> int:
        return self._native.target_components

    @property
    def is_complex(self) -> bool:
        return self._native.is_complex

    def with_anisotropy(self, matrix: Array) -> Self:
        """The kernel K(matrix @ r), for an invertible matrix. A (2, 2) one leaves z alone."""
        given = Given("matrix", matrix)
        given.fit(given.shape, Form(given.dtype, HOST))
        if given.shape not in ((3, 3), (2, 2)):
            raise invalid(f"matrix has shape {given.shape}, but must have shape (3, 3) or (2, 2)")
        rows = np.eye(3)
        for index, entry in np.ndenumerate(np.asarray(given.array)):
            rows[index] = real("an entry of matrix", entry)
        mapped = self._wrap(self._native.with_anisotropy(rows.tolist()))
        mapped._function = self._function
        return mapped

    def __call__(self, x: float, y: float, z: float) -> Any:
        """A float, a complex, or an array of shape (target components, source components)."""
        values = self._native.values(real("x", x), real("y", y), real("z", z))
        if self.is_complex:
            return complex(*values)
        return values[0] if len(values) == 1 else np.reshape(values, (self.target_components, -1))

    def _ends(self, sources: int, targets: int, *last: int) -> tuple[Shape, Shape]:
        """The shapes of one right-hand side, which lack the axis of a single component."""

        def shape(count: int, components: int) -> Shape:
            return (count, *last) if components == 1 else (count, components, *last)

        return shape(sources, self.source_components), shape(targets, self.target_components)

    def _value_type(self, precision: DType) -> DType:
        if not self.is_complex:
            return precision
        return COMPLEX64 if precision is FLOAT32 else COMPLEX128

    def __repr__(self) -> str:
        return f"<farfold.Kernel {self.name}>"


def laplace() -> Kernel:
    """1 / |r|, with no 4 pi."""
    return Kernel._wrap(_core.Kernel.laplace())


def yukawa(kappa: float) -> Kernel:
    """exp(-kappa |r|) / |r|, for kappa >= 0."""
    return Kernel._wrap(_core.Kernel.yukawa(real("kappa", kappa)))


def gaussian(sigma: float) -> Kernel:
    """exp(-|r|^2 / (2 sigma^2)), for sigma > 0."""
    return Kernel._wrap(_core.Kernel.gaussian(real("sigma", sigma)))


def plummer(epsilon: float) -> Kernel:
    """1 / sqrt(|r|^2 + epsilon^2), for epsilon >= 0."""
    return Kernel._wrap(_core.Kernel.plummer(real("epsilon", epsilon)))


def helmholtz(k: complex) -> Kernel:
    """exp(i k |r|) / |r|, on complex arrays. The imaginary part of k must not be negative."""
    return Kernel._wrap(_core.Kernel.helmholtz(complex_number("k", k)))


def stokeslet() -> Kernel:
    """I / |r| + r r^T / |r|^3, from forces to velocities, both (n, 3)."""
    return Kernel._wrap(_core.Kernel.stokeslet())


def stresslet() -> Kernel:
    """-6 r_i r_j r_k / |r|^5, from stresses, (n, 9) with index 3 j + k, to velocities, (n, 3)."""
    return Kernel._wrap(_core.Kernel.stresslet())


def biot_savart(sigma: float) -> Kernel:
    """From vorticities w to velocities w x r / (|r|^2 + sigma^2)^(3/2), for sigma >= 0."""
    return Kernel._wrap(_core.Kernel.biot_savart(real("sigma", sigma)))


def matern(nu: float, length: float) -> Kernel:
    """The Matern covariance of variance 1 in s = sqrt(2 nu) |r| / length: nu is 0.5, 1.5 or 2.5."""
    return Kernel._wrap(_core.Kernel.matern(real("nu", nu), real("length", length)))


def multiquadric(c: float) -> Kernel:
    """sqrt(|r|^2 + c^2), for c >= 0."""
    return Kernel._wrap(_core.Kernel.multiquadric(real("c", c)))


def polyharmonic(k: int) -> Kernel:
    """|r|, |r|^2 log |r| or |r|^3, for k = 1, 2 or 3."""
    return Kernel._wrap(_core.Kernel.polyharmonic(integer("k", k)))


def radial_kernel(
    function: Callable[[Any], Any], *, at_zero: float | None = None, name: str = "custom"
) -> Kernel:
    """A real scalar kernel from a function of the distance, such as `lambda r: np.exp(-r) / r`.

    The function is called once, on a value that records arithmetic and NumPy's functions. The
    kernel serves every device, with dipoles and derivatives. Its homogeneity is found by probing.
    `at_zero` is what a pair at distance zero adds: by default 0.0 for a singular kernel, and K(0)
    for a regular one.
    """
    return _trace(function, True, name, at_zero)


def kernel(
    function: Callable[[Any, Any, Any], Any], *, at_zero: float | None = None, name: str = "custom"
) -> Kernel:
    """As `radial_kernel`, from a function of (x, y, z) = target - source. Parity is probed too."""
    return _trace(function, False, name, at_zero)


def _trace(function: Callable[..., Any], radial: bool, name: str, at_zero: float | None) -> Kernel:
    _require_callable(function)
    value = None if at_zero is None else real("at_zero", at_zero)
    recorder = functools.partial(record, function)
    return Kernel._wrap(_core.Kernel.trace(recorder, radial, str(name), value))


def _require_callable(function: object) -> None:
    if not callable(function):
        raise invalid(f"function is {function!r}, but must be callable")
