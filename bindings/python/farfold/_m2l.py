"""The multipole-to-local step."""

import dataclasses
from typing import Any, Literal, TypeAlias

from farfold import _core
from farfold._arguments import FLOAT32, instance, precision
from farfold._call import Given, result
from farfold._libraries import Array
from farfold._operators import Operators
from farfold._options import Options
from farfold._plan import Plan, settle
from farfold._progress import reporting
from farfold._tree import Interactions

OPTIONS, APPLY = Options(_core.M2LOptions), Options(_core.M2LApplyOptions)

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


class M2LPlan(Plan):
    """What `M2L` and `farfold.mpi.DistributedM2L` have in common."""

    __slots__ = ("_operators",)
    _operators: Operators
    _TRACEABLE = True

    @APPLY
    def apply(
        self, multipoles: Array, *, out: Array | None = None, stream: object = None, **options: Any
    ) -> Array:
        """Returns `scale` times the far field of each target cell.

        Expansions have shape (cells, nodes), or (cells, components, nodes) for a vector kernel,
        after an optional axis of right-hand sides. The far field is ADDED to `out`, as in C++,
        unless `overwrite` is set.

        With `check`, the first product for a set of lists measures its error, which waits, and
        refines the plan until it meets the tolerance.
        """
        return self._product(False, multipoles, out, stream, options)

    @APPLY
    def apply_transposed(
        self, at_targets: Array, *, out: Array | None = None, stream: object = None, **options: Any
    ) -> Array:
        """As `apply`, with the conjugate transpose: from an expansion a target to one a source."""
        return self._product(True, at_targets, out, stream, options)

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
        self._ends = self._operators.kernel._ends(sources, targets, self._operators.nodes)

    def _product(self, *arguments: Any) -> Array:
        with self._lock:
            return self._apply(self._native.apply, *arguments)

    def _apply(
        self,
        work: Any,
        transposed: bool,
        inputs: Array,
        out: Array | None,
        stream: object,
        options: dict[str, Any],
    ) -> Array:
        ends, form, settings = self._shapes(), self._form, APPLY.read(options)
        settings["overwrite"] |= out is None
        given = Given("at_targets" if transposed else "multipoles", inputs, self._TRACEABLE)
        shape = given.leading_axes(ends[transposed]) + ends[not transposed]
        arrays = given.fit(given.shape, form), result("out", out, given.library, shape, form)
        return self._run(work, stream, arrays, transposed, settings)


class M2L(M2LPlan):
    """A plan for the multipole-to-local step: it uploads its operators once and applies them often.

    `device` defaults to that of `interactions`. With `host_arrays` it defaults to "cuda", and
    `apply` takes host arrays, passes them through the device, and waits. `reduced_precision` lets
    the weak modes run in a shorter format where the tolerance has room for it. `progress` shows a
    tqdm bar during each call, and defaults to that of `operators`.
    """

    __slots__ = ()

    @OPTIONS
    def __init__(
        self,
        operators: Operators,
        interactions: Interactions,
        *,
        dtype: Any = "float64",
        device: object = None,
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        self._operators = instance("operators", operators, Operators)
        lists = instance("interactions", interactions, Interactions)._native
        real_dtype, settings = precision(dtype, operators.kernel.is_complex), OPTIONS.read(options)
        dtype = operators.kernel._value_type(real_dtype)
        progress = operators._progress if progress is None else progress
        super().__init__(*settle(dtype, device, settings, lists.device), progress)
        queue = _core.Queue(self._place, 0)
        make = reporting(_core.M2L, self._bar)
        self._native = make(queue, real_dtype is FLOAT32, operators._native, lists, settings)
        self._take_counts(lists.source_count, lists.target_count)

    def set_interactions(self, interactions: Interactions, *, stream: object = None) -> None:
        """Swaps in other cells and lists, keeping the operators on the device."""
        lists = instance("interactions", interactions, Interactions)._native
        with self._lock:
            self._run(self._native.set_interactions, stream, (), lists)
            self._take_counts(lists.source_count, lists.target_count)
