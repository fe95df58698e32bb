"""The arguments of one of `fmm3dpy`'s calls, as the extension takes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farfold import _core
from farfold._arguments import integer, place_of_device, real
from farfold._errors import invalid

Values = NDArray[Any]
Shape = tuple[int, ...]


def default_place(device: object) -> int:
    return _core.default_place() if device is None else place_of_device(device)


def numbers(name: str, given: ArrayLike, dtype: type) -> Values:
    """In Fortran's order. No imaginary part is dropped."""
    try:
        array = np.asarray(given)
        return array.astype(dtype, order="F", casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise invalid(f"{name} must hold {dtype.__name__} numbers: {error}") from error


def _points(name: str, given: ArrayLike) -> Values:
    points = numbers(name, given, float)
    if points.shape[:1] != (3,) or points.ndim > 2:
        raise invalid(f"{name} has shape {points.shape}, but must have shape (3, n)")
    return points.reshape(3, -1, order="F")


def _address(array: Values | None) -> int:
    return 0 if array is None else array.ctypes.data


def _memory(points: Values) -> Any:
    return _core.Memory(_address(points), points.size, points.itemsize, 3)


def scalar(value: Any) -> Any:
    """`fmm3dpy` takes an array of one number for that number, and a whole float for an integer."""
    if isinstance(value, (np.ndarray, np.generic)) and value.size == 1:
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def flag(name: str, value: object, highest: int) -> int:
    number = integer(name, scalar(value))
    if not 0 <= number <= highest:
        raise invalid(f"{name} is {number}, but must be from 0 to {highest}")
    return number


class Call:
    """Holds the points, and runs an equation at the sources or at the targets."""

    def __init__(self, sources: ArrayLike, targets: ArrayLike | None, nd: int) -> None:
        self.nd = integer("nd", scalar(nd))
        self.sources = _points("sources", sources)
        self.has_targets = targets is not None
        self.targets = np.empty((3, 0)) if targets is None else _points("targets", targets)
        self._sums: Any = None

    def fast(self, eps: float, device: object) -> "Call":
        points = _memory(self.sources), _memory(self.targets)
        self._sums = _core.Fmm3dSums.fast(
            self.nd, *points, real("eps", scalar(eps)), default_place(device)
        )
        return self

    def direct(self, thresh: float) -> "Call":
        points = _memory(self.sources), _memory(self.targets)
        self._sums = _core.Fmm3dSums.direct(self.nd, *points, real("thresh", thresh))
        return self

    def strengths(
        self, name: str, given: ArrayLike | None, axes: Shape, dtype: type
    ) -> Values | None:
        """An axis for one density, or for one source, may be left out. Charges may be a column."""
        if given is None:
            return None
        array, count = numbers(name, given, dtype), self.sources.shape[1]
        if self.nd == 1 and not axes and array.shape == (count, 1):
            return array
        firsts = ((self.nd,), ()) if self.nd == 1 else ((self.nd,),)
        lasts = ((count,), ()) if count == 1 else ((count,),)
        if array.shape not in [(*first, *axes, *last) for first in firsts for last in lasts]:
            raise invalid(
                f"{name} has shape {array.shape}, but nd is {self.nd} and there are {count} "
                f"sources, so it must have shape {(*firsts[-1], *axes, count)}"
            )
        return array

    def run(
        self,
        equation: str,
        at_targets: bool,
        strengths: list[Values | None],
        results: Mapping[str, Shape | None],
        *zk: complex,
    ) -> dict[str, Values]:
        """`results` has the axes between the densities and the points, or None for one left out."""
        if all(each is None for each in strengths) or (at_targets and not self.has_targets):
            return {}
        count = (self.targets if at_targets else self.sources).shape[1]
        arrays = {
            name: np.zeros((self.nd, *axes, count), complex if zk else float, order="F")
            for name, axes in results.items()
            if axes is not None
        }
        addresses = [_address(arrays.get(name)) for name in results]
        getattr(self._sums, equation)(at_targets, [*map(_address, strengths)], addresses, *zk)
        return arrays
