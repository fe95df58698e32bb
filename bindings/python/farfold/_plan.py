"""What `M2L`, `Stages` and `Fmm` have in common."""

from typing import NoReturn

from farfold import _core
from farfold._arguments import HOST, DType, name_of_place, place_of_device, stream_handle
from farfold._errors import unsupported
from farfold._libraries import library_of
from farfold._spares import Spares


def plan_place(device: object, host_arrays: bool, inputs: int) -> int:
    """Where a plan runs, if its inputs are in the place `inputs`."""
    if device is not None:
        return place_of_device(device)
    return 0 if host_arrays and inputs == HOST else inputs


class Plan:
    # Without a `__dict__`, assigning to an option or a misspelt name is an error.
    __slots__ = ("__weakref__", "_array_place", "_dtype", "_lock", "_place", "_spares")

    def __init__(self) -> None:
        self._lock = _core.Lock()
        self._spares = Spares()

    def _settle(self, dtype: DType, place: int, host_arrays: bool = False) -> None:
        """Sets the type of the plan's values, and where it runs."""
        self._dtype, self._place = dtype, place
        self._array_place = HOST if host_arrays else place

    def _terms(self, dtype: DType | None = None, place: int | None = None) -> _core.Terms:
        """For the extension's `try_` methods, which decline until the terms have `shapes`."""
        return _core.Terms(
            self._lock,
            self._dtype if dtype is None else dtype,
            self._array_place if place is None else place,
            self._spares,
            library_of,
            stream_handle,
        )

    @property
    def dtype(self) -> DType:
        """Of charges, expansions and results: complex for a complex kernel."""
        return self._dtype

    @property
    def device(self) -> str:
        return name_of_place(self._place)

    def __reduce__(self) -> NoReturn:
        # A shallow copy would share the extension's plan, but not the shapes that go with it.
        raise unsupported(
            f"farfold.{type(self).__name__} cannot be copied or pickled: make another"
        )
