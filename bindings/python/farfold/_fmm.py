"""The whole fast multipole method."""

import dataclasses
import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any, Self

from farfold import _core
from farfold._arguments import (
    FLOAT32,
    FLOAT64,
    HOST,
    INT32,
    INT64,
    dtype_among,
    instance,
    integer,
    periods,
    precision,
    real,
)
from farfold._call import Call, PlanCall, given_points, real_type
from farfold._errors import invalid, unsupported
from farfold._fields import Inputs, prepare_outputs, read_results
from farfold._kernels import Kernel
from farfold._libraries import NUMPY, Array, Library, Shape, library_named
from farfold._m2l import LevelReport
from farfold._plan import Plan, plan_place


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
    though any number works.

    `period` holds the lengths after which space repeats, with 0 along an open axis. With three,
    `neutralise` lets a uniform background cancel a net charge that is otherwise refused.
    """

    __slots__ = (
        "_ends",
        "_fixed_device",
        "_fixed_precision",
        "_kernel",
        "_library",
        "_native",
        "_options",
        "_point_type",
    )

    def __init__(
        self,
        kernel: Kernel,
        *,
        tolerance: float = 1e-4,
        dtype: Any = None,
        device: object = None,
        derivatives: bool = False,
        exclude_self: bool = False,
        near_radius: float = 0.0,
        reduced_precision: bool = True,
        host_arrays: bool = False,
        period: Sequence[float] | Array | None = None,
        neutralise: bool = False,
        right_hand_sides: int = 1,
        order: int | None = None,
        rank: int | None = None,
        leaf_size: int | None = None,
    ) -> None:
        self._kernel = instance("kernel", kernel, Kernel)
        self._options = options = _core.FmmOptions()
        options.tolerance = real("tolerance", tolerance)
        options.derivatives = bool(derivatives)
        options.exclude_self = bool(exclude_self)
        options.near_radius = real("near_radius", near_radius)
        options.reduced_precision = bool(reduced_precision)
        options.host_arrays = bool(host_arrays)
        options.period = periods(period)
        options.neutralise = bool(neutralise)
        options.right_hand_sides = integer("right_hand_sides", right_hand_sides)
        options.order = None if order is None else integer("order", order)
        options.rank = None if rank is None else integer("rank", rank)
        options.leaf_size = None if leaf_size is None else integer("leaf_size", leaf_size, 64)
        self._fixed_precision = None if dtype is None else precision(dtype, kernel.is_complex)
        self._fixed_device = device
        super().__init__()
        self._ends: tuple[Shape, Shape] | None = None  # at the sources, and at the targets
        self._library: Library | None = None  # the points', if they are where the arrays must be
        self._point_type: type | None = None

        # Bad options fail here. `set_points` replaces this plan if the points call for another.
        real_dtype = FLOAT64 if self._fixed_precision is None else self._fixed_precision
        place = plan_place(device, host_arrays, HOST)
        self._settle(kernel._value_type(real_dtype), place, host_arrays)
        self._native = _core.Fmm(real_dtype is FLOAT32, self._place, kernel._native, options)
        self._native.terms = self._terms()

    def set_points(
        self, sources: Array, targets: Array | None = None, *, stream: object = None
    ) -> None:
        """Copies points of shape (n, 3), from the host or a device, and builds their tree.

        Points of shape (n, 2) lie at z = 0. Without targets, the sources are their own. Later calls
        reuse memory and operators.
        """
        like_the_last = type(sources) is self._point_type
        if like_the_last and self._native.try_set_points(sources, targets, stream) is not None:
            return

        first = given_points("sources", sources)
        second = None if targets is None else given_points("targets", targets)
        detail = real_type(first, second)
        real_dtype = detail if self._fixed_precision is None else self._fixed_precision
        dtype, single = self._kernel._value_type(real_dtype), real_dtype is FLOAT32
        host_arrays = self._options.host_arrays
        place = plan_place(self._fixed_device, host_arrays, first.place)
        with self._lock, Call(place, stream, first) as call:
            native = self._native
            if dtype is not self._dtype or place != self._place:
                native = _core.Fmm(single, place, self._kernel._native, self._options)
            native.point_terms.shapes = ()  # until all is in place, as an interrupt may come
            native.set_points(
                call.read(first, detail), call.read_optional(second, detail), call.stream
            )
            if native is not self._native:
                self._settle(dtype, place, host_arrays)
                native.terms = self._terms()
                self._native = native
            self._take_counts(first.shape[0], (second or first).shape[0])
            self._library = first.library if first.place == self._array_place else None
            terms = self._terms(detail, first.place)
            if first.place in (HOST, place):
                terms.shapes = (first.shape,) if second is None else (first.shape, second.shape)
            native.point_terms, self._point_type = terms, type(sources)

    def set_targets(self, targets: Array, *, stream: object = None) -> None:
        """Replaces the targets. The sources' tree stays, unless a target lies outside its root."""
        given = given_points("targets", targets)
        with self._lock, Call(self._place, stream, given) as call:
            sources = self._point_shapes()[0][0]
            self._native.point_terms.shapes = ()
            self._native.set_targets(call.read(given, real_type(given)), call.stream)
            self._take_counts(sources, given.shape[0])

    def apply(
        self,
        charges: Array | None = None,
        *,
        dipoles: Array | None = None,
        gradient: bool = False,
        hessian: bool = False,
        far_field_only: bool = False,
        check: bool = True,
        out: Array | None = None,
        stream: object = None,
    ) -> Array:
        """Returns the potential at the targets, or a tuple of it and the derivatives asked for.

        `charges` has shape (sources,), or (sources, components) for a vector kernel, after an
        optional axis of right-hand sides. The potential is shaped likewise. `dipoles` and the
        gradient have a last axis of 3 more, and the Hessian one of 6: xx, yy, zz, xy, xz, yz. `out`
        is like the result, and is overwritten. `far_field_only` leaves out the `near_pairs`.

        With `check`, the call measures its error, which waits for the stream, and refines the plan
        until the tolerance holds for each result.
        """
        results = self._native.try_apply(
            charges, dipoles, gradient, hessian, far_field_only, check, out, stream
        )
        if results is not None:
            return results
        return self._product(
            charges, dipoles, gradient, hessian, far_field_only, check, out, stream, False
        )

    def apply_transposed(
        self,
        charges: Array | None = None,
        *,
        dipoles: Array | None = None,
        gradient: bool = False,
        hessian: bool = False,
        far_field_only: bool = False,
        check: bool = True,
        out: Array | None = None,
        stream: object = None,
    ) -> Array:
        """As `apply`, with the conjugate transpose: from the targets to the sources."""
        results = self._native.try_apply_transposed(
            charges, dipoles, gradient, hessian, far_field_only, check, out, stream
        )
        if results is not None:
            return results
        return self._product(
            charges, dipoles, gradient, hessian, far_field_only, check, out, stream, True
        )

    def linear(self, *, stream: object = None) -> Self:
        """A second solver with these points, whose tree it shares, and no reduced precision.

        Its `apply` is linear to rounding, as Krylov methods need. It is checked now, on random
        charges, and is then one fixed map.
        """
        with self._lock, Call(self._place, stream, self._library) as call:
            ends = self._point_shapes()
            other = type(self).__new__(type(self))
            state: Any = object.__getstate__(self)  # a subclass's `__dict__`, and all slots
            for name, value in ((state[0] or {}) | state[1]).items():
                object.__setattr__(other, name, value)
            other._native = self._native.linear(call.stream)
        Plan.__init__(other)
        other._native.terms = other._terms()
        other._native.terms.shapes = ends
        other._options = _core.FmmOptions(self._options)
        other._options.reduced_precision = False
        return other

    def as_linear_operator(self, *, far_field_only: bool = False) -> Any:
        """A `LinearOperator` of shape (targets, sources) over `linear`, for the present points.

        It is SciPy's if the arrays are on the host, and that of `cupyx.scipy` if they are on a GPU.
        For a vector kernel its vectors are [point, component], flattened.
        """
        fmm = self.linear()
        ends = fmm._point_shapes()
        columns, rows = map(math.prod, ends)
        package = "scipy" if fmm._array_place == HOST else "cupyx.scipy"
        solvers = _need(package + ".sparse.linalg", "as_linear_operator")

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
        inputs = Inputs(charges, dipoles)
        with self._lock, PlanCall(self._place, stream, inputs.first) as call:
            (sources, targets), dtype, place = self._point_shapes(), self._dtype, self._array_place
            leading, read = inputs.read(call, sources, dtype, place)
            lent = read_results(call, results, leading + targets, dtype, place)
            count = integer("samples", samples, 64)
            return ErrorEstimate(*self._native.estimate_error(read, lent, count, call.stream))

    def near_pair_count(self, *, stream: object = None) -> int:
        """How many `near_pairs` there are, without listing them."""
        with self._lock, Call(self._place, stream, self._library) as call:
            self._point_shapes()
            return self._native.near_pair_count(call.stream)

    def near_pairs(self, *, dtype: Any = "int32", stream: object = None) -> tuple[Array, Array]:
        """The pairs that `far_field_only` leaves out, as CSR: (row_offsets, columns).

        Target i's sources, in no set order, are `columns[row_offsets[i]:row_offsets[i + 1]]`. The
        offsets are int64, and the columns of `dtype`. They are arrays of the points' library, or
        of NumPy or CuPy if the points were not where `apply` takes its arrays.
        """
        index = dtype_among(dtype, INT32, INT64)
        with self._lock:
            targets = self._point_shapes()[1][0]
            place, library = self._array_place, self._library
            if library is None and place != HOST:
                _need("cupy", "near_pairs on a GPU, for points from the host,")
                library = library_named("cupy")
            library = library or NUMPY
            with Call(self._place, stream, None if place == HOST else library) as call:
                count = self._native.near_pair_count(call.stream)
                offsets, lent_offsets = call.new(library, (targets + 1,), INT64, place)
                columns, lent_columns = call.new(library, (count,), index, place)
                self._native.near_pairs(lent_offsets, lent_columns, call.stream)
        return offsets, columns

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

    def _take_counts(self, sources: int, targets: int) -> None:
        self._ends = self._native.terms.shapes = self._kernel._ends(sources, targets)

    def _point_shapes(self) -> tuple[Shape, Shape]:
        if self._ends is None:
            raise invalid("there are no points yet: call set_points")
        return self._ends

    def _product(
        self,
        charges: Array | None,
        dipoles: Array | None,
        gradient: bool,
        hessian: bool,
        far_field_only: bool,
        check: bool,
        out: Array | None,
        stream: object,
        transposed: bool,
    ) -> Array:
        inputs, wanted = Inputs(charges, dipoles), (True, bool(gradient), bool(hessian))
        given = inputs.first
        with self._lock, PlanCall(self._place, stream, given, self._spares) as call:
            ends, dtype, place = self._point_shapes(), self._dtype, self._array_place
            leading, read = inputs.read(call, ends[transposed], dtype, place)
            shape = leading + ends[not transposed]
            results, lent = prepare_outputs(call, given.library, wanted, out, shape, dtype, place)
            self._native.apply(
                read, lent, call.stream, transposed, bool(far_field_only), bool(check)
            )
        return results


def _need(module: str, user: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise unsupported(f"{user} needs {module}, which cannot be imported: {error}") from error
