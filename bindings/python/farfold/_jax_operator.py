"""`evaluate` as a primitive of JAX. It lowers to the `ffi_call` of `_jax.py`."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from farfold._arguments import DType
from farfold._blueprint import Outline
from farfold._errors import unsupported
from farfold._evaluation import Operands
from farfold._front import evaluate_with
from farfold._libraries import NUMPY, Array, library_named, library_of
from farfold._operator import Call, Operator
from farfold._rules import Rules
from farfold._tracking import follower

_LIBRARY: Any = library_named("jax")


class Others:
    """The operands that are not JAX's. NumPy's doubles so keep their digits without x64."""

    def __init__(self, operands: Operands) -> None:
        self.is_own = [isinstance(each, jax.Array) for each in operands]
        self.values = [
            None if is_own else each for each, is_own in zip(operands, self.is_own, strict=True)
        ]

    def own(self, operands: Sequence[Any]) -> list[Any]:
        return [each for each, is_own in zip(operands, self.is_own, strict=True) if is_own]

    def around(self, own: Sequence[Any], with_values: bool = True) -> Operands:
        given = iter(own)
        return Operands._make(
            next(given) if is_own else value if with_values else None
            for value, is_own in zip(self.values, self.is_own, strict=True)
        )

    def __repr__(self) -> str:
        return "..."


SUMS = Primitive("farfold_sums")
SUMS.multiple_results = True


@SUMS.def_impl
def _run(*own: Array, call: Call, others: Others) -> list[Array]:
    operands = others.around(own)
    # Results follow the library of the first input.
    name = "dipoles" if operands.charges is None else "charges"
    return call.run(operands._replace(**{name: jnp.asarray(getattr(operands, name))}))


@SUMS.def_abstract_eval
def _shapes(*own: Any, call: Call, others: Others) -> list[Any]:
    return [jax.core.ShapedArray(shape, call.dtype) for shape in call.shapes(others.around(own))]


def _jvp(own: Sequence[Array], tangents: Sequence[Any], call: Call, others: Others) -> Any:
    operands = others.around(own)
    changes = others.around([None if type(t) is ad.Zero else t for t in tangents], False)
    if not call.virial:
        return Rules(JAX, call, operands).forward(changes)

    def with_virial(*arrays: Array) -> list[Array]:
        given = operands._replace(**dict(zip(names, arrays, strict=True)))
        fields = JAX.bind(call._replace(virial=False), given)
        return [*fields, Rules(JAX, call, given).virial(fields[0])]

    names = [name for name in Operands._fields if getattr(changes, name) is not None]
    return jax.jvp(
        with_virial, *([getattr(each, name) for name in names] for each in (operands, changes))
    )


def _transpose(cotangents: Sequence[Any], *own: Any, call: Call, others: Others) -> list[Any]:
    needed = others.around([ad.is_undefined_primal(each) for each in own], False)
    if call.virial or any(needed._replace(charges=None, dipoles=None)):
        raise unsupported("evaluate is linear only from charges and dipoles to fields")
    operands = others.around(
        [jnp.zeros(a.aval.shape, a.aval.dtype) if ad.is_undefined_primal(a) else a for a in own]
    )
    weights = [None if type(each) is ad.Zero else each.conj() for each in cotangents]
    found = Rules(JAX, call, operands).backward(weights, needed)
    return [None if each is None else each.conj() for each in others.own(found)]


def _batch(own: Sequence[Array], axes: Sequence[int | None], call: Call, others: Others) -> Any:
    results = JAX.mapped(call, others.around(own), others.around(axes, False))
    if results is None:

        def one(mapped: Sequence[Array]) -> Sequence[Array]:
            arrays = [
                array if each is None else each for array, each in zip(own, mapped, strict=True)
            ]
            return SUMS.bind(*arrays, call=call, others=others)

        pairs = zip(own, axes, strict=True)
        results = jax.lax.map(
            one, [None if axis is None else jnp.moveaxis(a, axis, 0) for a, axis in pairs]
        )
    return results, [0] * len(results)


mlir.register_lowering(SUMS, mlir.lower_fun(_run, multiple_results=True))
ad.primitive_jvps[SUMS] = _jvp
ad.primitive_transposes[SUMS] = _transpose
batching.primitive_batchers[SUMS] = _batch


def _refuse(message: str, *_: object) -> NoReturn:
    raise unsupported(message)


class Jax(Operator):
    xp = jnp

    def bind(self, call: Call, operands: Operands) -> Sequence[Array]:
        others = Others(operands)
        return SUMS.bind(*others.own(operands), call=call, others=others)

    def array(self, name: str, value: Any) -> Array:
        if isinstance(value, jax.Array):
            return value
        if follower(value) == "jax":
            return jnp.array(value)
        if library_of(value) is not NUMPY:
            raise unsupported(f"{name} must be an input of JAX or NumPy, as others are traced")
        return np.array(NUMPY.admit(name, value)[0])

    def cast(self, array: Array, dtype: DType | None, like: Array | None = None) -> Array:
        return array.astype(dtype if dtype is not None or like is None else like.dtype)

    def dtype(self, array: Array) -> DType:
        return np.dtype(np.float16) if array.dtype == jax.dtypes.bfloat16 else array.dtype

    def widest_real(self) -> DType:
        return _LIBRARY.widest_real()

    def segment_sum(self, values: Array, ids: Array, count: int) -> Array:
        return jax.ops.segment_sum(values, ids, count)

    def refuse_derivative(self, value: Array, message: str) -> Array:
        if not isinstance(value, jax.core.Tracer):
            return value
        same = jax.custom_jvp(lambda array: array)
        same.defjvp(functools.partial(_refuse, message))
        return same(value)


JAX = Jax()


def _results(call: Call, operands: Operands) -> Sequence[Array]:
    call.evaluation(operands)  # which names a fault now, and not when the program is compiled
    _LIBRARY.require_type(call.dtype)
    return JAX.bind(call, operands)


def evaluate_tracers(
    outline: Outline, arguments: Sequence[Any], asked: Sequence[bool], keywords: dict[str, Any]
) -> Array:
    return evaluate_with(JAX, outline, arguments, asked, keywords, _results)
