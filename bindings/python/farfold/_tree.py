"""Cells, who acts on whom, and the octree. Cells are rows (level, x, y, z) of integers."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from farfold import _core
from farfold._arguments import (
    HOST,
    INT32,
    INT64,
    index_base,
    name_of_place,
    place_of_device,
    point,
    real,
)
from farfold._call import Form, Given, given_cells, given_indices, real_type, run
from farfold._errors import invalid
from farfold._libraries import Array
from farfold._options import Options

STANDARD, LISTED = Options(_core.InteractionOptions), Options(_core.InteractionOptions, "period")
OCTREE = Options(_core.OctreeOptions)

_NODE = np.dtype(
    [
        ("cell", INT64, 4),
        ("first_point", INT32),
        ("point_count", INT32),
        ("first_child", INT32),
        ("child_count", INT32),
    ]
)


def cells_from_centres(
    centres: Array, widths: Array, origin: Sequence[float] | Array, root_width: float
) -> Array:
    """The cells with these centres, (n, 3), and full widths, (n,), which are in host memory.

    `origin` is the root's lowest corner.
    """
    middles = Given("centres", centres)
    form = Form(real_type(middles), HOST)  # rounded centres need the slack of their own precision
    count = middles.fit(("n", 3), form).shape[0]
    sizes = Given("widths", widths).fit((count,), form)
    cells = Given.new("cells", middles.library, (count, 4), Form(INT64))
    root = point("origin", origin), real("root_width", root_width)
    return run(_core.cells_from_centres, HOST, None, (middles, sizes, cells), *root)


class Interactions:
    """Cells, and who acts on whom. Immutable.

    `cells` are of any levels and in any order, which expansions follow. They are the sources, and
    without `target_cells` the targets too. Inputs may be on the host or a device, and are copied.
    The lists are kept on `device`: by default, where the target cells are.
    """

    __slots__ = ("__weakref__", "_native")
    _native: _core.Interactions

    def __init__(self) -> None:
        raise invalid("Interactions are made by from_cells, from_slots or from_pairs")

    @classmethod
    @STANDARD
    def from_cells(
        cls,
        cells: Array,
        target_cells: Array | None = None,
        *,
        device: object = None,
        stream: object = None,
        **options: Any,
    ) -> Self:
        """The standard lists: the children of the parent's neighbours that are not adjacent.

        `period` holds the lengths after which space repeats, in root widths, with 0 along an open
        axis. Each is at most 1, and a whole number of the coarsest cells.
        """
        make = _core.Interactions.from_cells
        return cls._make(make, cells, target_cells, device, stream, (), STANDARD.read(options))

    @classmethod
    @LISTED
    def from_slots(
        cls,
        cells: Array,
        table: Array,
        *,
        target_cells: Array | None = None,
        base: int = 0,
        device: object = None,
        stream: object = None,
        **options: Any,
    ) -> Self:
        """From 216 source indices a target, in any order. Null is one less than `base`."""
        make, slots = _core.Interactions.from_slots, [given_indices("table", table, "targets", 216)]
        others = index_base(base), LISTED.read(options)
        return cls._make(make, cells, target_cells, device, stream, slots, *others)

    @classmethod
    @LISTED
    def from_pairs(
        cls,
        cells: Array,
        targets: Array,
        sources: Array,
        *,
        target_cells: Array | None = None,
        base: int = 0,
        device: object = None,
        stream: object = None,
        **options: Any,
    ) -> Self:
        """From pairs of indices in any order (COO), which start at `base`."""
        make, rows = _core.Interactions.from_pairs, given_indices("targets", targets, "pairs")
        pairs = rows, given_indices("sources", sources, *rows.shape)
        others = index_base(base), LISTED.read(options)
        return cls._make(make, cells, target_cells, device, stream, pairs, *others)

    @classmethod
    def _make(
        cls,
        make: Any,
        cells: Array,
        target_cells: Array | None,
        device: object,
        stream: object,
        lists: Sequence[Given],
        *others: object,
    ) -> Self:
        sources = given_cells("cells", cells)
        targets = None if target_cells is None else given_cells("target_cells", target_cells)
        place = (targets or sources).place if device is None else place_of_device(device)
        interactions = cls.__new__(cls)
        interactions._native = run(make, place, stream, (sources, targets, *lists), *others)
        return interactions

    @property
    def device(self) -> str:
        return name_of_place(self._native.device)

    @property
    def source_count(self) -> int:
        return self._native.source_count

    @property
    def target_count(self) -> int:
        return self._native.target_count

    @property
    def pair_count(self) -> int:
        return self._native.pair_count


class Octree:
    """An adaptive octree of the cells that hold points, built on `device` or where the points are.

    A cell with more than `leaf_size` points is split. Nodes are sorted by level, then along the
    Morton curve. The arrays have one entry a node, but for `point_order`. They are copies, of the
    points' library and in the points' place.
    """

    __slots__ = ("__weakref__", "_arrays", "_home", "_library", "_native", "_place")

    @OCTREE
    def __init__(
        self, points: Array, *, device: object = None, stream: object = None, **options: Any
    ) -> None:
        given = Given("points", points)
        given.fit(("n", 3), Form(real_type(given)))
        self._arrays: dict[str, Array] = {}
        self._library, self._home = given.library, given.place
        self._place = given.place if device is None else place_of_device(device)
        self._native = run(_core.Octree, self._place, stream, (given,), OCTREE.read(options))

    @property
    def device(self) -> str:
        return name_of_place(self._place)

    @property
    def origin(self) -> tuple[float, float, float]:
        """The root's lowest corner."""
        x, y, z = self._native.origin
        return x, y, z

    @property
    def root_width(self) -> float:
        return self._native.root_width

    @property
    def cells(self) -> Array:
        return self._field("cell")

    @property
    def first_point(self) -> Array:
        """Where a node's points begin in `point_order`."""
        return self._field("first_point")

    @property
    def point_count(self) -> Array:
        return self._field("point_count")

    @property
    def first_child(self) -> Array:
        """Siblings are consecutive."""
        return self._field("first_child")

    @property
    def child_count(self) -> Array:
        """0 for a leaf."""
        return self._field("child_count")

    @property
    def point_order(self) -> Array:
        """The caller's indices of the points, so ordered that each node's are consecutive."""
        return self._once("point_order", lambda: np.frombuffer(self._native.point_order(), INT32))

    def _field(self, name: str) -> Array:
        return self._once(name, lambda: np.frombuffer(self._native.nodes(), _NODE)[name].copy())

    def _once(self, name: str, read: Callable[[], Array]) -> Array:
        if name not in self._arrays:
            self._arrays[name] = self._library.from_numpy(read(), self._home)
        return self._arrays[name]
