"""Runs a kernel's function once, on values that record NumPy's operations."""

import functools
import math
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from farfold._errors import Error, invalid, unsupported
from farfold._tape import Step, Tape, of_numbers, replay, tape_of


class Traced(NDArrayOperatorsMixin):
    """A scalar, or a truth value that is 1 where its `test` is positive and 0 elsewhere.

    NumPy may hold it in an array of objects, so `np.linalg.norm(matrix @ [x, y, z])` works too.
    """

    __slots__ = ("step", "test")

    def __init__(self, step: Step, test: "Traced | None" = None) -> None:
        self.step, self.test = step, test

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        homes = (np, sys.modules.get("scipy.special"))
        if name not in UFUNCS or all(getattr(home, name, None) is not ufunc for home in homes):
            refuse(name)
        if method != "__call__":
            refuse(f"{name}.{method}")
        if options:
            refuse(f"{name} with {next(iter(options))}=")
        return _elementwise(UFUNCS[name], *inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function not in FUNCTIONS:
            refuse(function.__name__)
        return FUNCTIONS[function](*inputs, **options)

    def __getattr__(self, name: str) -> Any:
        if name in ("real", "imag"):
            return apply(name, self)
        # A ufunc on an array of objects calls each element's method of its own name.
        if name not in UFUNCS:
            raise AttributeError(f"a traced value has no attribute {name!r}")
        return functools.partial(UFUNCS[name], self)

    def __bool__(self) -> NoReturn:
        refuse("a branch on a value (if, and, or, min, max)")

    def __float__(self) -> NoReturn:
        refuse("a conversion to a plain number (the math module, float, int, complex)")

    __index__ = __float__

    def __repr__(self) -> str:
        return "<traced value>"


# As for a float, `a += b` leaves other names for `a` alone.
for _name in ("add", "sub", "mul", "truediv", "pow", "and", "or"):
    setattr(Traced, f"__i{_name}__", getattr(Traced, f"__{_name}__"))


def record(
    function: Callable[..., Any], count: int, parameters: Sequence[complex]
) -> tuple[Tape, bool]:
    """The tape for `count` arguments and the parameters, and whether any value was complex."""
    arguments = [Step("argument", position) for position in range(count)]
    arguments += [Step("parameter", value) for value in parameters]
    try:
        result = function(*map(Traced, arguments))
    except Error:
        raise
    except Exception as error:
        raise invalid(f"tracing the function raised {error!r}. {_advice()}") from error
    rows = _listed(result)
    rows = [_listed(row) for row in rows] if isinstance(rows, list) else [[rows]]
    if not all(isinstance(row, list) and all(map(_is_scalar, row)) for row in rows):
        raise invalid(
            f"the function returned {result!r}, but must return a number, or a matrix as a list of "
            "rows: one for each target component, with a number for each source component"
        )
    tape = tape_of([[_step(_listed(entry)) for entry in row] for row in rows])
    return tape, Step.last_complex > arguments[0].serial


def compare_with_numbers(
    function: Callable[..., Any], radial: bool, tape: Tape, kernel: Callable[..., Any]
) -> None:
    """NumPy takes an array of objects to be real, without asking them. Only numbers show that."""
    for length in np.array([1e-9, 1e-6, 1e-3, 0.1, 1, 10, 1e3, 1e6, 1e9]):
        point = length * np.array([0.36, -0.48, 0.8])
        arguments = [length] if radial else point
        with np.errstate(all="ignore"):
            traced = np.ravel(replay(tape, *arguments, operation=of_numbers))
            size = np.abs(traced).max()
            # Where the formula cancels, rounding alone would tell them apart.
            if not np.abs(traced - np.ravel(kernel(*point))).max() <= 1e-12 * size:
                continue
            plain = np.ravel(function(*arguments))
            if np.abs(traced - plain).max() > 1e-6 * max(size, np.abs(plain).max()):
                refuse("real, imag or a norm of a complex array (take those of its entries)")


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _is_scalar(value: Any) -> bool:
    return isinstance(_listed(value), (Traced, numbers.Number, np.bool_))


def refuse(what: str) -> NoReturn:
    raise unsupported(f"{what} cannot be traced. {_advice()}")


def _advice() -> str:
    names = [*UFUNCS, *(function.__name__ for function in FUNCTIONS)]
    own = sorted(name for name in names if hasattr(np, name) and name not in _OPERATORS)
    special = [name for name in names if not hasattr(np, name)]
    return (
        "A traced kernel may use constants; + - * / **, abs, comparisons, & | ~; NumPy's "
        f"{', '.join(own)}; and scipy.special's {', '.join(special)}. For a branch, use np.where. "
        "Pass tensors as parameters=. farfold.Kernel takes any function, but calls it for each "
        "value"
    )


def _elementwise(rule: Callable[..., Any], *inputs: Any) -> Any:
    if all(isinstance(value, (Traced, numbers.Number)) for value in inputs):
        return rule(*inputs)
    return np.frompyfunc(rule, len(inputs), 1)(*(np.array(value, object) for value in inputs))


def _step(value: Any) -> Step:
    if isinstance(value, Traced):
        return value.step
    if isinstance(value, (numbers.Real, np.bool_)):
        return Step("constant", float(value))
    if not isinstance(value, numbers.Complex):
        refuse(f"the operand {value!r}")
    return Step("constant", complex(value))


def apply(name: str, *inputs: Any) -> Traced:
    return Traced(Step(name, *map(_step, inputs)))


def _rule(name: str) -> Callable[..., Traced]:
    return functools.partial(apply, name)


def _is_truth(value: Any) -> bool:
    return value.test is not None if isinstance(value, Traced) else type(value) in (bool, np.bool_)


def _truth(test: Traced) -> Traced:
    return Traced(apply("where_positive", test, 1).step, test)


def _test(value: Any) -> Traced:
    """Positive where `value` is true."""
    if isinstance(value, Traced) and value.test is not None:
        return value.test
    return apply("abs", value)


def _greater(a: Any, b: Any) -> Traced:
    return _truth(apply("subtract", a, b))


def _not_equal(a: Any, b: Any) -> Traced:
    return _truth(apply("abs", apply("subtract", a, b)))


def _not(a: Any) -> Traced:
    opposite = apply("subtract", 1, _truth(_test(a)))
    return Traced(opposite.step, opposite)


def _and(a: Any, b: Any) -> Traced:
    return _truth(apply("where_positive", _test(a), _test(b)))


def _or(a: Any, b: Any) -> Traced:
    return _not(_and(_not(a), _not(b)))


def _bitwise(rule: Callable[..., Traced]) -> Callable[..., Traced]:
    def checked(*inputs: Any) -> Traced:
        if not all(map(_is_truth, inputs)):
            refuse("& | or ~ on a number (put each comparison in parentheses)")
        return rule(*inputs)

    return checked


def _where(condition: Any, a: Any, b: Any) -> Traced:
    """The branch that is not taken may be NaN."""
    taken = apply("where_positive", _test(condition), a)
    return apply("add", taken, apply("where_positive", _test(_not(condition)), b))


def _add(a: Any, b: Any) -> Traced:
    # NumPy's sum of two truth values is their `or`.
    return _or(a, b) if _is_truth(a) and _is_truth(b) else apply("add", a, b)


def _multiply(a: Any, b: Any) -> Traced:
    return _and(a, b) if _is_truth(a) and _is_truth(b) else apply("multiply", a, b)


def _sinc(x: Any) -> Any:
    return np.where(x == 0, 1, np.sin(math.pi * x) / (math.pi * x))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    lower, upper = (min if a_min is None else a_min), (max if a_max is None else a_max)
    a = a if lower is None else np.maximum(a, lower)
    return a if upper is None else np.minimum(a, upper)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "subtract": _rule("subtract"),
    "multiply": _multiply,
    "divide": _rule("divide"),
    "negative": _rule("negate"),
    "positive": lambda x: x,
    "absolute": _rule("abs"),
    "greater": _greater,
    "less": lambda a, b: _greater(b, a),
    "greater_equal": lambda a, b: _not(_greater(b, a)),
    "less_equal": lambda a, b: _not(_greater(a, b)),
    "not_equal": _not_equal,
    "equal": lambda a, b: _not(_not_equal(a, b)),
    "bitwise_and": _bitwise(_and),
    "bitwise_or": _bitwise(_or),
    "invert": _bitwise(_not),
    "conjugate": _rule("conj"),
}

UFUNCS: dict[str, Callable[..., Any]] = {
    **_OPERATORS,
    **{
        name: _rule(name)
        for name in ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "erf", "erfc")
    },
    "arctan": _rule("atan"),
    "fabs": _rule("abs"),
    "minimum": _rule("min"),
    "maximum": _rule("max"),
    "power": _rule("power"),
    "float_power": _rule("power"),
    "logical_and": _and,
    "logical_or": _or,
    "logical_not": _not,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda x: np.exp(math.log(2) * x),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "sign": lambda x: _greater(x, 0) - _greater(0, x),
    "heaviside": lambda x, at_zero: _where(x == 0, at_zero, x > 0),
    "xlogy": lambda x, y: _where(x != 0, x * np.log(y), 0),
}

FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda condition, x, y: _elementwise(_where, condition, x, y),
    np.real: _rule("real"),
    np.imag: _rule("imag"),
    np.clip: _clip,
    np.sinc: _sinc,
    np.polyval: lambda p, x: functools.reduce(lambda total, c: total * x + c, p, 0.0),
    np.zeros_like: lambda a: 0.0,
    np.ones_like: lambda a: 1.0,
}
