"""The arrays and the stream of one call into the extension."""

import math
from typing import Any, Self

import numpy as np

from farfold import _core
from farfold._arguments import (
    FLOAT32,
    FLOAT64,
    HOST,
    INT32,
    INT64,
    DType,
    name_of_place,
    stream_handle,
)
from farfold._errors import Error, ErrorCode, invalid
from farfold._libraries import Array, Jax, Library, Shape, library_of
from farfold._spares import Spares


class Given:
    """An array argument, before any conversion."""

    __slots__ = ("array", "dtype", "library", "name", "place", "shape")

    def __init__(self, name: str, value: Array) -> None:
        self.name = name
        self.library = library = library_of(value)
        self.array, self.dtype, self.place = library.admit(name, value)
        self.shape: Shape = tuple(self.array.shape)

    def shaped(self, *axes: int | str) -> Self:
        """Requires these axes. One that is a word may have any length."""
        if len(axes) != len(self.shape) or any(
            isinstance(axis, int) and axis != length
            for axis, length in zip(axes, self.shape, strict=True)
        ):
            wanted = str(axes).replace("'", "")
            raise invalid(f"{self.name} has shape {self.shape}, but must have shape {wanted}")
        return self

    def leading_axes(self, side: Shape) -> Shape:
        """The axis of right-hand sides, if there is one, before the axes of one `side`."""
        shape = self.shape
        if shape == side:
            return ()
        if shape[1:] == side and shape[0] > 0:
            return shape[:1]
        raise invalid(
            f"{self.name} has shape {shape}, but must have shape {side}, or "
            f"(k, {', '.join(map(str, side))}) for k >= 1 right-hand sides"
        )

    def require_place(self, place: int, host_hint: str = "") -> None:
        if self.place == place:
            return
        hint = host_hint if self.place == HOST else ""
        raise Error(
            ErrorCode.wrong_memory,
            f"{self.name} is on {name_of_place(self.place)}, but must be on "
            f"{name_of_place(place)}: move it{hint}",
        )

    def on_host(self) -> Self:
        self.require_place(HOST)
        return self

    def index_type(self) -> DType:
        """Unsigned indices are read as signed, as in C++."""
        return INT32 if self.dtype.itemsize <= 4 else INT64


def real_type(first: Given, second: Given | None = None) -> DType:
    """The precision of some coordinates: single only if they all are."""
    kinds = [
        (FLOAT32 if given.dtype.itemsize <= 4 else FLOAT64)
        if given.dtype.kind == "f"
        else given.library.widest_real()
        for given in (first, second)
        if given is not None
    ]
    return FLOAT64 if FLOAT64 in kinds else FLOAT32


def given_points(name: str, value: Array) -> Given:
    given = Given(name, value)
    if given.shape[1:] not in ((3,), (2,)):
        raise invalid(f"{name} has shape {given.shape}, but must have shape (n, 3) or (n, 2)")
    return given


def given_cells(name: str, value: Array) -> Given:
    return Given(name, value).shaped("n", 4)


class Call:
    """Lends arrays to the extension, for work on one stream.

    Copies and results are allocated by the caller's library, so they belong to its current stream.
    Where the work's stream is another, it waits for the current one before the work, and the
    current one waits for it afterwards. So either stream may produce the inputs and consume the
    results, and any array may be freed at once. JAX has no such stream: its calls wait at the end.

    A plan's products first try the extension's `Loan`, which does the same for arrays that fit.
    """

    __slots__ = ("_kept", "_others", "_own", "_spares", "_wait", "place", "stream")

    HOST_HINT = ""

    def __init__(
        self,
        place: int,
        stream: Any,
        first: Given | Library | None = None,
        spares: Spares | None = None,
    ) -> None:
        """The work runs on `place`, by default on the current stream of `first`'s library."""
        self.place = place
        self._kept: list[Array] = []
        self._others: list[int] = []
        self._spares = spares
        self._wait = False
        self._own: Library | None = None  # whose current stream is known to be the work's
        if stream is not None:
            self.stream = stream_handle(stream)
            return
        if place != HOST and first is not None:
            if isinstance(first, Library):
                self._own = first
            elif first.place == place:
                self._own = first.library
        self.stream = 0 if self._own is None else self._own.current_stream(place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        for current in self._others:
            _core.order_streams(self.place, current, self.stream)
        if not self._wait:
            return
        try:
            if self._spares is not None and error is None:
                self._spares.restock(self.place, self.stream)
        finally:
            _core.synchronize(self.place, self.stream)

    def read(self, given: Given, dtype: DType) -> object:
        """Lends an input, which is copied only if its type or layout does not fit."""
        library, array = given.library, given.array
        if given.dtype != dtype or not library.is_dense(array):
            array = self.copy(given, dtype)
        return self.lend(library, array, given.place)

    def read_at(self, given: Given, dtype: DType, place: int) -> object:
        """As `read`, for an input that must be in `place`."""
        if given.place != place:
            given.require_place(place, self.HOST_HINT)
        return self.read(given, dtype)

    def copy(self, given: Given, dtype: DType) -> Array:
        """A copy that fits, which lives at least as long as this call."""
        _check_kind(given, dtype)
        library = given.library
        if given.place == self.place != HOST and not library.immutable:
            # The copy runs on the current stream, and the values may come from the work's.
            current = library.current_stream(self.place)
            if current != self.stream and not _core.is_capturing(self.place, self.stream):
                _core.order_streams(self.place, current, self.stream)
        self._kept.append(library.copy(given.array, dtype))
        return self._kept[-1]

    def read_optional(self, given: Given | None, dtype: DType) -> object | None:
        return None if given is None else self.read(given, dtype)

    def new(self, library: Library, shape: Shape, dtype: DType, place: int) -> tuple[Array, object]:
        """A new result, and what the extension writes to."""
        if type(library) is Jax and self._spares is not None:
            self._wait |= place != HOST
            array, address = self._spares.take(library, (shape, dtype, place), self.stream)
            return array, _core.borrow(address, math.prod(shape) * dtype.itemsize)
        array = library.empty(shape, dtype, place)
        return array, self.lend(library, array, place)

    def write(self, name: str, out: Array, shape: Shape, dtype: DType, place: int) -> object:
        """Lends an array of the caller's as an output. It must fit as it is."""
        given = Given(name, out)
        library = given.library
        if not library.is_writable(out):
            why = "immutable" if library.immutable else "not a writable array"
            raise invalid(f"{name}, of type {type(out).__name__}, is {why}")
        given.require_place(place, self.HOST_HINT)
        if given.shape != shape:
            given.shaped(*shape)
        if given.dtype != dtype:
            raise invalid(f"{name} has dtype {out.dtype}, but must have the plan's, {dtype}")
        if not library.is_dense(given.array):
            raise invalid(f"{name} is not contiguous and aligned, in C order")
        library.mark_written(out)
        return self.lend(library, given.array, place)

    def lend(self, library: Library, array: Array, place: int) -> object:
        """Lends an array that fits, once the work's stream waits for it."""
        if place == HOST:
            return library.export(array, HOST, 0)
        stream = self.stream
        if place != self.place:
            # Only set-up reads from another device. It may wait.
            capsule = library.export(array, place, 0)
            _core.synchronize(place, library.current_stream(place))
            if self.place == HOST:
                _core.synchronize(place, stream)
            return capsule
        if library.immutable:
            self._wait = True
        elif library is not self._own:
            current = library.current_stream(place)
            if current != stream and not _core.is_capturing(place, stream):
                _core.order_streams(place, stream, current)
                if current not in self._others:
                    self._others.append(current)
        return library.export(array, place, stream)


class PlanCall(Call):
    """A call on a plan that has the option `host_arrays`."""

    __slots__ = ()

    HOST_HINT = ", or make the plan with host_arrays=True"


def _check_kind(given: Given, dtype: DType) -> None:
    kind = given.dtype.kind
    if dtype.kind == "i":
        # An empty list has no integer type to show.
        if kind not in "iu" and np.prod(given.shape) != 0:
            raise invalid(f"{given.name} has dtype {given.array.dtype}, but must hold integers")
    elif kind not in "fiub" and kind != dtype.kind:
        what = "numbers" if dtype.kind == "c" else "real numbers"
        raise invalid(f"{given.name} has dtype {given.array.dtype}, but must hold {what}")
