"""The multipole-to-local step."""

import abc
import dataclasses
from typing import Any, Literal, TypeAlias, get_args

from farfold import _core
from farfold._arguments import FLOAT32, choice, instance, precision, real
from farfold._call import Call, Given, PlanCall
from farfold._libraries import Array
from farfold._operators import Operators
from farfold._plan import Plan, plan_place
from farfold._tree import Interactions

Method: TypeAlias = Literal["automatic", "reference", "gemv", "gemv_batched", "gemm", "folded"]


@dataclasses.dataclass(frozen=True)
class LevelReport:
    """What a plan does on one level that has pairs."""

    level: int
    cells: int
    pairs: int
    method: Method
    order: int
    rank: int
    full_precision_rank: int
    why_not_folded: str


class M2LPlan(Plan, abc.ABC):
    """What `M2L` and `farfold.mpi.DistributedM2L` have in common."""

    __slots__ = ("_native", "_operators", "_shapes")
    _native: _core.M2L | _core.DistributedM2L
    _operators: Operators

    def apply(
        self,
        multipoles: Array,
        *,
        out: Array | None = None,
        scale: float = 1.0,
        overwrite: bool = False,
        check: bool = True,
        stream: object = None,
    ) -> Array:
        """Returns `scale` times the far field of each target cell.

        Expansions have shape (cells, nodes), or (cells, components, nodes) for a vector kernel,
        after an optional axis of right-hand sides. The far field is ADDED to `out`, as in C++,
        unless `overwrite` is set.

        With `check`, the first product for a set of lists measures its error, which waits, and
        refines the plan until it meets the tolerance.
        """
        return self._product("multipoles", multipoles, out, scale, overwrite, check, stream, False)

    def apply_transposed(
        self,
        at_targets: Array,
        *,
        out: Array | None = None,
        scale: float = 1.0,
        overwrite: bool = False,
        check: bool = True,
        stream: object = None,
    ) -> Array:
        """As `apply`, with the conjugate transpose: from an expansion a target to one a source."""
        return self._product("at_targets", at_targets, out, scale, overwrite, check, stream, True)

    @property
    def levels(self) -> tuple[LevelReport, ...]:
        with self._lock:
            return tuple(LevelReport(*row) for row in self._native.levels())

    @property
    def scratch_bytes(self) -> int:
        """The working memory that `apply` uses, apart from operators and lists."""
        with self._lock:
            return self._native.scratch_bytes()

    def _take_counts(self, sources: int, targets: int) -> None:
        self._shapes = self._operators.kernel._ends(sources, targets, self._operators.nodes)

    @abc.abstractmethod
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
    ) -> Array: ...

    def _lend(
        self,
        call: Call,
        given: Given,
        out: Array | None,
        scale: float,
        overwrite: bool,
        check: bool,
        transposed: bool,
    ) -> tuple[Array, tuple[Any, ...]]:
        """The result, and the arguments of the extension's `apply`."""
        dtype, place = self._dtype, self._array_place
        shape = given.leading_axes(self._shapes[transposed]) + self._shapes[not transposed]
        read = call.read_at(given, dtype, place)
        if out is None:
            out, written = call.new(given.library, shape, dtype, place)
            overwrite = True
        else:
            written = call.write("out", out, shape, dtype, place)
        options = real("scale", scale), bool(overwrite), bool(check)
        return out, (read, written, call.stream, transposed, *options)


class M2L(M2LPlan):
    """A plan for the multipole-to-local step: it uploads its operators once and applies them often.

    `device` defaults to that of `interactions`. With `host_arrays` it defaults to "cuda", and
    `apply` takes host arrays, passes them through the device, and waits. `reduced_precision` lets
    the weak modes run in a shorter format where the tolerance has room for it.
    """

    __slots__ = ()
    _native: _core.M2L

    def __init__(
        self,
        operators: Operators,
        interactions: Interactions,
        *,
        dtype: Any = "float64",
        method: Method = "automatic",
        device: object = None,
        reduced_precision: bool = True,
        host_arrays: bool = False,
    ) -> None:
        self._operators = instance("operators", operators, Operators)
        lists = instance("interactions", interactions, Interactions)._native
        real_dtype = precision(dtype, operators.kernel.is_complex)
        place = plan_place(device, host_arrays, lists.device)
        super().__init__()
        self._settle(operators.kernel._value_type(real_dtype), place, host_arrays)
        self._native = _core.M2L(
            real_dtype is FLOAT32,
            self._place,
            operators._native,
            lists,
            choice("method", method, get_args(Method)),
            bool(reduced_precision),
            bool(host_arrays),
        )
        self._native.terms = self._terms()
        self._take_counts(interactions.source_count, interactions.target_count)

    def set_interactions(self, interactions: Interactions, *, stream: object = None) -> None:
        """Swaps in other cells and lists, keeping the operators on the device."""
        lists = instance("interactions", interactions, Interactions)._native
        with self._lock, Call(self._place, stream) as call:
            self._native.set_interactions(lists, call.stream)
            self._take_counts(interactions.source_count, interactions.target_count)

    def _take_counts(self, sources: int, targets: int) -> None:
        super()._take_counts(sources, targets)
        self._native.terms.shapes = self._shapes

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
        scale = real("scale", scale)
        result = self._native.try_apply(inputs, out, scale, overwrite, check, stream, transposed)
        if result is not None:
            return result

        given = Given(name, inputs)
        with self._lock, PlanCall(self._place, stream, given, self._spares) as call:
            out, lent = self._lend(call, given, out, scale, overwrite, check, transposed)
            self._native.apply(*lent)
        return out
