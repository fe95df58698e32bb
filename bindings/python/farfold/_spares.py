"""The arrays of JAX's that a plan has made ahead for its next results."""

import contextlib
import math
from typing import TypeAlias

from farfold import _core
from farfold._arguments import HOST, DType
from farfold._libraries import Array, Jax, Shape

Kind: TypeAlias = tuple[Shape, DType, int]
"""A shape, a type and a place."""

Spare: TypeAlias = tuple[Array, object]
"""An array, and its memory as the extension takes it."""

BATCH_ARRAYS = 32
BATCH_BYTES = 16 << 20
HOST_BATCH_BYTES = 256 << 10
"""A larger batch would get fresh pages from the system each time."""
KINDS = 8
HEADROOM = 8
"""A result larger than a batch is made ahead only if JAX has room for this many."""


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
        self._batches: dict[Kind, list[Spare]] = {}  # the oldest first
        self._used_up: dict[Kind, Jax] = {}

    def take(self, jax: Jax, kind: Kind, stream: int) -> Spare:
        """Nothing else has that array."""
        jax.require_type(kind[1])
        batch = self._batches.get(kind)
        # A loop over `jax.live_arrays()` may delete spares.
        if not batch or batch[-1][0].is_deleted():
            batch = self._make(jax, kind, stream)
        if len(batch) == 1 and kind[2] != HOST:
            self._used_up[kind] = jax
        return batch.pop()

    def restock(self, stream: int) -> None:
        while self._used_up:
            kind, jax = self._used_up.popitem()
            size = _size(kind)
            if size <= BATCH_BYTES or (self._large and jax.free_bytes(kind[2]) >= HEADROOM * size):
                # The present call has its result. A later one reports a failure that lasts.
                with contextlib.suppress(RuntimeError, ValueError):
                    self._make(jax, kind, stream)

    def _make(self, jax: Jax, kind: Kind, stream: int) -> list[Spare]:
        size = _size(kind)
        room = HOST_BATCH_BYTES if kind[2] == HOST else BATCH_BYTES
        count = min(max(room // max(size, 1), 1), BATCH_ARRAYS)
        arrays = jax.batch(*kind, count)
        # Makes `stream` wait for the program, and so for the memory's earlier users. The capsule is
        # not kept: JAX crashes if an array is deleted before its capsule.
        jax.export(arrays[-1], kind[2], stream)
        batch = [(array, _core.borrow(array.unsafe_buffer_pointer(), size)) for array in arrays]
        self._batches.pop(kind, None)
        self._batches[kind] = batch
        if len(self._batches) > KINDS:
            del self._batches[next(iter(self._batches))]
        return batch


def _size(kind: Kind) -> int:
    return math.prod(kind[0]) * kind[1].itemsize
