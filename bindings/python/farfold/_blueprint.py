"""A kernel as plain data, with holes for the parameters whose values come later."""

import functools
import json
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from farfold._errors import unsupported
from farfold._slopes import Slope, built_in_tape, differentiate, is_complex, of_coordinates
from farfold._tape import Tape

Recipe: TypeAlias = tuple[Any, ...]
"""How a kernel is made, as `_kernels._make` reads it. A pickle holds this."""
Outline: TypeAlias = tuple[Any, ...]
"""A kernel in types that `torch.compile` passes on. Its numbers may be tensors or tracers:

("built_in", name, *parameters), ("formula", text, *parameters), ("anisotropic", outline, matrix),
or ("opaque", key) for one of `OPAQUE`.
"""
OPAQUE: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
"""The kernels that have no formula."""


def formula_text(tape: Tape, radial: bool, name: str, at_zero: float | None) -> str:
    return json.dumps([tape, radial, name, at_zero], default=lambda z: {"": [z.real, z.imag]})


@functools.lru_cache(64)
def _formula(text: str) -> tuple[Tape, bool, str, float | None]:
    tape, radial, name, at_zero = json.loads(text, object_hook=lambda parts: complex(*parts[""]))
    return tape, radial, name, at_zero


def _with_values(tape: Tape, coordinates: int, values: Sequence[float]) -> Tape:
    def is_parameter(step: Sequence[Any]) -> bool:
        return step[0] == "argument" and step[1] >= coordinates

    steps, rows = tape
    return [
        ("parameter", values[s[1] - coordinates]) if is_parameter(s) else s for s in steps
    ], rows


class Blueprint(NamedTuple):
    kind: str
    text: Any
    """As the second part of an `Outline`."""
    values: tuple[float | None, ...] = ()
    """Real ones, of which a complex parameter has two. None is a hole."""
    matrix: tuple[tuple[float, ...], ...] | None = None
    slopes: tuple[Slope, ...] = ()
    """It is this derivative of the kernel."""
    opaque: Any = None

    @property
    def holes(self) -> list[int]:
        return [i for i, value in enumerate(self.values) if value is None]

    @property
    def name(self) -> str:
        return self.text if self.kind == "built_in" else _formula(self.text)[2]

    @property
    def family(self) -> str | None:
        """Of the kernels that have Ewald sums."""
        if self.kind != "built_in" or self.slopes or self.matrix is not None:
            return None
        if self.text in ("yukawa", "plummer") and self.values == (0,):
            return "laplace"
        return self.text if self.text in ("laplace", "stokeslet", "yukawa") else None

    def shape(self) -> tuple[int, int, bool]:
        """The components of a source and of a target, and whether they are complex."""
        if (kernel := self.opaque) is not None:
            return kernel.source_components, kernel.target_components, kernel.is_complex
        return _shape(self)

    def slope(self, *slope: Any) -> Self:
        if self.opaque is not None:
            raise unsupported(
                f"kernel '{self.opaque.name}' is a plain callable, which has no such derivative: "
                "trace it with farfold.kernel"
            )
        return self._replace(slopes=(*self.slopes, slope))

    def recipe(self, given: Sequence[float]) -> Recipe:
        """With these values in the holes."""
        later = iter(given)
        values = [next(later) if value is None else value for value in self.values]
        recipe: Recipe
        if self.kind == "formula":
            tape, radial, name, at_zero = _formula(self.text)
            recipe = (
                "formula",
                _with_values(tape, 1 if radial else 3, values),
                radial,
                name,
                at_zero,
            )
        else:
            parameters = [complex(*values)] if self.text == "helmholtz" else values
            recipe = "built_in", self.text, *parameters
            at_zero = None
        matrix = self.matrix
        if self.slopes:
            tape, radial, matrix = _derived(self)
            tape = _with_values(tape, 1 if radial else 3, values)
            name = f"a derivative of {self.name}"
            slope = "formula", tape, radial, name, None if at_zero is None else 0.0
            recipe = "slope", recipe, slope
        return recipe if matrix is None else ("anisotropic", recipe, matrix)

    def tape(self) -> tuple[Tape, bool]:
        """Before its slopes and its matrix, and whether it is radial."""
        if self.kind == "formula":
            return _formula(self.text)[:2]
        variant = self.values[0] if self.text in ("matern", "polyharmonic") else None
        return built_in_tape(self.text, variant, len(self.values))


@functools.lru_cache(64)
def _shape(blueprint: Blueprint) -> tuple[int, int, bool]:
    tape, _ = blueprint.tape()
    return len(tape[1][0]), len(tape[1]), is_complex(tape)


@functools.lru_cache(256)
def _derived(blueprint: Blueprint) -> tuple[Tape, bool, Any]:
    """The tape of its slopes, whether that is radial, and the matrix that is not yet in it."""
    (tape, radial), matrix, count = blueprint.tape(), blueprint.matrix, len(blueprint.values)
    if any(kind != "parameter" for kind, *_ in blueprint.slopes):
        tape, radial, matrix = of_coordinates(tape, radial, count, matrix), False, None
    for slope in blueprint.slopes:
        tape = differentiate(tape, 1 if radial else 3, count, slope)
    return tape, radial, matrix


def is_complex_value(value: Any) -> bool:
    return isinstance(value, complex) or "complex" in str(getattr(value, "dtype", ""))


def _real_parts(value: Any) -> list[Any]:
    """Of a number, or of each in an array."""
    numbers = list(value.reshape(-1)) if getattr(value, "ndim", 0) else [value]
    return [part for z in numbers for part in ((z.real, z.imag) if is_complex_value(z) else (z,))]


def read_outline(outline: Outline) -> tuple[Blueprint, list[Any], list[Any]]:
    """Also the arrays that fill its holes, and the matrices that it lacks, outermost first."""
    matrices = []
    while outline[0] == "anisotropic":
        _, outline, matrix = outline
        matrices.append(matrix)
    kind, text, *parameters = outline
    if kind == "opaque":
        return Blueprint(kind, int(text), opaque=OPAQUE[int(text)]), [], matrices
    parts = [part for value in parameters for part in _real_parts(value)]
    if text == "helmholtz" and len(parts) == 1:
        parts.append(0.0)
    number = int if text == "polyharmonic" else float
    values = tuple(None if hasattr(part, "dtype") else number(part) for part in parts)
    return Blueprint(kind, text, values), [p for p in parts if hasattr(p, "dtype")], matrices
