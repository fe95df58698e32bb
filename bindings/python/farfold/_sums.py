"""Sums in one call."""

from typing import Any

from farfold import _core
from farfold._arguments import FLOAT64, instance, integer
from farfold._call import Form, given_points, run
from farfold._errors import Error, invalid
from farfold._evaluation import Evaluation, Operands, place_of
from farfold._fields import Inputs, given_outputs
from farfold._fmm import APPLY, FMM
from farfold._kernels import Kernel, OpenKernel
from farfold._libraries import Array
from farfold._options import Options
from farfold._progress import bar_type, reporting
from farfold._tracking import follower

DIRECT_SUM = Options(_core.DirectSumOptions)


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
    batch: Array | None = None,
    target_batch: Array | None = None,
    out: Array | None = None,
    stream: object = None,
    dtype: Any = None,
    device: object = None,
    progress: bool = False,
    **options: Any,
) -> Array:
    """What a new `Fmm` gives in one `apply`. It takes the options of both, such as `tolerance`.

    `softening` is as in `Fmm.set_points`. `batch` gives each source the id of its system, from 0 on
    and in any order, and `target_batch` each separate target. Systems do not act on each other, and
    a `period` of shape (b, 3, 3) gives each its own cell.

    PyTorch and JAX differentiate it by the charges, the dipoles, the points, the period and the
    kernel's parameters.

    It sums all pairs where that is quicker, unless `order`, `rank`, `leaf_size` or `far_field_only`
    is given. Operators and memory stay in a cache for later calls, whose results do not depend on
    it: see `clear_cache`. `progress` shows a tqdm bar.

    Results that are beyond the range of float32 come in float64, unless `dtype` or `out` is given,
    or the call is differentiated or traced.
    """
    instance("kernel", kernel, Kernel)
    period, asked = options.get("period"), (True, gradient, hessian, virial)
    operands = sources, targets, charges, dipoles, period, None, softening, batch, target_batch
    options.update(out=out, stream=stream, dtype=dtype, device=device, progress=progress)
    library = follower((operands, kernel._outline if type(kernel) is OpenKernel else None))
    if library == "torch":
        from farfold._torch import evaluate_tensors

        return evaluate_tensors(kernel._outline, operands, asked, options)
    if library == "jax":
        from farfold._jax_operator import evaluate_tracers

        return evaluate_tracers(kernel._outline, operands, asked, options)

    cells = None if batch is None else options.pop("period", None)
    plain = Operands(*operands[:4], cells, *operands[5:])
    try:
        return Evaluation(kernel._fixed(), plain, asked, options).run()
    except Error as error:
        if not error._overflows or dtype is not None or out is not None:
            raise
    return Evaluation(kernel._fixed(), plain, asked, options | {"dtype": FLOAT64}).run()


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
    kernel = instance("kernel", kernel, Kernel)._fixed()
    settings = DIRECT_SUM.read(options)
    first, second = given_points("sources", sources, targets, traceable=True)
    inputs = Inputs(charges, dipoles)
    place = place_of(inputs.first, [first, second, *inputs.arrays])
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
