"""Kernels from the caller's functions, which are traced into formulas."""

from collections.abc import Callable, Iterable
from typing import Any

from farfold._arguments import complex_number, real
from farfold._blueprint import formula_text, is_complex_value
from farfold._errors import invalid
from farfold._kernels import Kernel, OpenKernel, require_callable, stays_open
from farfold._libraries import Array
from farfold._tracing import compare_with_numbers, record
from farfold._tracking import follower, is_compiling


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


def _kind(value: Any) -> str:
    return "complex" if is_complex_value(value) else "real"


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
        if (is_compiling() and isinstance(value, (int, float))) or stays_open(label, value):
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
    require_callable(function)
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
    require_callable(function)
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
