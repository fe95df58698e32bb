"""M2L and the FMM across MPI ranks. This needs mpi4py, and `import farfold` does not import it."""

import contextlib
import dataclasses
from typing import Any, NoReturn

from mpi4py import MPI

from farfold import _core
from farfold._arguments import FLOAT32, instance, precision
from farfold._call import given_cells, run
from farfold._collectives import Collectives, deferring_ctrl_c
from farfold._errors import unsupported
from farfold._fmm import FMM, Fmm
from farfold._kernels import Kernel
from farfold._libraries import Array
from farfold._m2l import M2LPlan
from farfold._operators import Operators
from farfold._options import Options
from farfold._plan import settle
from farfold._ranks import duplicate

__all__ = ["DistributedFmm", "DistributedM2L", "Traffic"]

_OPTIONS = Options(_core.DistributedM2LOptions)


@dataclasses.dataclass(frozen=True)
class Traffic:
    """What one rank exchanges for each right-hand side of an `apply`.

    In a `DistributedFmm` the cells are points: its ghosts and proxies, and the targets it computes.
    """

    neighbours: int
    ghost_cells: int
    boundary_cells: int
    bytes_sent: int
    bytes_received: int
    staged: bool


class DistributedM2L(M2LPlan):
    """`M2L` on the standard lists of cells that are spread over the ranks of `communicator`.

    `cells` are this rank's own, of shape (n, 4), in any partition. Expansions belong to them.
    `period` is as in `Interactions.from_cells`, and `device` defaults to that of `cells`.

    The constructor, `apply`, `apply_transposed` and `set_cells` are collective. What one rank
    refuses is an `Error` on all of them.
    """

    __slots__ = ("_calls",)
    _TRACEABLE = False  # XLA may drop a call, or give the ranks' calls different orders

    @_OPTIONS
    @deferring_ctrl_c()
    def __init__(
        self,
        communicator: MPI.Intracomm,
        operators: Operators,
        cells: Array,
        *,
        dtype: Any = "float64",
        device: object = None,
        stream: object = None,
        **options: Any,
    ) -> None:
        self._calls = Collectives(duplicate(communicator))
        with self._calls.together():
            self._operators = instance("operators", operators, Operators)
            real_dtype = precision(dtype, operators.kernel.is_complex)
            given, settings = given_cells("cells", cells), _OPTIONS.read(options)
            dtype = operators.kernel._value_type(real_dtype)
            super().__init__(*settle(dtype, device, settings, given.place))
            others = self._calls.ranks, real_dtype is FLOAT32, operators._native, settings
            self._native = run(
                self._calls.mark(_core.DistributedM2L), self._place, stream, (given,), *others
            )
        self._take_counts(given.shape[0], given.shape[0])

    @deferring_ctrl_c()
    def set_cells(self, cells: Array, *, stream: object = None) -> None:
        """Swaps in other cells or another partition, keeping the operators on the device."""
        with self._lock, self._calls.together():
            given = given_cells("cells", cells)
            self._run(self._calls.mark(self._native.set_cells), stream, (given,))
            self._take_counts(given.shape[0], given.shape[0])

    @property
    def traffic(self) -> Traffic:
        with self._lock:
            return Traffic(*self._native.traffic())

    @deferring_ctrl_c()
    def _product(self, *arguments: Any) -> Array:
        with self._lock, self._calls.together():
            return self._apply(self._calls.mark(self._native.apply), *arguments)

    def _pause(self, has_results: bool, traced: bool) -> Any:
        return contextlib.nullcontext  # no traced call needs a turn, and the ranks keep one order


def _refuse(call: str) -> NoReturn:
    raise unsupported(f"DistributedFmm does not serve {call}")


class _MarkedPlan:
    """The extension's plan, whose collective calls tell that they have begun."""

    def __init__(self, plan: Any, calls: Collectives) -> None:
        self.plan, self.measured_error, self.levels = plan, plan.measured_error, plan.levels
        self._calls = calls

    def __getattr__(self, name: str) -> Any:
        return self._calls.mark(getattr(self.plan, name))


class DistributedFmm(Fmm):
    """`Fmm` on points that are spread over the ranks of `communicator`.

    Each rank gives any share of the points, even none, and gets the results at its own targets in
    its own order. The ranks need the same kernel, options and `dtype`.

    The constructor, the calls that set points or the period, and the products are collective. What
    one rank refuses is an `Error` on all of them. Exclusions, the virial, `far_field_only`,
    `near_pairs`, `linear`, `estimate_error` and short waves are refused.
    """

    __slots__ = ("_calls",)
    _TRACEABLE = False

    @FMM
    @deferring_ctrl_c()
    def __init__(
        self,
        communicator: MPI.Intracomm,
        kernel: Kernel,
        *,
        dtype: Any = None,
        device: object = None,
        progress: bool = False,
        **options: Any,
    ) -> None:
        self._calls = Collectives(duplicate(communicator))
        with self._calls.together():
            super().__init__(kernel, dtype=dtype, device=device, progress=progress, **options)
            self._calls.mark(_core.agree)(self._calls.ranks)

    def set_points(self, sources: Array, targets: Array | None = None, **keywords: Any) -> None:
        """As in `Fmm`. All ranks give targets, or none does."""
        self._collective(super().set_points, sources, targets, **keywords)

    def set_targets(self, targets: Array, **keywords: Any) -> None:
        """As in `Fmm`, but it shares out the sources anew."""
        self._collective(super().set_targets, targets, **keywords)

    def set_period(self, period: Array | None) -> None:
        self._collective(super().set_period, period)

    def linear(self, *, stream: object = None) -> NoReturn:
        _refuse("linear")

    def set_exclusions(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse("set_exclusions")

    def estimate_error(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse("estimate_error")

    def near_pair_count(self, **keywords: Any) -> NoReturn:
        _refuse("near_pairs")

    def near_pairs(self, **keywords: Any) -> NoReturn:
        _refuse("near_pairs")

    @property
    def traffic(self) -> Traffic:
        """Of the last product."""
        with self._lock:
            return Traffic(*_core.traffic_of(self._native.plan))

    def _make_native(self, queue: Any, single: bool) -> Any:
        made = _core.distributed_fmm(
            self._calls.ranks, queue, single, self._kernel._native, self._options
        )
        return _MarkedPlan(made, self._calls)

    def _product(self, *arguments: Any) -> Array:
        return self._collective(super()._product, *arguments)

    def _pause(self, has_results: bool, traced: bool) -> Any:
        return contextlib.nullcontext

    @deferring_ctrl_c()
    def _collective(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._calls.together():
            return call(*arguments, **keywords)
