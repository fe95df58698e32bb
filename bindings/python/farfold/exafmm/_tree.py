"""What the modules of all three kernels share."""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from farfold._arguments import integer, name_of_place
from farfold._errors import Error, ErrorCode, invalid
from farfold._fmm import Fmm
from farfold._fmm3d_call import Values, default_place, numbers
from farfold._kernels import Kernel

MOST_DIGITS = 12
SURE_DIGITS = 6
"""Short waves may not reach more."""


class Sources(NamedTuple):
    points: Values
    charges: Values


class Settings:
    """A kernel, and the tolerance 10^-p. farfold sizes its own leaves, and writes no file."""

    def __init__(self, kernel: Kernel, p: int, ncrit: int, filename: str) -> None:
        self.kernel, self.p, self.ncrit, self.filename = kernel, integer("p", p), ncrit, filename
        if self.p < 1:
            raise invalid(f"p is {p}, but must be at least 1")

    def verify(self, leafs: "Tree", sample: bool = True) -> list[float]:
        """The relative L2 errors of the last `evaluate`: of the potential, and of the gradient."""
        return leafs.errors(sample)


class Tree:
    """A plan for the points, with the present charges and the last results."""

    device: ClassVar[object] = None

    def __init__(self, sources: Sources, targets: Values, settings: Settings) -> None:
        shared = np.array_equal(sources.points, targets)
        digits = min(settings.p, MOST_DIGITS)
        while True:
            self._plan = Fmm(
                settings.kernel,
                device=name_of_place(default_place(self.device)),
                host_arrays=True,
                tolerance=10.0**-digits,
                # A boundary integral subtracts the nearest terms again, which float would round.
                reduced_precision=False,
            )
            try:
                self._plan.set_points(sources.points, None if shared else targets)
                break
            except Error as error:
                if error.code is not ErrorCode.unreachable_tolerance or digits <= SURE_DIGITS:
                    raise
                digits -= 1
        self._sources, self._targets = len(sources.points), len(targets)
        self._last: tuple[Values, Any] | None = None
        self.take_charges(sources.charges)

    @property
    def leafs(self) -> Self:
        """What `verify` takes."""
        return self

    def take_charges(self, given: ArrayLike) -> None:
        charges = numbers("charges", given, complex if self._plan.dtype.kind == "c" else float)
        if charges.shape not in ((self._sources,), (self._sources, 1)):
            raise invalid(
                f"charges has shape {charges.shape}, but must have shape ({self._sources},)"
            )
        self._charges = charges.flatten()

    def evaluate(self) -> Values:
        results = self._plan.apply(self._charges, gradient=True)
        self._last = self._charges, results
        return np.column_stack(results) / (4 * math.pi)

    def clear(self) -> None:
        self._last = None

    def errors(self, sample: bool) -> list[float]:
        if self._last is None:
            raise invalid("there are no values to verify: call evaluate")
        samples = 1000 if sample else max(self._targets, 1)
        errors = self._plan.estimate_error(*self._last, samples=samples)
        return [errors.potential, errors.gradient]


def _points(coords: ArrayLike) -> Values:
    points = np.array(numbers("coords", coords, float), order="C")
    if points.ndim != 2 or points.shape[1] != 3:
        raise invalid(f"coords has shape {points.shape}, but must have shape (n, 3)")
    return points


def init_sources(coords: ArrayLike, charges: ArrayLike) -> Sources:
    """Copies points of shape (n, 3), and a charge for each."""
    return Sources(_points(coords), np.array(charges))


def init_targets(coords: ArrayLike) -> Values:
    """Copies points of shape (n, 3)."""
    return _points(coords)


def setup(sources: Sources, targets: Values, fmm: Settings) -> Tree:
    """Builds the tree and the operators."""
    return Tree(sources, targets, fmm)


def update_charges(tree: Tree, charges: ArrayLike) -> None:
    """Copies the charges for the next `evaluate`."""
    tree.take_charges(charges)


def clear_values(tree: Tree) -> None:
    """Drops the last results. The next `evaluate` starts from zero in any case."""
    tree.clear()


def evaluate(tree: Tree, fmm: Settings, verbose: bool = False) -> Values:
    """Returns a new array of shape (targets, 4): the potential and its gradient, over 4 pi."""
    return tree.evaluate()
