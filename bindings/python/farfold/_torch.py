"""`evaluate` as an operator of PyTorch, `farfold::sums`."""

import dis
import functools
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from farfold._arguments import FLOAT64, DType
from farfold._blueprint import Outline
from farfold._errors import unsupported
from farfold._evaluation import Operands
from farfold._fields import OUTPUTS
from farfold._front import evaluate_with
from farfold._libraries import NUMPY, Array, library_named
from farfold._operator import Call, Operator
from farfold._rules import Rules
from farfold._traced_kernels import open_formula
from farfold._tracking import follower, has_tangent, is_transformed

_LIBRARY: Any = library_named("torch")
_dual = torch.autograd.forward_ad.unpack_dual


def _padded(results: Sequence[Array]) -> tuple[Array, ...]:
    """An operator has a fixed number of results."""
    return *results, *(results[0].new_empty(0) for _ in range(len(OUTPUTS) - len(results)))


_SCHEMA = ", ".join(f"Tensor? {name}" for name in Operands._fields)


@torch.library.custom_op(
    "farfold::sums",
    mutates_args=(),
    schema=f"(str call, {_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
)
def sums(call: str, *operands: Array) -> tuple[Array, ...]:
    with torch.no_grad():
        return _padded(Call.of_text(call).run(Operands(*operands)))


@sums.register_fake
def _shapes(text: str, *arrays: Array) -> tuple[Array, ...]:
    call, operands = Call.of_text(text), Operands(*arrays)
    like = operands.dipoles if operands.charges is None else operands.charges
    dtype = _LIBRARY.types[call.dtype]
    return _padded([like.new_empty(shape, dtype=dtype) for shape in call.shapes(operands)])


def _mapped(
    operator: Operator, info: Any, axes: Sequence[int | None], text: str, *arrays: Array
) -> Any:
    call = Call.of_text(text)
    results = operator.mapped(call, Operands(*arrays), axes[1:])
    if results is None:
        if info.batch_size == 0:
            raise unsupported("vmap over an axis of length 0 cannot be served")

        def at(index: int) -> Operands:
            pairs = zip(arrays, axes[1:], strict=True)
            return Operands._make(a if axis is None else a.select(axis, index) for a, axis in pairs)

        each = [operator.bind(call, at(index)) for index in range(info.batch_size)]
        results = [torch.stack(parts) for parts in zip(*each, strict=True)]
    return _padded(results), (0,) * len(results) + (None,) * (len(OUTPUTS) - len(results))


def _setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[Array]) -> None:
    ctx.call = call = Call.of_text(inputs[0])
    ctx.set_materialize_grads(False)
    # The potential is not among them, so that a caller may change it in place.
    ctx.save_for_backward(*inputs[1:], *output[1 : call.derivatives + 1])
    ctx.mark_non_differentiable(*output[call.derivatives + 1 + call.virial :])


def _refuse_virial(call: Call) -> None:
    if call.virial:
        raise unsupported(
            "this virial was made while nothing required grad, so it has no derivative"
        )


def _backward(ctx: Any, *cotangents: Array) -> tuple[Array, ...]:
    _refuse_virial(ctx.call)
    saved, count = ctx.saved_tensors, len(Operands._fields)
    rules = Rules(TORCH, ctx.call, Operands(*saved[:count]))
    needed = Operands._make((*ctx.needs_input_grad[1:], *[False] * count)[:count])
    return None, *rules.backward(
        cotangents[: ctx.call.derivatives + 1], needed, (None, *saved[count:])
    )


sums.register_autograd(_backward, setup_context=_setup_context)


class Sums(torch.autograd.Function):
    """The operator again: `torch.func` and forward differentiation take their rules only so."""

    backward = staticmethod(_backward)

    @staticmethod
    def forward(text: str, *operands: Array) -> tuple[Array, ...]:
        return sums(text, *operands)

    @staticmethod
    def vmap(*arguments: Any) -> Any:
        return _mapped(TORCH, *arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[Array]) -> None:
        _setup_context(ctx, inputs, output)
        ctx.save_for_forward(*inputs[1:], *output[1 : ctx.call.derivatives + 1])

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Array) -> tuple[Array, ...]:
        _refuse_virial(ctx.call)
        # PyTorch turns forward differentiation off here, which would drop the tangents of an outer
        # `jvp`. Leaving inference mode turns it on.
        records = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.set_grad_enabled(records):
            saved = ctx.saved_tensors[: len(tangents)]
            operands = Operands._make(
                None if each is None else _dual(each).primal for each in saved
            )
            changes = Rules(TORCH, ctx.call, operands).forward(Operands(*tangents))[1]
        return *changes, *[None] * (len(OUTPUTS) - len(changes))


class Torch(Operator):
    # `vmap` has no rule for the alias `moveaxis`.
    xp = types.SimpleNamespace(
        moveaxis=torch.movedim,
        **{
            name: getattr(torch, name)
            for name in (
                "broadcast_to",
                "concatenate",
                "diag",
                "diagonal",
                "linalg",
                "stack",
                "zeros_like",
            )
        },
    )

    def bind(self, call: Call, operands: Operands) -> Sequence[Array]:
        # The operator alone is quicker, and has the backward rule too.
        is_plain = not any(each is not None and is_transformed(torch, each) for each in operands)
        results = (sums if is_plain else Sums.apply)(call.text(), *operands)
        return results[: call.derivatives + 1 + call.virial]

    def array(self, name: str, value: Any) -> Array:
        if isinstance(value, torch.Tensor):
            return value
        if isinstance(value, (list, tuple)) and follower(value, False) is not None:
            entries = [self.array(name, entry) for entry in value]
            like = max(entries, key=lambda entry: entry.is_cuda)
            return torch.stack([self.cast(entry, FLOAT64, like) for entry in entries])
        if isinstance(value, float):
            return torch.full((), value, dtype=torch.float64)
        return torch.tensor(NUMPY.admit(name, value)[0].copy(order="C"))

    def cast(self, array: Array, dtype: DType | None, like: Array | None = None) -> Array:
        kind = _LIBRARY.types[dtype] if dtype is not None or like is None else like.dtype
        return array.to(array.device if like is None else like.device, kind)

    def dtype(self, array: Array) -> DType:
        return _LIBRARY.dtypes.get(array.dtype, np.dtype(object))

    def widest_real(self) -> DType:
        return FLOAT64

    def segment_sum(self, values: Array, ids: Array, count: int) -> Array:
        return values.new_zeros(count, *values.shape[1:]).index_add(0, ids, values)

    def refuse_derivative(self, value: Array, message: str) -> Array:
        if _is_differentiated(value):
            raise unsupported(message)
        return value


class Bare(Torch):
    """For the rule of `vmap`, which runs within the operator."""

    def bind(self, call: Call, operands: Operands) -> Sequence[Array]:
        return sums(call.text(), *operands)[: call.derivatives + 1 + call.virial]


TORCH = Torch()
sums.register_vmap(functools.partial(_mapped, Bare()))


def _is_differentiated(value: Array | None) -> bool:
    """At any level of `torch.func`."""
    while value is not None:
        if value.requires_grad and torch.is_grad_enabled():
            return True
        if has_tangent(torch, value):
            return True
        inner = torch.func.debug_unwrap(value, recurse=False)
        value = None if inner is value else inner
    return False


def _results(call: Call, operands: Operands) -> Sequence[Array]:
    if not any(map(_is_differentiated, operands)):
        return TORCH.bind(call, operands)
    receivers = operands.sources if operands.targets is None else operands.targets
    # The gradient that the backward pass will need costs less now, beside the potential.
    derivatives = max(call.derivatives, int(receivers.requires_grad and torch.is_grad_enabled()))
    first = call._replace(
        derivatives=derivatives, virial=False, role=call.role._replace(keeps_tree=True)
    )
    fields = TORCH.bind(first, operands)[: call.derivatives + 1]
    return (*fields, Rules(TORCH, call, operands).virial(fields[0])) if call.virial else fields


@torch.compiler.allow_in_graph
def evaluate_tensors(
    outline: Outline, arguments: Sequence[Any], asked: Sequence[bool], keywords: dict[str, Any]
) -> Array:
    return evaluate_with(TORCH, outline, arguments, asked, keywords, _results)


_constant_text = torch.compiler.assume_constant_result(lambda *given: open_formula(*given))
_eager_text = torch.compiler.disable(
    open_formula,
    reason="a kernel's function reads variables: pass them as parameters=, "
    "or make the kernel outside",
)


@torch.compiler.assume_constant_result
def _reads_globals(function: Any) -> bool:
    """Other than modules and NumPy's functions."""
    codes, names = [function.__code__], set()
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
        names |= {
            each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"
        }
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    return not all(isinstance(each, (types.ModuleType, np.ufunc)) for each in values)


def traced_text(function: Any, *arguments: Any) -> str:
    """`torch.compile` keeps a formula's text, unless that could change unseen."""
    if (
        not isinstance(function, types.FunctionType)
        or function.__code__.co_freevars
        or _reads_globals(function)
    ):
        return _eager_text(function, *arguments)
    return _constant_text(function, *arguments)
