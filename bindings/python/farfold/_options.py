"""Keywords for the options of C++, with the defaults that farfold/options.h gives them."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from farfold import _core
from farfold._arguments import cell, choice, integer, point, real

Function = TypeVar("Function", bound=Callable[..., Any])

_METHODS = tuple(_core.Method.__members__)
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "flag": lambda name, value: bool(value),
    "real": real,
    "int": integer,
    "int64": lambda name, value: integer(name, value, 64),
    "triple": lambda name, value: point(name, (0, 0, 0) if value is None else value),
    "period": cell,
    "method": lambda name, value: _core.Method(choice(name, value, _METHODS)),
}


class Options:
    """One struct of options. As a decorator, it spells out a function's `**options` for `help`."""

    def __init__(self, table: dict[str, tuple[str, Any]], *hidden: str) -> None:
        """The options that are `hidden` keep their defaults."""
        self.defaults = {name: default for name, (_, default) in table.items()}
        self.checks = {name: _CHECKS[row[0]] for name, row in table.items() if name not in hidden}

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        """All options, as the extension takes them."""
        options = self.defaults.copy()
        for name, value in given.items():
            if name not in self.checks:
                raise TypeError(f"unexpected keyword argument {name!r}")
            if value is not options[name]:  # as with None, where that is the default
                options[name] = self.checks[name](name, value)
        return options

    def __call__(self, function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        for name in self.checks:
            default = getattr(self.defaults[name], "name", self.defaults[name])
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            )
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function
