"""Checks of the arguments that are not arrays."""

import operator
import re
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from farfold._errors import invalid, unsupported
from farfold._tracking import follower

DType: TypeAlias = np.dtype[Any]
T = TypeVar("T")

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)

HOST = -1
"""A place is this, or the ordinal of a CUDA device."""
TRACED = -2
"""The place of JAX's tracers, which is known only when their function runs."""


def require_constant(name: str, value: Any) -> None:
    if follower(value) == "torch":
        raise unsupported(f"{name} requires grad, but nothing here is differentiated by it")


def real(name: str, value: Any) -> float:
    if type(value) is float:
        return value
    require_constant(name, value)
    try:
        if not isinstance(value, (str, bytes, np.complexfloating)):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise invalid(f"{name} is {value!r}, but must be a real number")


def complex_number(name: str, value: Any) -> complex:
    try:
        if not isinstance(value, str):
            return complex(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise invalid(f"{name} is {value!r}, but must be a real or complex number")


def integer(name: str, value: Any, bits: int = 32) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise invalid(f"{name} is {value!r}, but must be an integer") from None
    if number.bit_length() >= bits:
        raise invalid(f"{name} is {number}, which is out of range")
    return number


def triple(name: str, value: Any) -> tuple[Any, Any, Any]:
    try:
        x, y, z = value
    except (TypeError, ValueError):
        raise invalid(f"{name} is {value!r}, but must have three entries") from None
    return x, y, z


def point(name: str, value: Any) -> list[float]:
    return [real(f"an entry of {name}", entry) for entry in triple(name, value)]


def cell(name: str, value: Any) -> list[float] | list[list[float]]:
    """Three lengths, or three lattice vectors. None is open space."""
    require_constant(name, value)
    if hasattr(value, "tolist"):  # one copy, if the array is on a device
        shape = tuple(getattr(value, "shape", (3,)))
        if shape not in ((3,), (3, 3)):
            raise invalid(f"{name} has shape {shape}, but must have shape (3,) or (3, 3)")
        try:
            value = value.tolist()
        except TypeError as error:  # a tracer of JAX
            raise invalid(f"{name} must have its values now, outside a traced function") from error
    rows = triple(name, (0, 0, 0) if value is None else value)
    if isinstance(rows[0], (list, tuple)) or getattr(rows[0], "ndim", 0) > 0:
        return [point(f"a vector of {name}", row) for row in rows]
    return point(name, rows)


def choice(name: str, value: object, options: Sequence[object]) -> int:
    """The position of `value` among the options."""
    if not isinstance(value, (str, int, np.integer)) or value not in options:
        listed = ", ".join(map(repr, options))
        raise invalid(f"{name} is {value!r}, but must be one of {listed}")
    return options.index(value)


def instance(name: str, value: T, kind: type) -> T:
    if not isinstance(value, kind):
        raise invalid(f"{name} is {value!r}, but must be a farfold.{kind.__name__}")
    return value


def index_base(base: int) -> int:
    return choice("base", base, (0, 1))


def dtype_among(value: Any, *options: DType) -> DType:
    """From a name, or a type of NumPy, CuPy, PyTorch or JAX."""
    foreign = type(value).__module__ == "torch"
    try:
        dtype: DType = np.dtype(str(value).removeprefix("torch.") if foreign else value)
        return options[options.index(dtype)]
    except (TypeError, ValueError):
        listed = " or ".join(map(str, options))
        raise invalid(f"dtype is {value!r}, but must be {listed}") from None


def precision(value: Any, is_complex: bool) -> DType:
    """The real type. A complex kernel's may be named by its complex one."""
    options = (FLOAT32, FLOAT64, COMPLEX64, COMPLEX128) if is_complex else (FLOAT32, FLOAT64)
    return FLOAT32 if dtype_among(value, *options) in (FLOAT32, COMPLEX64) else FLOAT64


def value_type(precision: DType, is_complex: bool) -> DType:
    if not is_complex:
        return precision
    return COMPLEX64 if precision is FLOAT32 else COMPLEX128


def values_shape(count: int, components: int, *last: int) -> tuple[int, ...]:
    """Of one right-hand side, which lacks the axis of a single component."""
    return (count, *last) if components == 1 else (count, components, *last)


def place_of_device(device: object) -> int:
    """From "cpu", "cuda" or "cuda:N", or a device of PyTorch or JAX, which print so."""
    found = re.fullmatch(r"(cpu|cuda)(?::([0-9]{1,6}))?", str(device))
    if found is None:
        raise invalid(f"device is {device!r}, but must be 'cpu', 'cuda' or 'cuda:N'")
    return HOST if found[1] == "cpu" else int(found[2] or 0)


def name_of_place(place: int) -> str:
    return "cpu" if place == HOST else f"cuda:{place}"


def stream_handle(stream: Any) -> int:
    """From an integer, or an object with CUDA's stream protocol, or one of PyTorch or CuPy."""
    if type(stream) is int:
        handle = stream
    elif hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, (int, np.integer)) or type(handle) is bool or not 0 <= handle < 2**64:
        raise invalid(f"stream is {stream!r}, but must be a CUDA stream or its handle")
    return 0 if handle == 1 else int(handle)  # both name the default stream
