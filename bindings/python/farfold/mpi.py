"""M2L across MPI ranks. This module needs mpi4py, and `import farfold` does not import it."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from mpi4py import MPI

from farfold import _core
from farfold._arguments import FLOAT32, instance, precision
from farfold._call import given_cells, run
from farfold._errors import Error, ErrorCode
from farfold._libraries import Array
from farfold._m2l import M2LPlan
from farfold._operators import Operators
from farfold._options import Options
from farfold._plan import settle
from farfold._ranks import duplicate

__all__ = ["DistributedM2L", "Traffic"]

_OPTIONS = Options(_core.DistributedM2LOptions)


@dataclasses.dataclass(frozen=True)
class Traffic:
    """What one rank exchanges for each right-hand side of an `apply`."""

    neighbours: int
    ghost_cells: int
    boundary_cells: int
    bytes_sent: int
    bytes_received: int
    staged: bool


@contextlib.contextmanager
def _collective() -> Iterator[None]:
    """Lets Ctrl-C raise only where long work polls for it, so that all ranks hear of it.

    Anywhere else this rank would leave the others waiting, so there it waits for the call's end.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    due = False

    def defer(number: int, frame: FrameType | None) -> None:
        nonlocal due
        due = not _core.is_polling()
        if not due:
            handler(number, frame)

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if due:
            signal.raise_signal(signal.SIGINT)


class DistributedM2L(M2LPlan):
    """`M2L` on the standard lists of cells that are spread over the ranks of `communicator`.

    `cells` are this rank's own, of shape (n, 4), in any partition. Expansions belong to them.
    `period` is as in `Interactions.from_cells`, and `device` defaults to that of `cells`.

    The constructor, `apply`, `apply_transposed` and `set_cells` are collective. What one rank
    refuses is an `Error` on all of them.
    """

    __slots__ = ("_ranks",)
    _TRACEABLE = False  # XLA may drop a call, or give the ranks' calls different orders

    @_OPTIONS
    @_collective()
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
        self._ranks = duplicate(communicator)
        with self._together(_core.DistributedM2L) as work:
            self._operators = instance("operators", operators, Operators)
            real_dtype = precision(dtype, operators.kernel.is_complex)
            given, settings = given_cells("cells", cells), _OPTIONS.read(options)
            dtype = operators.kernel._value_type(real_dtype)
            super().__init__(*settle(dtype, device, settings, given.place))
            others = self._ranks, real_dtype is FLOAT32, operators._native, settings
            self._native = run(work, self._place, stream, (given,), *others)
        self._take_counts(given.shape[0], given.shape[0])

    @_collective()
    def set_cells(self, cells: Array, *, stream: object = None) -> None:
        """Swaps in other cells or another partition, keeping the operators on the device."""
        with self._lock, self._together(self._native.set_cells) as work:
            given = given_cells("cells", cells)
            self._run(work, stream, (given,))
            self._take_counts(given.shape[0], given.shape[0])

    @property
    def traffic(self) -> Traffic:
        with self._lock:
            return Traffic(*self._native.traffic())

    @_collective()
    def _product(self, *arguments: Any) -> Array:
        with self._lock, self._together(self._native.apply) as work:
            return self._apply(work, *arguments)

    def _pause(self, has_results: bool, traced: bool) -> Any:
        return contextlib.nullcontext  # no traced call needs a turn, and the ranks keep one order

    @contextlib.contextmanager
    def _together(self, collective: Any) -> Iterator[Any]:
        """Gives `collective`. A failure before its call is told to the ranks that have begun it."""
        begun = False

        def begin(*arguments: Any) -> Any:
            nonlocal begun
            begun = True
            return collective(*arguments)

        try:
            yield begin
        except Exception as error:
            if begun:
                raise
            code = ErrorCode.invalid_argument
            if isinstance(error, Error):
                code = error.code
            elif isinstance(error, MemoryError):
                code = ErrorCode.out_of_memory
            message = str(error).encode(errors="replace")[:1000].decode(errors="ignore")
            _core.refuse_together(self._ranks, code, message)
            raise
