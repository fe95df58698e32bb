"""The M2L operators of one kernel and order."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from farfold import _core
from farfold._arguments import FLOAT64, HOST, INT32, INT64, instance, integer, real, triple
from farfold._call import Form, Given, real_type, run
from farfold._errors import invalid
from farfold._kernels import Kernel
from farfold._libraries import NUMPY, Array
from farfold._options import Options
from farfold._progress import bar_type

OPTIONS, OF_MATRICES = Options(_core.OperatorOptions), Options(_core.OperatorOptions, "order")


def chebyshev_nodes(order: int) -> NDArray[np.float64]:
    """The roots on [-1, 1], ascending. Node (i, j, k) has index (i * order + j) * order + k."""
    return np.array(_core.chebyshev_nodes(integer("order", order)))


class Operators:
    """The operators for every level of a tree, each level's built when first used.

    `order` is the number of nodes an axis, from 2 to 18. `tolerance` is the relative L2 error of
    M2L against the dense operators of that order. Any number of threads and plans may share them.
    With `progress`, each `M2L` that is made of them shows a tqdm bar.
    """

    __slots__ = ("__weakref__", "_kernel", "_native", "_progress")

    @OPTIONS
    def __init__(
        self, kernel: Kernel, root_width: float, *, progress: bool = False, **options: Any
    ) -> None:
        self._progress = bar_type(progress) is not None
        self._kernel = kernel = instance("kernel", kernel, Kernel)._fixed()
        width = real("root_width", root_width)
        self._native = _core.Operators(kernel._native, width, OPTIONS.read(options))

    @classmethod
    @OF_MATRICES
    def from_matrices(
        cls, matrices: Array, offsets: Array | None, factors: Array, **options: Any
    ) -> Self:
        """Operators that the caller has computed. They fold if they have the mirror symmetries.

        `matrices` has shape (8 octants, 216 slots, source nodes, target nodes), which gives the
        order. `offsets`, of shape (8, 216, 3), holds each slot's source minus target in cell
        widths; None means farfold's own slots. `factors[level]` multiplies the matrices. All are
        in host memory, and are copied.
        """
        table = Given("matrices", matrices)
        table.fit((8, 216, "order^3", "order^3"), Form(real_type(table), HOST))
        order = round(table.shape[2] ** (1 / 3))
        if table.shape[2:] != (order**3, order**3):
            raise invalid(f"matrices has shape {table.shape}, which does not end in order^3 twice")
        scales = Given("factors", factors).fit(("levels",), Form(FLOAT64, HOST))
        arrays = table, None if offsets is None else _narrow_offsets(offsets), scales
        settings = OF_MATRICES.read(options) | {"order": order}
        operators = cls.__new__(cls)
        operators._progress = False
        operators._native = run(_core.Operators.from_matrices, HOST, None, arrays, settings)
        operators._kernel = Kernel._of("of_matrices", operators._native.kernel)
        return operators

    @property
    def kernel(self) -> Kernel:
        """After `from_matrices` it holds the parity that was found, and cannot be evaluated."""
        return self._kernel

    @property
    def root_width(self) -> float:
        """0 after `from_matrices`."""
        return self._native.root_width

    @property
    def order(self) -> int:
        return self._native.order

    @property
    def tolerance(self) -> float:
        return self._native.tolerance

    @property
    def nodes(self) -> int:
        """Values an expansion and component: order^3."""
        return self._native.nodes

    @property
    def multipole_size(self) -> int:
        """Reals in a multipole, over all components. As in C++, a complex value is two."""
        return self._reals(self._kernel.source_components)

    @property
    def local_size(self) -> int:
        """The same for a local."""
        return self._reals(self._kernel.target_components)

    def matrix(self, level: int, offset: Sequence[int] | Array) -> NDArray[Any]:
        """One dense operator: local = multipole @ matrix. `offset` is source minus target.

        Its axes are nodes. A vector kernel's indices are component * nodes + node.
        """
        steps = [integer("an entry of offset", step) for step in triple("offset", offset)]
        out = Given.new("matrix", NUMPY, (self.multipole_size, self.local_size), Form(FLOAT64))
        matrix = run(self._native.matrix, HOST, None, (out,), integer("level", level), steps)
        # The rows for real parts hold the complex entries, interleaved.
        return matrix[::2].copy().view(np.complex128) if self._kernel.is_complex else matrix

    def _reals(self, components: int) -> int:
        return components * self.nodes * (2 if self._kernel.is_complex else 1)


def _narrow_offsets(offsets: Array) -> Given:
    wide = np.asarray(Given("offsets", offsets).fit((8, 216, 3), Form(INT64, HOST)).array)
    narrow = np.ascontiguousarray(wide, np.int32)
    if not np.array_equal(narrow, wide):
        raise invalid(f"offsets holds {wide[narrow != wide][0]}, which is out of range")
    return Given("offsets", narrow).fit(narrow.shape, Form(INT32))
