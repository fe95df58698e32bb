"""What `M2L`, `Stages` and `Fmm` have in common."""

import threading
from typing import NoReturn

from farfold._arguments import HOST, DType, name_of_place, place_of_device
from farfold._errors import unsupported
from farfold._spares import Spares


def plan_place(device: object, host_arrays: bool, inputs: int) -> int:
    """Where a plan runs, if its inputs are in the place `inputs`."""
    if device is not None:
        return place_of_device(device)
    return 0 if host_arrays and inputs == HOST else inputs


class Plan:
    _dtype: DType
    _place: int

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spares = Spares()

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
