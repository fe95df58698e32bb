"""A traced function as plain data, from which the extension's formulas are made."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from farfold._core import Formula
from farfold._errors import invalid

Tape: TypeAlias = tuple[list[tuple[Any, ...]], list[list[int]]]
"""The steps, and the matrix of the kernel as their numbers. Pickles hold it.

A step is ("argument", position), ("constant", value) or ("parameter", value), or else the name of
one of `Formula`'s operations and the numbers of earlier steps.
"""

_serials = itertools.count()


class Step:
    """An operation on earlier steps, or a leaf with its one value."""

    __slots__ = ("depth", "name", "operands", "serial")
    last_complex = -1
    """The serial of the latest leaf with a complex value."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name, self.operands, self.serial = name, operands, next(_serials)
        self.depth: int = max((step.depth + 1 for step in self.earlier()), default=0)
        if isinstance(operands[0], complex):
            Step.last_complex = self.serial
        if self.depth > Formula.max_depth:
            raise invalid(f"a formula nests more than {Formula.max_depth} operations")

    def earlier(self) -> tuple["Step", ...]:
        return self.operands if isinstance(self.operands[0], Step) else ()


def tape_of(rows: list[list[Step]]) -> Tape:
    """Of the steps that the entries need."""
    needed: set[Step] = set()
    pending = [step for row in rows for step in row]
    while pending:
        if (step := pending.pop()) not in needed:
            needed.add(step)
            pending += step.earlier()
    numbers = {step: i for i, step in enumerate(sorted(needed, key=lambda step: step.serial))}
    steps = [
        (step.name, *([numbers[other] for other in step.earlier()] or step.operands))
        for step in numbers
    ]
    return steps, [[numbers[step] for step in row] for row in rows]


def replay(tape: Tape, *arguments: Any, operation: Callable[[str], Any] | None = None) -> Any:
    """The tape's matrix: of formulas, or of whatever each `operation(name)` gives."""
    steps, rows = tape
    values: list[Any] = []
    for name, *operands in steps:
        if name not in ("constant", "parameter"):
            operands = [(arguments if name == "argument" else values)[i] for i in operands]
        values.append(
            operands[0] if name == "argument" else (operation or _of_formulas)(name)(*operands)
        )
    return [[values[number] for number in row] for row in rows]


def _of_formulas(name: str) -> Any:
    return Formula if name == "constant" else getattr(Formula, name)


def of_numbers(name: str) -> Any:
    return _NOT_IN_NUMPY.get(name) or getattr(np, name)


_NOT_IN_NUMPY = {
    "constant": np.asarray,
    "parameter": np.asarray,
    "negate": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "erf": math.erf,
    "erfc": math.erfc,
    "where_positive": lambda test, value: np.where(test > 0, value, 0),
}
