"""The derivatives of a kernel's formula, which are kernels too.

A tape here takes the kernel's parameters as further arguments. `Graph` cannot do this: it knows
parameters by their values alone, and merges them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from farfold._tape import Step, Tape, replay, tape_of
from farfold._tracing import Traced, apply, record

Slope = tuple[Any, ...]
"""("parameter", i) is dK/d(parameter i), ("along", a) dK/dr_a, and ("strain", a, b) r_a dK/dr_b."""


def _matern(nu: float) -> Callable[..., Any]:
    def formula(r: Any, _: Any, length: Any) -> Any:
        s = math.sqrt(2 * nu) * r / length
        return {0.5: 1, 1.5: 1 + s, 2.5: 1 + s + s * s / 3}[nu] * np.exp(-s)

    return formula


def _stokeslet(*x: Any) -> Any:
    r = np.sqrt(sum(each * each for each in x))
    return [[(i == j) / r + x[i] * x[j] / r**3 for j in range(3)] for i in range(3)]


def _stresslet(*x: Any) -> Any:
    factor = -6 * np.sqrt(sum(each * each for each in x)) ** -5
    return [[factor * a * b * c for b in x for c in x] for a in x]


def _biot_savart(x: Any, y: Any, z: Any, sigma: Any) -> Any:
    factor = (x * x + y * y + z * z + sigma * sigma) ** -1.5
    x, y, z = factor * x, factor * y, factor * z
    return [[0, z, -y], [-z, 0, x], [y, -x, 0]]


@functools.cache
def built_in_tape(name: str, variant: float | None, parameters: int) -> tuple[Tape, bool]:
    """And whether it is radial. `variant` is Matern's nu, or the k of a polyharmonic spline."""
    of_vectors = {"stokeslet": _stokeslet, "stresslet": _stresslet, "biot_savart": _biot_savart}
    of_distances: dict[str, Callable[..., Any]] = {
        "laplace": lambda r: 1 / r,
        "yukawa": lambda r, kappa: np.exp(-kappa * r) / r,
        "gaussian": lambda r, sigma: np.exp(-((r / sigma) ** 2) / 2),
        "plummer": lambda r, epsilon: (r * r + epsilon * epsilon) ** -0.5,
        "helmholtz": lambda r, real, imaginary: np.exp((1j * real - imaginary) * r) / r,
        "matern": _matern(variant or 0.5),
        "multiquadric": lambda r, c: np.sqrt(r * r + c * c),
        "polyharmonic": lambda r, _: r * r * np.log(r) if variant == 2 else r**variant,
    }
    radial = name in of_distances
    function: Any = of_distances[name] if radial else of_vectors[name]
    return record(function, (1 if radial else 3) + parameters, ())[0], radial


class _Dual(NamedTuple):
    value: Any
    slope: Any
    """None where it is known to be 0."""


def _where(test: Any, value: Any) -> Any:
    return apply("where_positive", test, value)


def _lowered(power: Traced) -> Any:
    return power.step.operands[0] - 1 if power.step.name == "constant" else power - 1


def _unless(test: Any, value: Any) -> Any:
    return _where(1 - _where(test, 1), value)


_ERF = 2 / math.sqrt(math.pi)
_CHAIN: dict[str, Sequence[Callable[..., Any] | None]] = {
    "negate": [lambda d, y, a: -d],
    "conj": [lambda d, y, a: apply("conj", d)],
    "real": [lambda d, y, a: apply("real", d)],
    "imag": [lambda d, y, a: apply("imag", d)],
    "abs": [lambda d, y, a: _where(y, apply("real", apply("conj", a) * d) / y)],
    "sqrt": [lambda d, y, a: d / (2 * y)],
    "exp": [lambda d, y, a: d * y],
    "expm1": [lambda d, y, a: d * np.exp(a)],
    "log": [lambda d, y, a: d / a],
    "log1p": [lambda d, y, a: d / (1 + a)],
    "sin": [lambda d, y, a: d * np.cos(a)],
    "cos": [lambda d, y, a: -d * np.sin(a)],
    "tanh": [lambda d, y, a: d * (1 - y * y)],
    "atan": [lambda d, y, a: d / (1 + a * a)],
    "erf": [lambda d, y, a: _ERF * d * np.exp(-a * a)],
    "erfc": [lambda d, y, a: -_ERF * d * np.exp(-a * a)],
    "add": [lambda d, y, a, b: d, lambda d, y, a, b: d],
    "subtract": [lambda d, y, a, b: d, lambda d, y, a, b: -d],
    "multiply": [lambda d, y, a, b: d * b, lambda d, y, a, b: a * d],
    "divide": [lambda d, y, a, b: d / b, lambda d, y, a, b: -y * d / b],
    # Where the base is cut off at 0, neither its slope of 0 nor its logarithm may give NaN.
    "power": [
        lambda d, y, a, b: _cut_off(a, b * a ** _lowered(b) * d),
        lambda d, y, a, b: _cut_off(a, y * np.log(a) * d),
    ],
    "max": [lambda d, y, a, b: _where(a - b, d), lambda d, y, a, b: _unless(a - b, d)],
    "min": [lambda d, y, a, b: _where(b - a, d), lambda d, y, a, b: _unless(b - a, d)],
    "where_positive": [None, lambda d, y, test, b: _where(test, d)],
}
"""For each operand: what its slope d adds to that of the result y."""


def _cut_off(base: Traced, value: Any) -> Any:
    is_cut = base.step.name in ("max", "min", "where_positive", "abs")
    return _where(abs(base), value) if is_cut else value


def _of_duals(name: str) -> Callable[..., _Dual]:
    def operation(*operands: Any) -> _Dual:
        if name in ("constant", "parameter"):
            return _Dual(Traced(Step(name, *operands)), None)
        values = [operand.value for operand in operands]
        result = apply(name, *values)
        parts = [
            rule(operand.slope, result, *values)
            for rule, operand in zip(_CHAIN[name], operands, strict=True)
            if rule is not None and operand.slope is not None
        ]
        return _Dual(result, sum(parts[1:], parts[0]) if parts else None)

    return operation


def _arguments(count: int) -> list[Traced]:
    return [Traced(Step("argument", position)) for position in range(count)]


def of_coordinates(tape: Tape, radial: bool, parameters: int, matrix: Any) -> Tape:
    """The same kernel as a function of x, y and z, under any anisotropy `matrix`."""
    arguments = _arguments(3 + parameters)
    r = arguments[:3]
    if matrix is not None:
        r = [row[0] * r[0] + row[1] * r[1] + row[2] * r[2] for row in matrix]
    r = [np.sqrt(r[0] * r[0] + r[1] * r[1] + r[2] * r[2])] if radial else r
    rows = replay(tape, *(_Dual(each, None) for each in r + arguments[3:]), operation=_of_duals)
    return tape_of([[entry.value.step for entry in row] for row in rows])


def differentiate(tape: Tape, coordinates: int, parameters: int, slope: Slope) -> Tape:
    """The result is complex if the kernel is."""
    arguments = _arguments(coordinates + parameters)
    kind, first, *second = slope
    position = coordinates + first if kind == "parameter" else (*second, first)[0]
    seed = arguments[first] if kind == "strain" else Traced(Step("constant", 1.0))
    duals = [_Dual(each, seed if i == position else None) for i, each in enumerate(arguments)]
    zero = Traced(Step("constant", 0j if is_complex(tape) else 0.0))
    rows = replay(tape, *duals, operation=_of_duals)
    return tape_of([[(zero if d is None else d + zero).step for _, d in row] for row in rows])


def is_complex(tape: Tape) -> bool:
    """For real arguments."""
    steps, rows = tape
    kinds: list[bool] = []
    for name, *operands in steps:
        if name in ("argument", "constant", "parameter"):
            kinds.append(isinstance(operands[0], complex))
        else:
            kinds.append(name not in ("real", "imag", "abs") and any(kinds[i] for i in operands))
    return any(kinds[number] for row in rows for number in row)
