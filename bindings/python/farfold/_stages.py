"""The stages around M2L."""

from collections.abc import Sequence
from typing import Any

from farfold import _core
from farfold._arguments import FLOAT32, index_base, instance, place_of_device, point, precision
from farfold._call import Form, Given, given_cells, given_indices, given_points, result, run
from farfold._fields import Inputs, given_outputs
from farfold._libraries import Array, Shape
from farfold._operators import Operators
from farfold._plan import Plan


class Stages(Plan):
    """P2M, M2M, L2L and L2P, for a solver with a tree of its own.

    `operators` gives the order, the components and the root's width, and `origin` is the root's
    lowest corner. `device` defaults to where the cells are. Expansions are shaped as in `M2L`.
    Sources and targets that differ take one object each.
    """

    __slots__ = ("_locals", "_multipoles", "_operators")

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
        super().__init__(place, Form(operators.kernel._value_type(real_dtype), place))
        others = real_dtype is FLOAT32, operators._native, point("origin", origin)
        self._native = run(_core.Stages, place, 0, (given,), *others)  # it reads on stream 0

    def set_points(
        self, points: Array, cells: Array, *, base: int = 0, stream: object = None
    ) -> None:
        """Copies points, and for each the index of a cell that holds it."""
        given, _ = given_points("points", points)
        count = given.shape[0]

        def work(*arguments: Any) -> None:
            self._native.set_points(*arguments)
            self._ends = self._operators.kernel._ends(count, count)

        with self._lock:
            self._run(work, stream, (given, given_indices("cells", cells, count)), index_base(base))

    def p2m(
        self,
        charges: Array | None = None,
        *,
        dipoles: Array | None = None,
        out: Array | None = None,
        stream: object = None,
    ) -> Array:
        """Returns each cell's multipole of its own points. `out` is overwritten."""
        inputs = Inputs(charges, dipoles)
        with self._lock:
            shape = inputs.fit(self._shapes()[0], self._form) + self._multipoles
            multipoles = result("out", out, inputs.first.library, shape, self._form)
            return self._run(self._native.p2m, stream, (*inputs.arrays, multipoles))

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
        given = Given("locals_", locals_, True)
        with self._lock:
            leading, axes = given.leading_axes(self._locals), self._shapes()[1]
            given.fit(given.shape, self._form)
            asked = True, gradient, hessian
            outputs = given_outputs(given.library, asked, out, leading, axes, self._form)
            return self._run(self._native.l2p, stream, (given, *outputs))

    def _transfer(
        self, name: str, array: Array, axes: Shape, stream: object, upwards: bool
    ) -> Array:
        given = Given(name, array, True)
        given.fit(
            given.leading_axes(axes) + axes, self._form, None if given.library.immutable else array
        )
        given.written = True
        with self._lock:
            return self._run(self._native.transfer, stream, (given,), upwards)
