"""The sparsity of an inverse factor: each point is predicted from its nearest earlier ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree

NEIGHBOURS = 30
ROWS_AT_ONCE = 2048


def earlier_neighbours(points: Any) -> Iterator[tuple[Any, Any, Any]]:
    """For all but the first point, in blocks: a column of them, their neighbours, and which of
    those are earlier."""
    first = 1
    while first < len(points):
        end = min(2 * first, first + ROWS_AT_ONCE, len(points))
        own = np.arange(first, end)[:, None]
        # At least half of the candidates are earlier. The last one is for a row that finds none.
        _, found = KDTree(points[:end]).query(points[first:end], min(3 * NEIGHBOURS, end))
        near = np.asarray(found)
        near[:, -1] = np.where((near < own).any(axis=1), near[:, -1], 0)
        near = np.take_along_axis(near, np.argsort(near >= own, stable=True), 1)[:, :NEIGHBOURS]
        yield own, near, near < own
        first = end
