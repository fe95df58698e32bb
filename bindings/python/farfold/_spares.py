"""The arrays of JAX's that a plan has made ahead for its next results."""

import contextlib
import dataclasses
import math
from typing import TypeAlias

from farfold._arguments import HOST, DType
from farfold._libraries import Array, Jax, Shape

Kind: TypeAlias = tuple[Shape, DType, int]
"""A shape, a type and a place."""

Spare: TypeAlias = tuple[Array, int]
"""An array and its address."""

BATCH_ARRAYS = 64
BATCH_BYTES = 16 << 20
HOST_BATCH_BYTES = 256 << 10
"""A larger batch would get fresh pages from the system each time."""
KINDS = 8
HEADROOM = 8
"""A result larger than a batch is made ahead only if JAX has room for this many."""


@dataclasses.dataclass(slots=True)
class Batch:
    arrays: list[Array]
    address: int | None
    """Of the last array, if it has been looked up."""


class Spares:
    """On a GPU, JAX allocates only by running a program, whose dispatch takes some 50 us.

    So small arrays come in batches, and the next batch is made while the GPU works. GPU memory of
    farfold's own would be quicker to hand over, but JAX does not promise to have finished reading
    such memory when it gives it back.

    After a call here, wait for `stream`. From then on the spares serve any stream.
    """

    def __init__(self, *, large: bool = True) -> None:
        """`large` allows spares that are larger than a batch."""
        self._large = large
        self._batches: dict[Kind, Batch] = {}  # the oldest first
        self._taken: dict[Kind, tuple[Jax, Array]] = {}
        self._last_results: list[Array] = []

    def take(self, jax: Jax, kind: Kind, stream: int) -> Spare:
        """Nothing else has that array."""
        jax.require_type(kind[1])
        batch = self._batches.get(kind)
        # A loop over `jax.live_arrays()` may delete spares.
        if batch is None or not batch.arrays or batch.arrays[-1].is_deleted():
            batch = self._make(jax, kind, stream)
        array, address, batch.address = batch.arrays.pop(), batch.address, None
        if kind[2] != HOST:
            self._taken[kind] = jax, array
        return array, jax.address(array) if address is None else address

    def restock(self, place: int, stream: int) -> None:
        """Readies the next results while the GPU works on those just taken.

        Freeing an array takes JAX microseconds too, so a small result is held until the next time.
        """
        self._last_results.clear()
        while self._taken:
            kind, (jax, array) = self._taken.popitem()
            if kind[2] != place:
                continue  # left by a call that failed on another GPU
            batch = self._batches.get(kind)
            if batch is not None and batch.arrays:
                self._last_results.append(array)
                if not batch.arrays[-1].is_deleted():
                    batch.address = jax.address(batch.arrays[-1])
                continue
            size = _size(kind)
            if size <= BATCH_BYTES or (self._large and jax.free_bytes(kind[2]) >= HEADROOM * size):
                # The present call has its result. A later one reports a failure that lasts.
                with contextlib.suppress(RuntimeError, ValueError):
                    self._make(jax, kind, stream)

    def _make(self, jax: Jax, kind: Kind, stream: int) -> Batch:
        size = _size(kind)
        room = HOST_BATCH_BYTES if kind[2] == HOST else BATCH_BYTES
        count = min(max(room // max(size, 1), 1), BATCH_ARRAYS)
        arrays = jax.batch(*kind, count)
        # Makes `stream` wait for the program, and so for the memory's earlier users. The capsule is
        # not kept: JAX crashes if an array is deleted before its capsule.
        jax.export(arrays[-1], kind[2], stream)
        batch = Batch(arrays, jax.address(arrays[-1]))
        self._batches.pop(kind, None)
        self._batches[kind] = batch
        if len(self._batches) > KINDS:
            del self._batches[next(iter(self._batches))]
        return batch


def _size(kind: Kind) -> int:
    return math.prod(kind[0]) * kind[1].itemsize
