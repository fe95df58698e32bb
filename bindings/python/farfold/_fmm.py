"""The whole fast multipole method."""

import dataclasses
import functools
import math
from typing import Any, Self

from farfold import _core
from farfold._arguments import (
    FLOAT32,
    FLOAT64,
    HOST,
    INT32,
    INT64,
    cell,
    dtype_among,
    instance,
    integer,
    precision,
)
from farfold._call import Form, Given, given_points, given_radii, run
from farfold._errors import need
from farfold._exclusions import Exclusions
from farfold._fields import Inputs, given_outputs, given_results
from farfold._kernels import Kernel
from farfold._libraries import NUMPY, Array, Library, library_named
from farfold._m2l import LevelReport
from farfold._options import Options
from farfold._plan import Plan, settle
from farfold._progress import reporting

FMM, APPLY = Options(_core.FmmOptions), Options(_core.FmmApplyOptions)


@dataclasses.dataclass(frozen=True)
class ErrorEstimate:
    """Relative L2 errors at sampled targets; 0 for an output that was left out."""

    potential: float
    gradient: float
    hessian: float


class Fmm(Plan):
    """An adaptive fast multipole method: u[i] = sum over j of K(target i - source j) * charge[j].

    `tolerance` bounds the relative L2 error of each field and right-hand side, which every product
    measures. `derivatives` makes the plan's first guess for gradients.
    `dtype` and `device` follow the points of each `set_points` unless given. `exclude_self` drops
    the i = j term of a regular kernel. Pairs at most `near_radius` apart are always near.
    `reduced_precision` and `host_arrays` are as in `M2L`. With an `order` or a `rank` of its own,
    the caller answers for the error. The tree is balanced for `right_hand_sides` in an `apply`,
    though any number works. `progress` shows a tqdm bar during each call, and `set_points` and the
    products also take it for one call.

    `period` holds the three lengths after which space repeats, or three rows of lattice vectors. A
    length or a vector of 0 is an open axis. With three periodic axes, `neutralise` lets a uniform
    background cancel a net charge that is otherwise refused.
    """

    __slots__ = (
        "_exclusions",
        "_fixed_device",
        "_fixed_precision",
        "_kernel",
        "_library",
        "_options",
    )
    _TRACEABLE = True

    @FMM
    def __init__(
        self,
        kernel: Kernel,
        *,
        dtype: Any = None,
        device: object = None,
        progress: bool = False,
        **options: Any,
    ) -> None:
        self._kernel = instance("kernel", kernel, Kernel)._fixed()
        self._options = FMM.read(options)
        self._fixed_precision = None if dtype is None else precision(dtype, kernel.is_complex)
        self._fixed_device = device
        self._library: Library | None = None  # the points', if they are where the arrays must be
        self._exclusions: Exclusions | None = None  # for a plan of another type or device

        # Bad options fail here. `set_points` replaces this plan if the points call for another.
        real_dtype = FLOAT64 if self._fixed_precision is None else self._fixed_precision
        super().__init__(
            *settle(kernel._value_type(real_dtype), device, self._options, HOST), progress
        )
        queue = _core.Queue(self._place, 0)
        self._native = self._make_native(queue, real_dtype is FLOAT32)

    def set_points(
        self,
        sources: Array,
        targets: Array | None = None,
        *,
        softening: float | Array | None = None,
        stream: object = None,
        progress: bool | None = None,
    ) -> None:
        """Copies points of shape (n, 3), from the host or a device, and builds their tree.

        Points of shape (n, 2) lie at z = 0. Without targets, the sources are their own. Later calls
        reuse memory and operators.

        For `laplace`, `softening` gives each source, or all, the radius within which its 1/r is
        that of a cubic spline. A pair takes the larger radius, and separate targets have none.
        """
        first, second = given_points("sources", sources, targets)
        arrays = first, second, given_radii(softening, first.shape[0])
        real_dtype = first.form.dtype if self._fixed_precision is None else self._fixed_precision
        dtype = self._kernel._value_type(real_dtype)
        place, form = settle(dtype, self._fixed_device, self._options, first.place)

        def work(queue: Any, *points: Any) -> None:
            native = self._native
            if (place, form) != (self._place, self._form):
                native = self._make_native(queue, real_dtype is FLOAT32)
                if self._exclusions is not None:
                    pairs, scales, scale = self._exclusions
                    run(native.set_exclusions, place, None, (pairs, scales), scale)
            native.set_points(queue, *points)
            self._native, self._place, self._form = native, place, form
            self._take_counts(first.shape[0], (second or first).shape[0])
            self._library = first.library if first.place == form.place else None

        with self._lock:
            run(reporting(work, self._bar_for(progress)), place, stream, arrays, plan=self)

    def set_targets(self, targets: Array, *, stream: object = None) -> None:
        """Replaces the targets. The sources' tree stays, unless a target lies outside its root."""
        given, _ = given_points("targets", targets)

        def work(queue: Any, points: Any) -> None:
            sources = self._shapes()[0][0]
            self._native.set_targets(queue, points)
            self._take_counts(sources, given.shape[0])

        with self._lock:
            self._run(work, stream, (given,))

    def set_period(self, period: Array | None) -> None:
        """Changes the box, and keeps the plan. `set_points` must follow before the next product."""
        box = cell("period", period)
        with self._lock:
            self._run(self._native.set_period, self._points_stream(), (), box)
            self._options = self._options | {"period": box}

    def set_exclusions(
        self, pairs: Array, scale: float | Array = 0.0, *, stream: object = None
    ) -> None:
        """Multiplies the direct term of each pair's nearest image by `scale`, in both directions.

        `pairs` has shape (m, 2), and indexes points that are their own targets. `scale` is a
        number, or has shape (m,). They are copied, replace earlier ones, and hold for later points.
        """
        given = Exclusions.read(pairs, scale)

        def work(queue: Any, *arrays: Any) -> None:
            if self._place != HOST:
                queue.synchronize()
            kept = given.on_host(*arrays) if given.pairs.shape[0] else None
            self._native.set_exclusions(queue, *arrays, given.scale)
            self._exclusions = kept
            if self._ends is not None:  # what JAX has traced belongs to the old exclusions
                self._ends = (*self._ends,)

        with self._lock:
            self._run(work, stream, (given.pairs, given.scales))

    @APPLY
    def apply(
        self,
        charges: Array | None = None,
        *,
        dipoles: Array | None = None,
        gradient: bool = False,
        hessian: bool = False,
        virial: bool = False,
        out: Array | None = None,
        stream: object = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Array:
        """Returns the potential at the targets, or a tuple of it and all else asked for.

        `charges` has shape (sources,), or (sources, components) for a vector kernel, after an
        optional axis of right-hand sides. The potential is shaped likewise. `dipoles` and the
        gradient have a last axis of 3 more, and the Hessian one of 6: xx, yy, zz, xy, xz, yz. The
        `virial` comes last. `out` is like the result, and is overwritten. `far_field_only` leaves
        out the `near_pairs`.

        With `check`, the call measures its error, which waits for the stream, and refines the plan
        until the tolerance holds for each result.
        """
        asked = True, gradient, hessian, virial
        return self._product(False, charges, dipoles, asked, out, stream, progress, options)

    @APPLY
    def virial(
        self,
        charges: Array,
        *,
        out: Array | None = None,
        stream: object = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Array:
        """Minus the derivative of the energy by a strain e, of shape (3, 3) a right-hand side.

        The energy is half the sum of charge times potential, and the strain takes the points and
        the cell from x to x @ (1 + e). It needs a real scalar kernel, and no separate targets.
        """
        asked = False, False, False, True
        return self._product(False, charges, None, asked, out, stream, progress, options)

    @APPLY
    def apply_transposed(
        self,
        charges: Array | None = None,
        *,
        dipoles: Array | None = None,
        gradient: bool = False,
        hessian: bool = False,
        out: Array | None = None,
        stream: object = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Array:
        """As `apply`, with the conjugate transpose: from the targets to the sources."""
        asked = True, gradient, hessian, False
        return self._product(True, charges, dipoles, asked, out, stream, progress, options)

    def linear(self, *, stream: object = None) -> Self:
        """A second solver with these points, whose tree it shares, and no reduced precision.

        Its `apply` is linear to rounding, as Krylov methods need. It is checked now, on random
        charges, and is then one fixed map.
        """
        other = type(self).__new__(type(self))
        with self._lock:
            state: Any = object.__getstate__(self)  # a subclass's `__dict__`, and all slots
            for name, value in ((state[0] or {}) | state[1]).items():
                object.__setattr__(other, name, value)
            other._native = self._on_points(self._native.linear, stream)
        other._lock = _core.Lock()
        other._options = self._options | {"reduced_precision": False}
        return other

    def as_linear_operator(self, *, far_field_only: bool = False) -> Any:
        """A `LinearOperator` of shape (targets, sources) over `linear`, for the present points.

        It is SciPy's if the arrays are on the host, and that of `cupyx.scipy` if they are on a GPU.
        For a vector kernel its vectors are [point, component], flattened.
        """
        fmm = self.linear()
        ends = fmm._shapes()
        columns, rows = map(math.prod, ends)
        package = "scipy" if fmm._form.place == HOST else "cupyx.scipy"
        solvers = need(package + ".sparse.linalg", "as_linear_operator")

        def times_rows(x: Array, transposed: bool) -> Array:
            inner, outer = (rows, columns) if transposed else (columns, rows)
            leading = x.shape[:-1] if x.shape[-1] == inner else ()  # else it is one column
            apply = fmm.apply_transposed if transposed else fmm.apply
            y = apply(
                x.reshape(math.prod(leading), *ends[transposed]), far_field_only=far_field_only
            )
            return y.reshape(*leading, outer)

        def times_columns(x: Array, transposed: bool) -> Array:
            return times_rows(x.swapaxes(-1, -2), transposed).swapaxes(-1, -2)

        return solvers.LinearOperator(
            (rows, columns),
            matvec=functools.partial(times_rows, transposed=False),
            rmatvec=functools.partial(times_rows, transposed=True),
            matmat=functools.partial(times_columns, transposed=False),
            rmatmat=functools.partial(times_columns, transposed=True),
            dtype=fmm.dtype,
        )

    def estimate_error(
        self,
        charges: Array | None,
        results: Array,
        *,
        dipoles: Array | None = None,
        samples: int = 1000,
        stream: object = None,
    ) -> ErrorEstimate:
        """Compares what `apply(charges)` returned with direct sums at up to `samples` targets."""
        inputs, count = Inputs(charges, dipoles, False), integer("samples", samples, 64)
        with self._lock:
            sources, targets = self._shapes()
            outputs = given_results(results, inputs.fit(sources, self._form), targets, self._form)
            errors = self._run(self._native.estimate_error, stream, inputs.arrays + outputs, count)
        return ErrorEstimate(*errors)

    def near_pair_count(self, *, stream: object = None) -> int:
        """How many `near_pairs` there are, without listing them."""
        with self._lock:
            return self._on_points(self._native.near_pair_count, stream)

    def near_pairs(self, *, dtype: Any = "int32", stream: object = None) -> tuple[Array, Array]:
        """The pairs that `far_field_only` leaves out, as CSR: (row_offsets, columns).

        Target i's sources, in no set order, are `columns[row_offsets[i]:row_offsets[i + 1]]`. The
        offsets are int64, and the columns of `dtype`. They are arrays of the points' library, or
        of NumPy or CuPy if the points were not where `apply` takes its arrays.
        """
        index = dtype_among(dtype, INT32, INT64)
        with self._lock:
            count = self._on_points(self._native.near_pair_count, stream)
            place, library = self._form.place, self._library
            if library is None and place != HOST:
                need("cupy", "near_pairs on a GPU, for points from the host,")
                library = library_named("cupy")
            rows, library = self._shapes()[1][0] + 1, library or NUMPY
            offsets = Given.new("row_offsets", library, (rows,), Form(INT64, place))
            columns = Given.new("columns", library, (count,), Form(index, place))
            return self._run(self._native.near_pairs, stream, (offsets, columns))

    @property
    def measured_error(self) -> ErrorEstimate | None:
        """What the last check found: for each field, the worst right-hand side's error."""
        with self._lock:
            errors = self._native.measured_error()
        return None if errors is None else ErrorEstimate(*errors)

    @property
    def levels(self) -> tuple[LevelReport, ...]:
        """What M2L does on each level. Empty if all pairs are near."""
        with self._lock:
            return tuple(LevelReport(*row) for row in self._native.levels())

    def _make_native(self, queue: Any, single: bool) -> Any:
        return _core.Fmm(queue, single, self._kernel._native, self._options)

    def _take_counts(self, sources: int, targets: int) -> None:
        self._ends = self._kernel._ends(sources, targets)

    def _points_stream(self) -> int | None:
        """The current stream of the points' library."""
        if self._library is None or self._form.place == HOST:
            return None
        return self._library.current_stream(self._place)

    def _on_points(self, work: Any, stream: object) -> Any:
        """Runs work that needs points, but has no arrays."""
        self._shapes()
        return self._run(work, self._points_stream() if stream is None else stream, ())

    def _product(
        self,
        transposed: bool,
        charges: Array | None,
        dipoles: Array | None,
        asked: tuple[bool, ...],
        out: Array | None,
        stream: object,
        progress: bool | None,
        options: dict[str, Any],
    ) -> Array:
        inputs, settings = Inputs(charges, dipoles, self._TRACEABLE), APPLY.read(options)
        with self._lock:
            ends, form = self._shapes(), self._form
            leading, axes = inputs.fit(ends[transposed], form), ends[not transposed]
            outputs = given_outputs(inputs.first.library, asked, out, leading, axes, form)
            arrays = inputs.arrays + outputs
            return self._run(
                self._native.apply, stream, arrays, transposed, settings, progress=progress
            )
