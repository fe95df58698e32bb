"""Sums in one call."""

from collections.abc import Sequence
from typing import Any

from farfold import _core
from farfold._arguments import FLOAT32, FLOAT64, TRACED, instance, integer, precision
from farfold._call import Form, Given, given_points, given_radii, run
from farfold._errors import Error, invalid
from farfold._fields import Inputs, given_outputs
from farfold._fmm import APPLY, FMM
from farfold._kernels import Kernel
from farfold._libraries import Array
from farfold._options import Options
from farfold._plan import settle
from farfold._progress import bar_type, reporting

DIRECT_SUM = Options(_core.DirectSumOptions)


def _place(given: Given, arrays: Sequence[Given | None]) -> int:
    """That of `given`, unless JAX will choose one for the whole call."""
    return TRACED if any(each and each.place == TRACED for each in arrays) else given.place


@APPLY
@FMM
def evaluate(
    kernel: Kernel,
    sources: Array,
    charges: Array | None = None,
    targets: Array | None = None,
    *,
    dipoles: Array | None = None,
    gradient: bool = False,
    hessian: bool = False,
    virial: bool = False,
    softening: float | Array | None = None,
    out: Array | None = None,
    stream: object = None,
    dtype: Any = None,
    device: object = None,
    progress: bool = False,
    **options: Any,
) -> Array:
    """What a new `Fmm` gives in one `apply`. It takes the options of both, such as `tolerance`.

    `softening` is as in `Fmm.set_points`.

    It sums all pairs where that is quicker, unless `order`, `rank`, `leaf_size` or `far_field_only`
    is given. Operators and memory stay in a cache for later calls, whose results do not depend on
    it: see `clear_cache`. `progress` shows a tqdm bar.

    Results that are beyond the range of float32 come in float64, unless `dtype` or `out` is given,
    or JAX traces the call.
    """
    instance("kernel", kernel, Kernel)
    applying = APPLY.read({name: options.pop(name) for name in APPLY.checks if name in options})
    bar = bar_type(progress)

    def attempt(dtype: Any) -> Array:
        first, second = given_points("sources", sources, targets, traceable=True)
        inputs = Inputs(charges, dipoles)
        arrays = [first, second, given_radii(softening, first.shape[0], True), *inputs.arrays]
        real_dtype = first.form.dtype if dtype is None else precision(dtype, kernel.is_complex)
        settings, single = FMM.read(options), real_dtype is FLOAT32
        home = _place(first, arrays)
        place, form = settle(kernel._value_type(real_dtype), device, settings, home)
        ends = kernel._ends(first.shape[0], (second or first).shape[0])
        leading = inputs.fit(ends[0], form)
        if leading and "right_hand_sides" not in options:
            settings["right_hand_sides"] = leading[0]

        def work(*arguments: Any) -> None:  # which keeps `kernel`, and so its function
            _core.evaluate(*arguments, kernel._native, single, settings, applying)

        asked = True, gradient, hessian, virial
        outputs = given_outputs(inputs.first.library, asked, out, leading, ends[1], form)
        return run(reporting(work, bar), place, stream, arrays + outputs)

    try:
        return attempt(dtype)
    except Error as error:
        if not error._overflows or dtype is not None or out is not None:
            raise
    return attempt(FLOAT64)


@DIRECT_SUM
def direct_sum(
    kernel: Kernel,
    sources: Array,
    charges: Array | None = None,
    targets: Array | None = None,
    *,
    dipoles: Array | None = None,
    gradient: bool = False,
    hessian: bool = False,
    virial: bool = False,
    out: Array | None = None,
    stream: object = None,
    progress: bool = False,
    **options: Any,
) -> Array:
    """The sums over all pairs, computed in double where the charges are.

    The results are shaped as those of `Fmm.apply`, and have the points' precision. The options are
    as in `Fmm`: a `period` gives the sums over all images. `progress` shows a tqdm bar.
    """
    instance("kernel", kernel, Kernel)
    settings = DIRECT_SUM.read(options)
    first, second = given_points("sources", sources, targets, traceable=True)
    inputs = Inputs(charges, dipoles)
    place = _place(inputs.first, [first, second, *inputs.arrays])
    form = Form(kernel._value_type(first.form.dtype), place)
    ends = kernel._ends(first.shape[0], (second or first).shape[0])
    leading, asked = inputs.fit(ends[0], form), (True, gradient, hessian, virial)
    outputs = given_outputs(inputs.first.library, asked, out, leading, ends[1], form)

    def work(*arguments: Any) -> None:  # which keeps `kernel`, and so its function
        _core.direct_sum(*arguments, kernel._native, settings)

    arrays = [*inputs.arrays, *outputs, first, second]
    return run(reporting(work, bar_type(progress)), place, stream, arrays)


def clear_cache() -> None:
    """Frees the operators and the memory that `evaluate` has kept."""
    _core.clear_cache()


def cache_bytes() -> int:
    """What `evaluate` keeps between calls, on the host and all devices together."""
    return _core.cache_bytes()


def cache_limit() -> int:
    """The most bytes that it may keep: 4 GiB at first."""
    return _core.cache_limit()


def set_cache_limit(limit: int) -> None:
    """In bytes. With 0, `evaluate` keeps nothing."""
    if (most := integer("limit", limit, 64)) < 0:
        raise invalid(f"limit is {most}, but must not be negative")
    _core.set_cache_limit(most)
