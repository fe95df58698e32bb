"""A traced function as plain data, from which the extension's formulas are made."""

import itertools
from typing import Any, TypeAlias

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

    def __init__(self, name: str, *operands: Any) -> None:
        self.name, self.operands, self.serial = name, operands, next(_serials)
        self.depth: int = max((step.depth + 1 for step in self.earlier()), default=0)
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


def replay(tape: Tape, *arguments: Formula) -> list[list[Formula]]:
    steps, rows = tape
    leaves = {
        "argument": arguments.__getitem__,
        "constant": Formula,
        "parameter": Formula.parameter,
    }
    values: list[Formula] = []
    for name, *operands in steps:
        if name not in leaves:
            operands = [values[number] for number in operands]
        values.append((leaves.get(name) or getattr(Formula, name))(*operands))
    return [[values[number] for number in row] for row in rows]
