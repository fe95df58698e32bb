"""What `M2L`, `Stages` and `Fmm` have in common."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from farfold import _core
from farfold._arguments import HOST, DType, name_of_place, place_of_device
from farfold._call import Form, Given, run
from farfold._errors import invalid, unsupported
from farfold._libraries import Shape
from farfold._progress import bar_type, reporting


def settle(dtype: DType, device: object, options: dict[str, Any], inputs: int) -> tuple[int, Form]:
    """Where a plan runs if its inputs are in the place `inputs`, and the form of its values."""
    host_arrays = options["host_arrays"]
    default = max(inputs, 0) if host_arrays else inputs
    place = default if device is None else place_of_device(device)
    hint = ", or make the plan with host_arrays=True"
    return place, Form(dtype, HOST if host_arrays else place, hint)


class Plan:
    # Without a `__dict__`, assigning to an option or a misspelt name is an error.
    __slots__ = ("__weakref__", "_bar", "_ends", "_form", "_lock", "_native", "_place")
    _native: Any

    def __init__(self, place: int, form: Form, progress: bool = False) -> None:
        self._bar = bar_type(progress)
        self._place, self._form, self._lock = place, form, _core.Lock()
        # The shapes at the sources and at the targets: a new tuple for each set of points or lists.
        self._ends: tuple[Shape, Shape] | None = None

    @property
    def dtype(self) -> DType:
        """Of charges, expansions and results: complex for a complex kernel."""
        return self._form.dtype

    @property
    def device(self) -> str:
        return name_of_place(self._place)

    def _shapes(self) -> tuple[Shape, Shape]:
        if self._ends is None:
            raise invalid("there are no points yet: call set_points")
        return self._ends

    def _bar_for(self, progress: bool | None) -> Any:
        return self._bar if progress is None else bar_type(progress)

    def _run(
        self,
        work: Any,
        stream: object,
        arrays: Sequence[Given | None],
        *others: object,
        progress: bool | None = None,
    ) -> Any:
        work = reporting(work, self._bar_for(progress))
        return run(work, self._place, stream, arrays, *others, plan=self)

    def _pause(self, has_results: bool, traced: bool) -> Callable[[], Any]:
        """Gives up the caller's turn. Returns what makes a later turn for the same call."""
        ends, form = self._ends, self._form
        self._lock.release()

        @contextlib.contextmanager
        def turn() -> Iterator[None]:
            with self._lock:
                # JAX may run a compiled function late, twice or out of order.
                same = self._ends is ends if traced else (self._ends, self._form) == (ends, form)
                if has_results and not same:
                    raise invalid(
                        "the plan has other points, exclusions or lists than when JAX took this "
                        "call: trace it again, or use evaluate for points that move"
                    )
                yield

        return turn

    def __reduce__(self) -> NoReturn:
        # A shallow copy would share the extension's plan, but not the shapes that go with it.
        raise unsupported(
            f"farfold.{type(self).__name__} cannot be copied or pickled: make another"
        )
