"""`evaluate` as an operator of PyTorch or JAX: what it is in both."""

import abc
import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from farfold._arguments import FLOAT32, FLOAT64, DType, value_type, values_shape
from farfold._blueprint import OPAQUE, Blueprint
from farfold._errors import unsupported
from farfold._evaluation import Evaluation, Operands, Role
from farfold._fields import OUTPUTS
from farfold._libraries import Array, Shape


def frozen(value: Any) -> Any:
    return tuple(map(frozen, value)) if isinstance(value, (list, tuple)) else value


class Call(NamedTuple):
    """All but the arrays. Its results are the fields up to `derivatives`, and then any virial."""

    kernel: Blueprint
    keywords: tuple[tuple[str, Any], ...]
    """Plain data, and always with a `dtype`."""
    derivatives: int
    virial: bool
    role: Role

    def text(self) -> str:
        return json.dumps([self.kernel[:-1], *self[1:]])

    @staticmethod
    def of_text(text: str) -> "Call":
        call = _read_call(text)
        if call.kernel.kind != "opaque":
            return call
        if (opaque := OPAQUE.get(call.kernel.text)) is None:
            raise unsupported("the plain callable of this call is gone: keep its kernel")
        return call._replace(kernel=call.kernel._replace(opaque=opaque))

    def keyword(self, name: str, default: Any = None) -> Any:
        return dict(self.keywords).get(name, default)

    def with_keywords(self, **changes: Any) -> Self:
        return self._replace(keywords=tuple((dict(self.keywords) | changes).items()))

    @property
    def precision(self) -> DType:
        return FLOAT32 if self.keyword("dtype") == "float32" else FLOAT64

    @property
    def dtype(self) -> DType:
        """Of the inputs and the results."""
        return value_type(self.precision, self.kernel.shape()[2])

    def ends(self, operands: Operands) -> tuple[tuple[int, int], tuple[int, int]]:
        """The points and the components of the inputs, and those of the results."""
        targets = operands.sources if operands.targets is None else operands.targets
        sources, receivers, _ = self.kernel.shape()
        ends = (operands.sources.shape[0], sources), (targets.shape[0], receivers)
        return (ends[1], ends[0]) if self.role.transposed else ends

    def leading(self, operands: Operands) -> Shape:
        """The axis of right-hand sides, if there is one."""
        shape = operands.dipoles.shape[:-1] if operands.charges is None else operands.charges.shape
        return tuple(shape[:1]) if len(shape) > len(values_shape(*self.ends(operands)[0])) else ()

    def shapes(self, operands: Operands) -> list[Shape]:
        """Of the results."""
        leading, axes = self.leading(operands), values_shape(*self.ends(operands)[1])
        shapes = [leading + axes + last for _, last in OUTPUTS[: self.derivatives + 1]]
        systems = () if operands.cells is None else tuple(operands.cells.shape[:-2])
        return shapes + [(*leading, *systems, 3, 3)] * self.virial

    def evaluation(self, operands: Operands) -> Evaluation:
        asked = True, self.derivatives > 0, self.derivatives > 1, self.virial
        return Evaluation(self.kernel, operands, asked, dict(self.keywords), self.role)

    def run(self, operands: Operands) -> list[Array]:
        results = self.evaluation(operands).run()
        return list(results) if type(results) is tuple else [results]


@functools.lru_cache(256)
def _read_call(text: str) -> Call:
    kernel, keywords, derivatives, virial, role = frozen(json.loads(text))
    return Call(Blueprint(*kernel), keywords, derivatives, virial, Role(*role))


class Operator(abc.ABC):
    """What the rules need of a library."""

    xp: Any
    """Its functions, of which the rules use those that both have."""

    @abc.abstractmethod
    def bind(self, call: Call, operands: Operands) -> Sequence[Array]:
        """The results, which the library can differentiate."""

    @abc.abstractmethod
    def array(self, name: str, value: Any) -> Array:
        """An operand from an argument, which may be a list of numbers and scalar arrays."""

    @abc.abstractmethod
    def cast(self, array: Array, dtype: DType | None, like: Array | None = None) -> Array:
        """To a type, or else to that of `like`, and to the device of `like`."""

    @abc.abstractmethod
    def dtype(self, array: Array) -> DType: ...

    @abc.abstractmethod
    def widest_real(self) -> DType: ...

    @abc.abstractmethod
    def segment_sum(self, values: Array, ids: Array, count: int) -> Array:
        """Along the first axis."""

    @abc.abstractmethod
    def refuse_derivative(self, value: Array, message: str) -> Array:
        """The same value, with an error if it is differentiated."""

    def mapped(
        self, call: Call, operands: Operands, axes: Sequence[int | None]
    ) -> list[Array] | None:
        """The results along a new first axis, if the mapped `axes` can be right-hand sides."""
        along = Operands(*axes)
        if any(axis is not None for axis in along._replace(charges=None, dipoles=None)):
            return None
        pairs = (operands.charges, along.charges), (operands.dipoles, along.dipoles)
        count = next(array.shape[axis] for array, axis in pairs if axis is not None)
        if count == 0:
            return None
        charges, dipoles = (
            None
            if array is None
            else self.xp.broadcast_to(array, (count, *array.shape))
            if axis is None
            else self.xp.moveaxis(array, axis, 0)
            for array, axis in pairs
        )
        one = operands._replace(
            charges=None if charges is None else charges[0],
            dipoles=None if dipoles is None else dipoles[0],
        )
        leading = call.leading(one)
        rows = count * (leading[0] if leading else 1)
        charges, dipoles = (
            None if array is None else array.reshape(rows, *array.shape[1 + len(leading) :])
            for array in (charges, dipoles)
        )
        results = self.bind(call, operands._replace(charges=charges, dipoles=dipoles))
        return [result.reshape(count, *leading, *result.shape[1:]) for result in results]
