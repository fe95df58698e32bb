"""Functions K of r = target - source."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NoReturn, Self, TypeAlias, cast

import numpy as np

from farfold import _core
from farfold._arguments import (
    DType,
    choice,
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
    read_outline,
)
from farfold._call import Given
from farfold._errors import invalid, unsupported
from farfold._libraries import Array, Shape
from farfold._tape import replay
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
        require_callable(function)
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


def stays_open(name: str, value: Any) -> bool:
    """Whether a parameter keeps its array."""
    if follower(value, False) is None or isinstance(value, (list, tuple)):
        return False
    if any(length != 1 for length in value.shape):
        raise invalid(f"{name} has shape {tuple(value.shape)}, but must be one number")
    return True


def require_callable(function: object) -> None:
    if not callable(function):
        raise invalid(f"function is {function!r}, but must be callable")
