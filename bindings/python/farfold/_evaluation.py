"""One call of the extension's `evaluate`, which nothing differentiates."""

from typing import Any, NamedTuple

import numpy as np

from farfold import _core
from farfold._arguments import (
    FLOAT32,
    FLOAT64,
    HOST,
    TRACED,
    cell,
    precision,
    value_type,
    values_shape,
)
from farfold._blueprint import Blueprint
from farfold._call import Form, Given, given_indices, given_points, given_radii, run
from farfold._errors import invalid
from farfold._fields import Inputs, given_outputs
from farfold._fmm import APPLY, FMM
from farfold._kernels import Kernel, filled
from farfold._libraries import Array
from farfold._plan import settle
from farfold._progress import bar_type, reporting


class Operands(NamedTuple):
    """The arrays of a call. Each may be None."""

    sources: Array
    targets: Array
    charges: Array
    dipoles: Array
    cells: Array
    """A period, or one for each system."""
    parameters: Array
    """For the holes of a `Blueprint`."""
    softening: Array
    batch: Array
    target_batch: Array


class Role(NamedTuple):
    """What a call is for, as in the extension's `Request`."""

    transposed: bool = False
    is_derivative: bool = False
    keeps_tree: bool = False


PLAIN = Role()


def place_of(given: Given, arrays: list[Given | None]) -> int:
    """That of `given`, unless JAX will choose one for the whole call."""
    return TRACED if any(each and each.place == TRACED for each in arrays) else given.place


def _given_cells(cells: Array, is_batch: bool, points: int) -> Given | None:
    if cells is None:
        return None
    given = Given("period", cells, True)
    if is_batch and len(given.shape) == 3:
        if given.shape[0] == 0 and points != 0:
            raise invalid("period has no cell, but each id of the batch needs one")
        return given.fit(("b", 3, 3), Form(FLOAT64))
    if given.shape not in ((3,), (3, 3)):
        raise invalid(
            f"period has shape {given.shape}, but must have shape (3,) or (3, 3), or with a batch "
            "(b, 3, 3)"
        )
    return given.fit(given.shape, Form(FLOAT64))


def _given_ids(name: str, ids: Array, points: Given | None) -> Given | None:
    if ids is None:
        return None
    return given_indices(name, ids, "m" if points is None else points.shape[0], traceable=True)


class Evaluation:
    """Checks its arguments when it is made."""

    def __init__(
        self,
        kernel: Kernel | Blueprint,
        operands: Operands,
        asked: tuple[bool, ...],
        keywords: dict[str, Any],
        role: Role = PLAIN,
    ) -> None:
        """`keywords` are those of `evaluate` that are not operands and not `asked`."""
        options = keywords.copy()
        out, dtype, device = (options.pop(name, None) for name in ("out", "dtype", "device"))
        self.stream, self.bar = (
            options.pop("stream", None),
            bar_type(options.pop("progress", False)),
        )
        self.applying = APPLY.read(
            {key: options.pop(key) for key in APPLY.checks if key in options}
        )
        self.kernel, self.role, self.settings = kernel, role, FMM.read(options)
        if isinstance(kernel, Kernel):
            shape = kernel.source_components, kernel.target_components, kernel.is_complex
        else:
            shape = kernel.shape()

        first, second = given_points("sources", operands.sources, operands.targets, traceable=True)
        if operands.batch is None and operands.target_batch is not None:
            raise invalid("target_batch is given, but batch is not")
        inputs = Inputs(operands.charges, operands.dipoles)
        self.cells = _given_cells(operands.cells, operands.batch is not None, first.shape[0])
        self.parameters = None
        if operands.parameters is not None:
            self.parameters = Given("parameters", operands.parameters, True).fit(
                ("k",), Form(FLOAT64)
            )
        self.arrays = [
            self.cells,
            self.parameters,
            first,
            second,
            given_radii(operands.softening, first.shape[0], True),
            _given_ids("batch", operands.batch, first),
            _given_ids("target_batch", operands.target_batch, second),
            *inputs.arrays,
        ]
        real_dtype = first.form.dtype if dtype is None else precision(dtype, shape[2])
        self.single, self.home = real_dtype is FLOAT32, place_of(first, self.arrays)
        self.place, form = settle(
            value_type(real_dtype, shape[2]), device, self.settings, self.home
        )
        ends = (
            values_shape(first.shape[0], shape[0]),
            values_shape((second or first).shape[0], shape[1]),
        )
        leading = inputs.fit(ends[role.transposed], form)
        if leading and "right_hand_sides" not in options:
            self.settings["right_hand_sides"] = leading[0]
        systems = self.cells.shape[:-2] if self.cells else ()
        self.arrays += given_outputs(
            inputs.first.library, asked, out, leading, ends[not role.transposed], form, systems
        )

    def run(self) -> Array:
        return run(reporting(self.work, self.bar), self.place, self.stream, self.arrays)

    def work(self, queue: Any, cells: Any, parameters: Any, *arrays: Any) -> None:
        kernel, settings, periods = self.kernel, self.settings, _NO_PERIODS
        if isinstance(kernel, Blueprint):
            values = (
                ()
                if self.parameters is None
                else self.read(queue, self.parameters, parameters).tolist()
            )
            kernel = filled(kernel, tuple(values))
        if self.cells is not None:
            periods = self.read(queue, self.cells, cells)
            if periods.ndim != 3:
                settings, periods = settings | {"period": cell("period", periods)}, _NO_PERIODS
        memory = _core.Memory(_core.address(periods), periods.size, periods.itemsize, 3)
        _core.evaluate(
            queue, *arrays, memory, kernel._native, self.single, settings, self.applying, *self.role
        )

    def read(self, queue: Any, given: Given, memory: Any) -> Array:
        """A small array on the host."""
        place = queue.place if self.home == TRACED else given.place
        if place != HOST:
            queue.synchronize()
        return np.frombuffer(memory.to_host(place)).reshape(given.shape)


_NO_PERIODS: Array = np.empty(0)
