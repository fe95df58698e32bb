"""The one exception that farfold raises."""

import enum
import importlib
from typing import Any


class ErrorCode(enum.IntEnum):
    """What went wrong. The names and numbers are those of C++."""

    __module__ = "farfold"

    invalid_argument = 1
    wrong_memory = 2
    not_finite = 3
    unsupported = 4
    unreachable_tolerance = 5
    out_of_memory = 6
    no_device = 7
    device_failure = 8


class Error(RuntimeError):
    """A failure, with a `code` and a message that names the argument and its value."""

    __module__ = "farfold"
    _overflows = False
    """The result of `evaluate` is beyond the range of float32."""

    def __init__(self, code: ErrorCode | int, message: str) -> None:
        super().__init__(message)
        self.code = ErrorCode(code)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.code, str(self)), self.__dict__


def invalid(message: str) -> Error:
    return Error(ErrorCode.invalid_argument, message)


def unsupported(message: str) -> Error:
    return Error(ErrorCode.unsupported, message)


def need(module: str, user: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise unsupported(f"{user} needs {module}, which cannot be imported: {error}") from error
