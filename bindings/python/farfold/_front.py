"""From the arguments of `evaluate` to a `Call` of the operator, and back to its results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from farfold._arguments import (
    FLOAT32,
    FLOAT64,
    cell,
    name_of_place,
    place_of_device,
    precision,
    stream_handle,
)
from farfold._blueprint import Outline, read_outline
from farfold._call import one_or_all
from farfold._errors import invalid, unsupported
from farfold._evaluation import PLAIN, Operands
from farfold._fmm import APPLY, FMM
from farfold._kernels import check_matrix_shape, matrix_rows
from farfold._libraries import Array
from farfold._moments import PACKED, in_space
from farfold._operator import Call, Operator, frozen
from farfold._tracking import follower


def _plain_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Checked, as plain data, and without the period and the type."""
    if given["out"] is not None:
        raise unsupported(
            "out is given, but a call that is differentiated or traced makes its results"
        )
    own = "out", "stream", "device", "progress", "period", "dtype"
    options = {name: value for name, value in given.items() if name not in own}
    applying = APPLY.read({name: options.pop(name) for name in APPLY.checks if name in options})
    settings = FMM.read(options)
    keywords = applying | {name: settings[name] for name in ("tolerance", *options)}
    keywords["progress"] = bool(given["progress"])
    if given["stream"] is not None:
        keywords["stream"] = stream_handle(given["stream"])
    if given["device"] is not None:
        keywords["device"] = name_of_place(place_of_device(given["device"]))
    return keywords


def _precision(operator: Operator, operands: Operands) -> Any:
    """As `real_type`."""
    for points in operands.sources, operands.targets:
        dtype = FLOAT32 if points is None else operator.dtype(points)
        if dtype.itemsize > 4 if dtype.kind == "f" else operator.widest_real() is FLOAT64:
            return FLOAT64
    return FLOAT32


class _Anisotropy:
    """One that is differentiated. The kernel is then summed between the mapped points."""

    def __init__(self, operator: Operator, matrices: Sequence[Array], like: Array) -> None:
        self.operator, self.xp, self.wide = operator, operator.xp, operator.widest_real()
        self.matrix = rows = operator.cast(operator.array("matrix", np.eye(3)), self.wide, like)
        for given in matrices:
            matrix = operator.cast(operator.array("matrix", given), self.wide, like)
            check_matrix_shape(tuple(matrix.shape))
            if matrix.shape[0] == 2:
                matrix = self.xp.concatenate([in_space(self.xp, matrix), rows[2:]], 0)
            self.matrix = (matrix[:, :, None] * self.matrix).sum(1)

    def map(self, vectors: Array) -> Array:
        if vectors is None:
            return None
        if tuple(vectors.shape[-1:]) not in ((2,), (3,)):
            return vectors  # the operator names the fault
        return (in_space(self.xp, vectors)[..., None, :] * self.matrix).sum(-1)

    def pull_back(self, field: Array, order: int) -> Array:
        matrix = self.operator.cast(self.matrix, None, field)
        if order < 2:
            return (field[..., None] * matrix).sum(-2) if order else field
        rows = [
            [
                matrix[i, a] * matrix[j, b] + (i != j) * matrix[j, a] * matrix[i, b]
                for a, b in PACKED
            ]
            for i, j in PACKED
        ]
        return (field[..., None] * self.xp.stack([self.xp.stack(row) for row in rows])).sum(-2)


def evaluate_with(
    operator: Operator,
    outline: Outline,
    arguments: Sequence[Any],
    asked: Sequence[bool],
    given: dict[str, Any],
    results_of: Callable[[Call, Operands], Sequence[Array]],
) -> Array:
    """`results_of` binds the call, or what serves for it."""
    blueprint, parameters, matrices = read_outline(outline)
    keywords = _plain_keywords(given)
    operands = Operands(*arguments)
    if follower(operands.cells, False) is None and (
        operands.batch is None or operands.cells is None
    ):
        keywords["period"] = frozen(cell("period", operands.cells))
        operands = operands._replace(cells=None)
    names = ["period" if name == "cells" else name for name in Operands._fields]
    operands = Operands._make(
        None if value is None else operator.array(name, value)
        for name, value in zip(names, operands, strict=True)
    )
    if operands.charges is None and operands.dipoles is None:
        raise invalid("charges and dipoles are both None")
    if operands.sources is None or operands.sources.ndim != 2:
        raise invalid(
            f"sources has shape {np.shape(operands.sources)}, but must have shape (n, 3) or (n, 2)"
        )
    is_complex = blueprint.shape()[2]
    real = (
        _precision(operator, operands)
        if given["dtype"] is None
        else precision(given["dtype"], is_complex)
    )
    keywords["dtype"] = real.name

    anisotropy = None
    if follower(matrices, False) is not None or (matrices and blueprint.opaque is not None):
        if (
            operands.cells is not None
            or np.any(keywords["period"])
            or operands.softening is not None
            or asked[3]
        ):
            raise unsupported(
                "an anisotropy that requires grad or is traced takes no period, softening or virial"
            )
        anisotropy = _Anisotropy(operator, matrices, operands.sources)
        operands = operands._replace(
            **{
                name: anisotropy.map(getattr(operands, name))
                for name in ("sources", "targets", "dipoles")
            }
        )
    elif matrices:
        whole = np.eye(3)
        for matrix in matrices:
            whole = matrix_rows(matrix) @ whole
        blueprint = blueprint._replace(matrix=frozen(whole.tolist()))
    if parameters:
        values = [
            operator.cast(each, operator.widest_real(), parameters[0]).reshape(())
            for each in parameters
        ]
        operands = operands._replace(parameters=operator.xp.stack(values))
    if operands.softening is not None:
        radii = operator.refuse_derivative(
            operands.softening, "softening cannot be differentiated: detach it"
        )
        operands = operands._replace(softening=radii)

    call = Call(
        blueprint, (), 2 if asked[2] else int(bool(asked[1])), bool(asked[3]), PLAIN
    ).with_keywords(**keywords)
    # All calls that follow from this one then have its tree.
    call = call.with_keywords(
        right_hand_sides=keywords.get("right_hand_sides") or max((*call.leading(operands), 1))
    )
    for name in "charges", "dipoles":
        array = getattr(operands, name)
        if array is not None and operator.dtype(array).kind in "fiub" + call.dtype.kind:
            operands = operands._replace(**{name: operator.cast(array, call.dtype)})
    results = list(results_of(call, operands))
    if anisotropy is not None:
        results = [anisotropy.pull_back(field, order) for order, field in enumerate(results)]
    if asked[2] and not asked[1]:
        del results[1]
    return one_or_all(results)
