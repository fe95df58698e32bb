"""Functions K of r = target - source."""

import functools
from collections.abc import Callable, Iterable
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
from farfold._errors import invalid, unsupported
from farfold._libraries import Array, Shape
from farfold._tape import replay
from farfold._tracing import compare_with_numbers, record

Parity: TypeAlias = Literal["none", "even", "odd"]
_PARITIES: tuple[Parity, ...] = ("none", "even", "odd")

Recipe: TypeAlias = tuple[Any, ...]
"""How a kernel was made, as `_make` reads it. A pickle holds this, after `_FORMAT`."""
_FORMAT = 1


def _make(recipe: Recipe) -> _core.Kernel:
    match recipe:
        case ("built_in", name, *parameters):
            return cast(_core.Kernel, getattr(_core.Kernel, name)(*parameters))
        case ("formula", tape, radial, name, at_zero):
            return _core.Kernel.trace(functools.partial(replay, tape), radial, name, at_zero)
        case ("function", function, name, homogeneity, parity, at_zero):
            return _core.Kernel.from_function(function, name, homogeneity, parity, at_zero)
        case ("anisotropic", base, matrix):
            return _make(base).with_anisotropy(matrix)
        case ("of_matrices", _core.Kernel() as native):
            return native
    raise invalid(f"the pickle of a kernel is damaged: it holds {recipe!r}")


class Kernel:
    """A function K of r = target - source, smooth away from r = 0.

    This constructor wraps a plain `function(x, y, z)` of floats, which is called once for each
    value, under the GIL. It serves `M2L` on every device, and the potentials of `Fmm` on the CPU.
    `radial_kernel` and `kernel` trace a function instead, and serve everything at full speed.

    `homogeneity` is h in K(a r) = a^h K(r). `parity` is "even", "odd" or "none", once for all axes
    or once for each. Both are checked. `at_zero` is what a pair at distance zero adds: by default
    K(0), or 0 if that raises or is not finite.

    Kernels pickle. One from this constructor does if its function does.
    """

    __module__ = "farfold"
    # The extension borrows the function: whatever holds a copy of `_native` must hold this object.
    __slots__ = ("__weakref__", "_native", "_recipe")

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
        self._recipe: Recipe = (
            "function",
            function,
            str(name),
            None if homogeneity is None else real("homogeneity", homogeneity),
            [choice("parity", axis, _PARITIES) for axis in axes],
            None if at_zero is None else real("at_zero", at_zero),
        )
        self._native = _make(self._recipe)

    @classmethod
    def _of(cls, *recipe: Any) -> Self:
        kernel = cls.__new__(cls)
        kernel.__setstate__((_FORMAT, recipe, {}))
        return kernel

    def __getstate__(self) -> tuple[int, Recipe, dict[str, Any]]:
        """The last part holds a subclass's attributes."""
        attributes, slots = cast(tuple[Any, dict[str, Any]], super().__getstate__())
        own = {name: value for name, value in slots.items() if name not in Kernel.__slots__}
        return _FORMAT, self._recipe, (attributes or {}) | own

    def __setstate__(self, state: tuple[int, Recipe, dict[str, Any]]) -> None:
        if state[0] != _FORMAT:
            raise unsupported(
                f"the kernel was pickled in format {state[0]!r}, but this version of farfold reads "
                f"format {_FORMAT}: upgrade it"
            )
        for name, value in state[2].items():
            object.__setattr__(self, name, value)
        self._recipe = state[1]
        self._native = _make(self._recipe)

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
        return self._of("anisotropic", self._recipe, rows.tolist())

    def __call__(self, x: float, y: float, z: float) -> Any:
        """A float, a complex, or an array of shape (target components, source components)."""
        parts = self._native.values(real("x", x), real("y", y), real("z", z))
        values = np.array(parts).view(complex if self.is_complex else float)
        return values.item() if values.size == 1 else values.reshape(self.target_components, -1)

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
    return Kernel._of("built_in", "laplace")


def yukawa(kappa: float) -> Kernel:
    """exp(-kappa |r|) / |r|, for kappa >= 0."""
    return Kernel._of("built_in", "yukawa", real("kappa", kappa))


def gaussian(sigma: float) -> Kernel:
    """exp(-|r|^2 / (2 sigma^2)), for sigma > 0."""
    return Kernel._of("built_in", "gaussian", real("sigma", sigma))


def plummer(epsilon: float) -> Kernel:
    """1 / sqrt(|r|^2 + epsilon^2), for epsilon >= 0."""
    return Kernel._of("built_in", "plummer", real("epsilon", epsilon))


def helmholtz(k: complex) -> Kernel:
    """exp(i k |r|) / |r|, on complex arrays. The imaginary part of k must not be negative."""
    return Kernel._of("built_in", "helmholtz", complex_number("k", k))


def stokeslet() -> Kernel:
    """I / |r| + r r^T / |r|^3, from forces to velocities, both (n, 3)."""
    return Kernel._of("built_in", "stokeslet")


def stresslet() -> Kernel:
    """-6 r_i r_j r_k / |r|^5, from stresses, (n, 9) with index 3 j + k, to velocities, (n, 3)."""
    return Kernel._of("built_in", "stresslet")


def biot_savart(sigma: float) -> Kernel:
    """From vorticities w to velocities w x r / (|r|^2 + sigma^2)^(3/2), for sigma >= 0."""
    return Kernel._of("built_in", "biot_savart", real("sigma", sigma))


def matern(nu: float, length: float) -> Kernel:
    """The Matern covariance of variance 1 in s = sqrt(2 nu) |r| / length: nu is 0.5, 1.5 or 2.5."""
    return Kernel._of("built_in", "matern", real("nu", nu), real("length", length))


def multiquadric(c: float) -> Kernel:
    """sqrt(|r|^2 + c^2), for c >= 0."""
    return Kernel._of("built_in", "multiquadric", real("c", c))


def polyharmonic(k: int) -> Kernel:
    """|r|, |r|^2 log |r| or |r|^3, for k = 1, 2 or 3."""
    return Kernel._of("built_in", "polyharmonic", integer("k", k))


def radial_kernel(
    function: Callable[..., Any],
    *,
    parameters: Iterable[complex] = (),
    at_zero: float | None = None,
    name: str = "custom",
) -> Kernel:
    """A kernel from a function of the distance, such as `lambda r: np.exp(-r) / r`.

    The function is called once, on a value that records arithmetic and NumPy's functions. It
    returns a real or complex number, or a matrix of up to 9 x 9 of them whose rows are the target's
    components. The kernel serves every device, with dipoles and derivatives, and its symmetries are
    found for it.

    The function takes the `parameters` as further arguments. Kernels that differ only in their
    values share compiled code. `at_zero` is what a pair at distance zero adds, on a matrix's
    diagonal: by default 0.0 for a singular kernel, and K(0) for a regular one.
    """
    return _trace(function, 1, parameters, name, at_zero)


def kernel(
    function: Callable[..., Any],
    *,
    parameters: Iterable[complex] = (),
    at_zero: float | None = None,
    name: str = "custom",
) -> Kernel:
    """As `radial_kernel`, from a function of (x, y, z) = target - source."""
    return _trace(function, 3, parameters, name, at_zero)


def _trace(
    function: Callable[..., Any], count: int, parameters: Any, name: str, at_zero: float | None
) -> Kernel:
    _require_callable(function)
    if not np.iterable(parameters):
        raise invalid(f"parameters is {parameters!r}, but must be a sequence of numbers")
    values = [
        (complex_number if np.iscomplexobj(value) else real)(f"parameter {position}", value)
        for position, value in enumerate(parameters)
    ]
    at_zero = None if at_zero is None else real("at_zero", at_zero)
    tape, is_complex = record(function, count, values)
    traced = Kernel._of("formula", tape, count == 1, str(name), at_zero)
    if is_complex:
        compare_with_numbers(lambda *point: function(*point, *values), count == 1, tape, traced)
    return traced


def _require_callable(function: object) -> None:
    if not callable(function):
        raise invalid(f"function is {function!r}, but must be callable")
