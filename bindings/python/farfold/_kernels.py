"""Functions K of r = target - source."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal, NoReturn, Self, TypeAlias, cast

import numpy as np

from farfold import _core
from farfold._arguments import (
    DType,
    choice,
    complex_number,
    integer,
    real,
    triple,
    value_type,
    values_shape,
)
from farfold._blueprint import (
    OPAQUE,
    Blueprint,
    Outline,
    Recipe,
    formula_text,
    is_complex_value,
    read_outline,
)
from farfold._call import Given
from farfold._errors import invalid, unsupported
from farfold._libraries import Array, Shape
from farfold._tape import replay
from farfold._tracing import compare_with_numbers, record
from farfold._tracking import follower, is_compiling

Parity: TypeAlias = Literal["none", "even", "odd"]
_PARITIES: tuple[Parity, ...] = ("none", "even", "odd")

_FORMAT = 1
"""Of a pickle, which holds it before the `Recipe`."""


@functools.lru_cache(64)
def _make_built_in(name: str, *parameters: complex) -> _core.Kernel:
    return cast(_core.Kernel, getattr(_core.Kernel, name)(*parameters))


def _make(recipe: Recipe) -> _core.Kernel:
    match recipe:
        case ("built_in", name, *parameters):
            return _make_built_in(name, *parameters)
        case ("formula", tape, radial, name, at_zero):
            return _core.Kernel.trace(functools.partial(replay, tape), radial, name, at_zero)
        case ("function", function, name, homogeneity, parity, at_zero):
            return _core.Kernel.from_function(function, name, homogeneity, parity, at_zero)
        case ("anisotropic", base, matrix):
            return _make(base).with_anisotropy(matrix)
        case ("slope", base, slope):
            return _make(base).with_slope(_make(slope))
        case ("of_matrices", _core.Kernel() as native):
            return native
    raise invalid(f"the pickle of a kernel is damaged: it holds {recipe!r}")


def _outline_of(recipe: Recipe) -> Outline | None:
    match recipe:
        case ("built_in", *_):
            return recipe
        case ("formula", *parts):
            return "formula", formula_text(*parts)
        case ("anisotropic", base, matrix):
            outline = _outline_of(base)
            return outline and ("anisotropic", outline, tuple(map(tuple, matrix)))
    return None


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
    __slots__ = ("__weakref__", "_native", "_outline", "_recipe")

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
        recipe = (
            "function",
            function,
            str(name),
            None if homogeneity is None else real("homogeneity", homogeneity),
            [choice("parity", axis, _PARITIES) for axis in axes],
            None if at_zero is None else real("at_zero", at_zero),
        )
        self._take(recipe)

    def _take(self, recipe: Recipe) -> None:
        self._recipe, self._native = recipe, _make(recipe)
        self._outline: Outline = _outline_of(recipe) or ("opaque", id(self))
        if self._outline[0] == "opaque":
            OPAQUE[id(self)] = self

    def _fixed(self) -> "Kernel":
        """With the values that its parameters have now."""
        return self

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
        self._take(state[1])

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

    def with_anisotropy(self, matrix: Array) -> "Kernel":
        """The kernel K(matrix @ r), for an invertible matrix. A (2, 2) one leaves z alone."""
        if is_compiling() or follower(matrix, False):
            return OpenKernel(("anisotropic", self._outline, matrix))
        return self._of("anisotropic", self._recipe, matrix_rows(matrix).tolist())

    def __call__(self, x: float, y: float, z: float) -> Any:
        """A float, a complex, or an array of shape (target components, source components)."""
        parts = self._native.values(real("x", x), real("y", y), real("z", z))
        values = np.array(parts).view(complex if self.is_complex else float)
        return values.item() if values.size == 1 else values.reshape(self.target_components, -1)

    def _ends(self, sources: int, targets: int, *last: int) -> tuple[Shape, Shape]:
        """The shapes of one right-hand side, which lack the axis of a single component."""
        return (
            values_shape(sources, self.source_components, *last),
            values_shape(targets, self.target_components, *last),
        )

    def _value_type(self, precision: DType) -> DType:
        return value_type(precision, self.is_complex)

    def __repr__(self) -> str:
        return f"<farfold.Kernel {self.name}>"


class OpenKernel(Kernel):
    """Its parameters are tensors or tracers. `evaluate` reads them, and differentiates by them."""

    __slots__ = ()

    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    def _fixed(self) -> Kernel:
        blueprint, parameters, matrices = read_outline(self._outline)
        if follower([parameters, matrices]):
            raise unsupported(
                f"kernel '{self.name}' has a parameter that requires grad or is traced, which only "
                "evaluate takes: detach it"
            )
        kernel = filled(blueprint, tuple(value.item() for value in parameters))
        for matrix in reversed(matrices):
            kernel = kernel.with_anisotropy(matrix.tolist() if hasattr(matrix, "dtype") else matrix)
        return kernel

    def __getattr__(self, name: str) -> Any:
        if name not in ("_native", "_recipe"):
            raise AttributeError(f"a kernel has no attribute {name!r}")
        return getattr(self._fixed(), name)

    def __getstate__(self) -> NoReturn:
        raise unsupported(
            f"kernel '{self.name}' holds tensors or tracers, so it cannot be copied or pickled: "
            "keep those, and make the kernel where it is used"
        )

    def with_anisotropy(self, matrix: Array) -> Kernel:
        return OpenKernel(("anisotropic", self._outline, matrix))

    @property
    def name(self) -> str:
        blueprint = read_outline(self._outline)[0]
        return (blueprint.opaque or blueprint).name

    @property
    def source_components(self) -> int:
        return read_outline(self._outline)[0].shape()[0]

    @property
    def target_components(self) -> int:
        return read_outline(self._outline)[0].shape()[1]

    @property
    def is_complex(self) -> bool:
        return read_outline(self._outline)[0].shape()[2]


def filled(blueprint: Blueprint, values: tuple[float, ...]) -> Kernel:
    """With these values in its holes."""
    return blueprint.opaque or _filled(blueprint, values)


@functools.lru_cache(64)
def _filled(blueprint: Blueprint, values: tuple[float, ...]) -> Kernel:
    return Kernel._of(*blueprint.recipe(values))


def matrix_rows(matrix: Array) -> Array:
    """Of an anisotropy, as (3, 3)."""
    given = Given("matrix", matrix)
    check_matrix_shape(given.shape)
    rows = np.eye(3)
    for index, entry in np.ndenumerate(np.array(given.array.tolist())):
        rows[index] = real("an entry of matrix", entry)
    return rows


def check_matrix_shape(shape: Shape) -> None:
    if shape not in ((3, 3), (2, 2)):
        raise invalid(f"matrix has shape {shape}, but must have shape (3, 3) or (2, 2)")


def _kind(value: Any) -> str:
    return "complex" if is_complex_value(value) else "real"


def _open(name: str, value: Any) -> bool:
    """Whether a parameter keeps its array."""
    if follower(value, False) is None or isinstance(value, (list, tuple)):
        return False
    if any(length != 1 for length in value.shape):
        raise invalid(f"{name} has shape {tuple(value.shape)}, but must be one number")
    return True


def _built_in(name: str, *fixed: float, **parameters: Any) -> Kernel:
    read = complex_number if name == "helmholtz" else real
    values: list[Any] = list(fixed)
    is_open = is_compiling()
    for label, value in parameters.items():
        if not _open(label, value):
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


def radial_kernel(
    function: Callable[..., Any],
    *,
    parameters: Iterable[complex | Array] = (),
    at_zero: float | None = None,
    name: str = "custom",
) -> Kernel:
    """A kernel from a function of the distance, such as `lambda r: np.exp(-r) / r`.

    The function is called once, on a value that records arithmetic and NumPy's functions. It
    returns a real or complex number, or a matrix of up to 9 x 9 of them whose rows are the target's
    components. The kernel serves every device, with dipoles and derivatives, and its symmetries are
    found for it.

    The function takes the `parameters` as further arguments. Kernels that differ only in their
    values share compiled code, and `evaluate` differentiates by those that are tensors or tracers.
    `at_zero` is what a pair at distance zero adds, on a matrix's diagonal: by default 0.0 for a
    singular kernel, and K(0) for a regular one.
    """
    return _trace(function, 1, parameters, name, at_zero)


def kernel(
    function: Callable[..., Any],
    *,
    parameters: Iterable[complex | Array] = (),
    at_zero: float | None = None,
    name: str = "custom",
) -> Kernel:
    """As `radial_kernel`, from a function of (x, y, z) = target - source."""
    return _trace(function, 3, parameters, name, at_zero)


def _trace(
    function: Callable[..., Any], count: int, parameters: Any, name: str, at_zero: float | None
) -> Kernel:
    if not hasattr(parameters, "__iter__") or getattr(parameters, "ndim", 1) == 0:
        raise invalid(f"parameters is {parameters!r}, but must be a sequence of numbers")
    values: list[Any] = []
    later = []
    if getattr(parameters, "ndim", 0) == 1 and follower(parameters, False):
        # It stays whole: entries that were taken now would not follow it.
        values, later, parameters = [_kind(parameters)] * len(parameters), [parameters], ()
    for position, value in enumerate(parameters):
        label = f"parameter {position}"
        if (is_compiling() and isinstance(value, (int, float))) or _open(label, value):
            later.append(value)
            values.append("real" if isinstance(value, (int, float)) else _kind(value))
        else:
            values.append((real if _kind(value) == "real" else complex_number)(label, value))
    if is_compiling():
        from farfold._torch import traced_text

        text = traced_text(function, count, tuple(values), name, at_zero)
    elif later:
        text = open_formula(function, count, values, name, at_zero)
    else:
        return _closed_formula(function, count, values, name, at_zero)
    return OpenKernel(("formula", text, *later))


def _closed_formula(
    function: Callable[..., Any], count: int, values: Any, name: str, at_zero: float | None
) -> Kernel:
    _require_callable(function)
    at_zero = None if at_zero is None else real("at_zero", at_zero)
    tape, is_complex = record(function, count, values)
    traced = Kernel._of("formula", tape, count == 1, str(name), at_zero)
    if is_complex:
        compare_with_numbers(lambda *point: function(*point, *values), count == 1, tape, traced)
    return traced


def open_formula(
    function: Callable[..., Any], count: int, values: Any, name: str, at_zero: float | None
) -> str:
    """The text of a formula whose `values` are numbers, or else "real" or "complex" for a hole."""
    _require_callable(function)
    holes = values.count("real") + 2 * values.count("complex")
    fixed = [value for value in values if not isinstance(value, str)]

    def of_reals(*arguments: Any) -> Any:
        reals, others = iter(arguments[count : count + holes]), iter(arguments[count + holes :])
        take = {"real": lambda: next(reals), "complex": lambda: next(reals) + 1j * next(reals)}
        given = [take[value]() if isinstance(value, str) else next(others) for value in values]
        return function(*arguments[:count], *given)

    at_zero = None if at_zero is None else real("at_zero", at_zero)
    tape, is_complex = record(of_reals, count + holes, fixed)
    if is_complex or len({len(row) for row in tape[1]}) != 1:
        # Any values show a matrix that is ragged, or what the trace of a complex array missed.
        _closed_formula(of_reals, count, [0.7 + i / 9 for i in range(holes)] + fixed, name, at_zero)
    return formula_text(tape, count == 1, str(name), at_zero)


def _require_callable(function: object) -> None:
    if not callable(function):
        raise invalid(f"function is {function!r}, but must be callable")
