"""The stages around M2L."""

from collections.abc import Sequence
from typing import Any

from farfold import _core
from farfold._arguments import (
    FLOAT32,
    INT64,
    index_base,
    instance,
    place_of_device,
    point,
    precision,
)
from farfold._call import Call, Given, given_cells, given_points, real_type
from farfold._errors import invalid
from farfold._fields import Inputs, prepare_outputs
from farfold._libraries import Array, Shape
from farfold._operators import Operators
from farfold._plan import Plan


class Stages(Plan):
    """P2M, M2M, L2L and L2P, for a solver with a tree of its own.

    `operators` gives the order, the components and the root's width, and `origin` is the root's
    lowest corner. `device` defaults to where the cells are. Expansions are shaped as in `M2L`.
    Sources and targets that differ take one object each.
    """

    __slots__ = ("_ends", "_locals", "_multipoles", "_native", "_operators")

    def __init__(
        self,
        operators: Operators,
        origin: Sequence[float] | Array,
        cells: Array,
        *,
        dtype: Any = "float64",
        device: object = None,
    ) -> None:
        self._operators = instance("operators", operators, Operators)
        given = given_cells("cells", cells)
        real_dtype = precision(dtype, operators.kernel.is_complex)
        place = given.place if device is None else place_of_device(device)
        count = given.shape[0]
        self._multipoles, self._locals = operators.kernel._ends(count, count, operators.nodes)
        self._ends: tuple[Shape, Shape] | None = None
        super().__init__()
        self._settle(operators.kernel._value_type(real_dtype), place)
        with Call(self._place, 0) as call:  # the constructor reads on the default stream
            self._native = _core.Stages(
                real_dtype is FLOAT32,
                self._place,
                operators._native,
                point("origin", origin),
                call.read(given, INT64),
            )
        self._native.terms = self._terms()

    def set_points(
        self, points: Array, cells: Array, *, base: int = 0, stream: object = None
    ) -> None:
        """Copies points, and for each the index of a cell that holds it."""
        given = given_points("points", points)
        owners = Given("cells", cells).shaped(given.shape[0])
        with self._lock, Call(self._place, stream, given) as call:
            self._native.set_points(
                call.read(given, real_type(given)),
                call.read(owners, owners.index_type()),
                index_base(base),
                call.stream,
            )
            self._ends = self._operators.kernel._ends(given.shape[0], given.shape[0])
            self._native.terms.shapes = (*self._ends, self._multipoles, self._locals)

    def p2m(
        self,
        charges: Array | None = None,
        *,
        dipoles: Array | None = None,
        out: Array | None = None,
        stream: object = None,
    ) -> Array:
        """Returns each cell's multipole of its own points. `out` is overwritten."""
        result = self._native.try_p2m(charges, dipoles, out, stream)
        if result is not None:
            return result

        inputs = Inputs(charges, dipoles)
        given = inputs.first
        dtype, place = self._dtype, self._place
        with self._lock, Call(place, stream, given, self._spares) as call:
            leading, read = inputs.read(call, self._point_shapes()[0], dtype, place)
            if out is None:
                out, written = call.new(given.library, leading + self._multipoles, dtype, place)
            else:
                written = call.write("out", out, leading + self._multipoles, dtype, place)
            self._native.p2m(read, written, call.stream)
        return out

    def m2m(self, multipoles: Array, *, stream: object = None) -> Array:
        """Adds each multipole to its parent's, in place, and returns the array. JAX gets a copy."""
        return self._transfer("multipoles", multipoles, self._multipoles, stream, True)

    def l2l(self, locals_: Array, *, stream: object = None) -> Array:
        """Adds each local to its children's, in place, and returns the array. JAX gets a copy."""
        return self._transfer("locals_", locals_, self._locals, stream, False)

    def l2p(
        self,
        locals_: Array,
        *,
        gradient: bool = False,
        hessian: bool = False,
        out: Array | None = None,
        stream: object = None,
    ) -> Array:
        """Interpolates each cell's local at its points. Results and `out` are as in `Fmm.apply`."""
        results = self._native.try_l2p(locals_, out, stream, gradient, hessian)
        if results is not None:
            return results

        given = Given("locals_", locals_)
        dtype, place = self._dtype, self._place
        with self._lock, Call(place, stream, given, self._spares) as call:
            shape = given.leading_axes(self._locals) + self._point_shapes()[1]
            read = call.read_at(given, dtype, place)
            wanted = (True, bool(gradient), bool(hessian))
            results, lent = prepare_outputs(call, given.library, wanted, out, shape, dtype, place)
            self._native.l2p(read, lent, call.stream)
        return results

    def _point_shapes(self) -> tuple[Shape, Shape]:
        if self._ends is None:
            raise invalid("there are no points yet: call set_points")
        return self._ends

    def _transfer(
        self, name: str, array: Array, side: Shape, stream: object, upwards: bool
    ) -> Array:
        if self._native.try_transfer(array, stream, upwards) is not None:
            return array

        given = Given(name, array)
        shape = given.leading_axes(side) + side
        given.require_place(self._place)
        with self._lock, Call(self._place, stream, given) as call:
            if given.library.immutable:
                array = call.copy(given, self._dtype)
                written = call.lend(given.library, array, self._place)
            else:
                written = call.write(name, array, shape, self._dtype, self._place)
            self._native.transfer(written, upwards, call.stream)
        return array
