"""M2L across MPI ranks. This module needs mpi4py, and `import farfold` does not import it."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, get_args

from mpi4py import MPI

from farfold import _core
from farfold._arguments import FLOAT32, INT64, choice, instance, periods, precision
from farfold._call import Call, Given, PlanCall, given_cells
from farfold._errors import Error, ErrorCode
from farfold._libraries import Array
from farfold._m2l import M2LPlan, Method
from farfold._operators import Operators
from farfold._plan import plan_place
from farfold._ranks import duplicate

__all__ = ["DistributedM2L", "Traffic"]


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
    _native: _core.DistributedM2L

    @_collective()
    def __init__(
        self,
        communicator: MPI.Intracomm,
        operators: Operators,
        cells: Array,
        *,
        dtype: Any = "float64",
        method: Method = "automatic",
        device: object = None,
        reduced_precision: bool = True,
        host_arrays: bool = False,
        period: Sequence[float] | Array | None = None,
        cuda_aware: bool = True,
        stream: object = None,
    ) -> None:
        self._ranks = duplicate(communicator)
        super().__init__()
        with contextlib.ExitStack() as stack:
            with self._checking():
                self._operators = instance("operators", operators, Operators)
                real_dtype = precision(dtype, operators.kernel.is_complex)
                given = given_cells("cells", cells)
                place = plan_place(device, host_arrays, given.place)
                self._settle(operators.kernel._value_type(real_dtype), place, host_arrays)
                options = (
                    choice("method", method, get_args(Method)),
                    bool(reduced_precision),
                    bool(host_arrays),
                    periods(period),
                    bool(cuda_aware),
                )
                call = stack.enter_context(Call(self._place, stream, given))
                lent = call.read(given, INT64)
            self._native = _core.DistributedM2L(
                self._ranks,
                real_dtype is FLOAT32,
                self._place,
                operators._native,
                lent,
                *options,
                call.stream,
            )
        self._take_counts(given.shape[0], given.shape[0])

    @_collective()
    def set_cells(self, cells: Array, *, stream: object = None) -> None:
        """Swaps in other cells or another partition, keeping the operators on the device."""
        with self._lock, contextlib.ExitStack() as stack:
            with self._checking():
                given = given_cells("cells", cells)
                call = stack.enter_context(Call(self._place, stream, given))
                lent = call.read(given, INT64)
            self._native.set_cells(lent, call.stream)
            self._take_counts(given.shape[0], given.shape[0])

    @property
    def traffic(self) -> Traffic:
        with self._lock:
            return Traffic(*self._native.traffic())

    @_collective()
    def _product(
        self,
        name: str,
        inputs: Array,
        out: Array | None,
        scale: float,
        overwrite: bool,
        check: bool,
        stream: object,
        transposed: bool,
    ) -> Array:
        with self._lock, contextlib.ExitStack() as stack:
            with self._checking():
                given = Given(name, inputs)
                call = stack.enter_context(PlanCall(self._place, stream, given, self._spares))
                out, lent = self._lend(call, given, out, scale, overwrite, check, transposed)
            self._native.apply(*lent)
        return out

    @contextlib.contextmanager
    def _checking(self) -> Iterator[None]:
        """For all that may raise before a collective call, which the other ranks have begun."""
        try:
            yield
        except Exception as error:
            code = ErrorCode.invalid_argument
            if isinstance(error, Error):
                code = error.code
            elif isinstance(error, MemoryError):
                code = ErrorCode.out_of_memory
            message = str(error).encode(errors="replace")[:1000].decode(errors="ignore")
            _core.refuse_together(self._ranks, code, message)
            raise
