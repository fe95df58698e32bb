"""The one way into the extension: `Given.fit` checks each array, and `run` passes them on."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from farfold import _core
from farfold._arguments import (
    FLOAT32,
    FLOAT64,
    HOST,
    INT32,
    INT64,
    TRACED,
    DType,
    name_of_place,
    stream_handle,
)
from farfold._errors import Error, ErrorCode, invalid, unsupported
from farfold._libraries import Array, Library, Shape, library_of


class Form(NamedTuple):
    """What the extension needs of an array. Without a place, it may be anywhere."""

    dtype: DType
    place: int | None = None
    hint: str = ""
    """What else helps if it is on the host, but must not be."""


class Given:
    """An array argument, before any conversion. A result that `run` will make has no `array`."""

    __slots__ = ("array", "dtype", "form", "library", "name", "place", "shape", "written")

    def __init__(self, name: str, value: Array, traceable: bool = False) -> None:
        self.name, self.written = name, False
        self.library = library = library_of(value)
        self.array, self.dtype, self.place = library.admit(name, value)
        self.shape: Shape = tuple(self.array.shape)
        if self.place == TRACED and not traceable:
            raise unsupported(
                f"{name} is traced by JAX, but this call needs its values: make the call outside "
                "the traced function, or use evaluate"
            )

    @classmethod
    def new(cls, name: str, library: Library, shape: Shape, form: Form) -> Self:
        self = cls.__new__(cls)
        self.name, self.library, self.shape, self.form = name, library, shape, form
        self.array, self.dtype, self.written = None, form.dtype, True
        self.place = HOST if form.place is None else form.place
        return self

    def fit(self, axes: Sequence[int | str], form: Form, written: Array | None = None) -> Self:
        """Checks that the array has these axes, where a word is any length, and can take `form`.

        An input is copied later, if its type or layout differs. An output must fit as it is: it is
        `written`, the caller's own object.
        """
        name, shape, dtype, library = self.name, self.shape, self.dtype, self.library
        self.form = wanted, place, hint = form
        if axes != shape and (
            len(axes) != len(shape)
            or any(type(axis) is int and axis != n for axis, n in zip(axes, shape, strict=True))
        ):
            listed = str(axes).replace("'", "")
            raise invalid(f"{name} has shape {shape}, but must have shape {listed}")
        if place != self.place and place is not None and TRACED not in (place, self.place):
            raise Error(
                ErrorCode.wrong_memory,
                f"{name} is on {name_of_place(self.place)}, but must be on "
                f"{name_of_place(place)}: move it{hint if self.place == HOST else ''}",
            )
        if written is not None:
            if dtype != wanted:
                found = self.array.dtype
                raise invalid(f"{name} has dtype {found}, but must have the plan's, {wanted}")
            if not library.is_dense(self.array):
                raise invalid(f"{name} is not contiguous and aligned, in C order")
            if not library.open_for_writing(written):
                why = "immutable" if library.immutable else "not a writable array"
                raise invalid(f"{name}, of type {type(written).__name__}, is {why}")
            self.array, self.written = written, True
        elif dtype is not wanted:
            kinds, what = _KINDS[wanted.kind]
            # An empty list has no integer type to show.
            if dtype.kind not in kinds and (wanted.kind != "i" or math.prod(shape) != 0):
                raise invalid(f"{name} has dtype {self.array.dtype}, but must hold {what}")
        return self

    def leading_axes(self, axes: Shape) -> Shape:
        """The axis of right-hand sides, if there is one, before the `axes` of one."""
        shape = self.shape
        if shape == axes:
            return ()
        if shape[1:] == axes and shape[0] > 0:
            return shape[:1]
        raise invalid(
            f"{self.name} has shape {shape}, but must have shape {axes}, or "
            f"(k, {', '.join(map(str, axes))}) for k >= 1 right-hand sides"
        )


_KINDS = {"i": ("iu", "integers"), "f": ("fiub", "real numbers"), "c": ("fiubc", "numbers")}
"""For each kind of type, those that convert to it."""


def result(name: str, out: Array | None, library: Library, shape: Shape, form: Form) -> Given:
    """The caller's `out`, or else a new array of `library`."""
    if out is None:
        return Given.new(name, library, shape, form)
    return Given(name, out, True).fit(shape, form, out)


def real_type(*arrays: Given) -> DType:
    """The precision of some coordinates: single only if they all are."""
    for given in arrays:
        is_real = given.dtype.kind == "f"
        if given.dtype.itemsize > 4 if is_real else given.library.widest_real() is FLOAT64:
            return FLOAT64
    return FLOAT32


def given_points(
    name: str, points: Array, targets: Array | None = None, traceable: bool = False
) -> tuple[Given, Given | None]:
    """One or two sets of points, in their common precision."""
    sets = [Given(name, points, traceable)]
    if targets is not None:
        sets.append(Given("targets", targets, traceable))
    form = Form(real_type(*sets))
    for given in sets:
        if given.shape[1:] not in ((3,), (2,)):
            message = f"{given.name} has shape {given.shape}, but must have shape (n, 3) or (n, 2)"
            raise invalid(message)
        given.fit(given.shape, form)
    return sets[0], sets[1] if len(sets) > 1 else None


def given_radii(softening: Array | None, count: int, traceable: bool = False) -> Given | None:
    """One for each of `count` sources, or a number for all."""
    if softening is None:
        return None
    given = Given("softening", softening, traceable)
    if given.shape == ():
        given, count = Given("softening", given.array.reshape(1), traceable), 1
    return given.fit((count,), Form(real_type(given)))


def given_cells(name: str, value: Array) -> Given:
    return Given(name, value).fit(("n", 4), Form(INT64))


def given_indices(name: str, value: Array, *axes: int | str, traceable: bool = False) -> Given:
    """Unsigned indices are read as signed, as in C++."""
    given = Given(name, value, traceable)
    return given.fit(axes, Form(INT32 if given.dtype.itemsize <= 4 else INT64))


_ABSENT = _core.Memory(0, 0, 0, 0)


def run(
    work: Callable[..., Any],
    device: int,
    stream: object,
    arrays: Sequence[Given | None],
    *others: object,
    plan: object = None,
) -> Any:
    """Calls `work(queue, *arrays, *others)`. Returns the arrays written, or else what that returns.

    The work runs on `device`, by default on the current stream of the first array there. Copies and
    results are allocated by the caller's libraries, so they belong to their current streams. Where
    the work's stream is another, it waits for those before the work, and they wait for it
    afterwards. So any of them may produce the inputs and consume the results, and any array may be
    freed at once.

    `plan` is the one whose turn the caller has.
    """
    currents: dict[Library, int] = {}
    for given in arrays:
        if given is None:
            continue
        library: Any = given.library
        if library.immutable:
            return library.run(work, device, stream, arrays, others, plan)
        if given.place == device != HOST and library not in currents:
            currents[library] = library.current_stream(device)
    handle = next(iter(currents.values()), 0) if stream is None else stream_handle(stream)
    queue = _core.Queue(device, handle)
    beside = [_core.Queue(device, own) for own in currents.values() if own != handle]
    if beside and queue.is_capturing():
        beside = []

    memories, results = [], []
    for given in arrays:
        if given is None:
            memories.append(_ABSENT)
            continue
        library, shape, dtype, place = given.library, given.shape, given.form.dtype, given.place
        if given.array is None:
            given.array = _allocate(library.empty, shape, dtype, place)
        elif not given.written and (given.dtype != dtype or not library.is_dense(given.array)):
            for current in beside:
                current.wait_for(queue)  # the copy runs there, and the values may come from here
            given.array = _allocate(library.copy, given.array, dtype)
        if place != HOST and place != device:  # only set-up reads from there, and it may wait
            _core.Queue(place, library.current_stream(place)).synchronize()
            if device == HOST:
                _core.Queue(place, handle).synchronize()
        if given.written:
            results.append(given.array)
        address = library.address(given.array)
        memories.append(_core.Memory(address, math.prod(shape), dtype.itemsize, shape[-1]))

    for current in beside:
        queue.wait_for(current)
    try:
        value = work(queue, *memories, *others)
    finally:
        for current in beside:
            current.wait_for(queue)
    return one_or_all(results) if results else value


def _allocate(make: Callable[..., Array], *arguments: Any) -> Array:
    """The cache of `evaluate` may hold the memory that a library lacks."""
    try:
        return make(*arguments)
    except (MemoryError, RuntimeError):  # PyTorch raises the second
        _core.clear_cache()
    return make(*arguments)


def one_or_all(results: Sequence[Array]) -> Array:
    return results[0] if len(results) == 1 else tuple(results)
