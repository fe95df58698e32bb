"""Sums in one call."""

import dataclasses
import math
import threading
from collections.abc import Sequence
from typing import Any

from farfold import _core
from farfold._arguments import FLOAT64, instance, periods
from farfold._call import Call, given_points, real_type
from farfold._errors import Error
from farfold._fields import Inputs, prepare_outputs
from farfold._fmm import Fmm
from farfold._kernels import Kernel
from farfold._libraries import Array
from farfold._spares import Spares


class _OfThread(threading.local):
    """`direct_sum` has no plan to keep its spares."""

    def __init__(self) -> None:
        self.spares = Spares(large=False)


_THREAD = _OfThread()


def evaluate(
    kernel: Kernel,
    sources: Array,
    charges: Array | None = None,
    targets: Array | None = None,
    *,
    dipoles: Array | None = None,
    gradient: bool = False,
    hessian: bool = False,
    far_field_only: bool = False,
    check: bool = True,
    out: Array | None = None,
    stream: object = None,
    **options: Any,
) -> Array:
    """Makes an `Fmm` with these `options`, such as `tolerance`, and applies it once.

    Results that are beyond the range of float32 come in float64, unless `dtype` or `out` is given.
    """
    inputs = Inputs(charges, dipoles)
    shape = inputs.first.shape if inputs.charges else inputs.first.shape[:-1]
    if len(shape) > len(instance("kernel", kernel, Kernel)._ends(0, 0)[0]):
        options.setdefault("right_hand_sides", max(shape[0], 1))
    while True:
        fmm = Fmm(kernel, **options)
        fmm.set_points(sources, targets, stream=stream)
        try:
            return fmm.apply(
                charges,
                dipoles=dipoles,
                gradient=gradient,
                hessian=hessian,
                far_field_only=far_field_only,
                check=check,
                out=out,
                stream=stream,
            )
        except Error:
            error, wide = fmm.measured_error, kernel._value_type(FLOAT64)
            overflows = error is not None and math.inf in dataclasses.astuple(error)
            is_free = options.get("dtype") is None and out is None
            if not (overflows and is_free and fmm.dtype != wide):
                raise
            options["dtype"] = wide


def direct_sum(
    kernel: Kernel,
    sources: Array,
    charges: Array | None = None,
    targets: Array | None = None,
    *,
    dipoles: Array | None = None,
    gradient: bool = False,
    hessian: bool = False,
    exclude_self: bool = False,
    period: Sequence[float] | Array | None = None,
    neutralise: bool = False,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The sums over all pairs, computed in double where the charges are.

    The results are shaped as those of `Fmm.apply`, and have the points' precision. `period` and
    `neutralise` are as in `Fmm`, and give the sums over all images.
    """
    native = instance("kernel", kernel, Kernel)._native
    options = bool(exclude_self), periods(period), bool(neutralise)
    first = given_points("sources", sources)
    second = None if targets is None else given_points("targets", targets)
    inputs = Inputs(charges, dipoles)
    given, detail = inputs.first, real_type(first, second)
    dtype, place = kernel._value_type(detail), given.place
    at_sources, at_targets = kernel._ends(first.shape[0], (second or first).shape[0])
    with Call(place, stream, given, _THREAD.spares) as call:
        leading, read = inputs.read(call, at_sources, dtype, place)
        shape, wanted = leading + at_targets, (True, bool(gradient), bool(hessian))
        results, lent = prepare_outputs(call, given.library, wanted, out, shape, dtype, place)
        here, there = call.read(first, detail), call.read_optional(second, detail)
        _core.direct_sum(place, native, here, there, read, lent, *options, call.stream)
    return results
