"""Sums from moments of any order to fields of any order, made of calls of the operator.

A moment or a field of order k has the shape (right-hand sides, points, components) and k axes of 3.
The field of order p is the p-th derivative of the potential. A moment of order m takes m
derivatives at the source: a charge has order 0, and a dipole 1.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from farfold._arguments import FLOAT64, values_shape
from farfold._blueprint import Blueprint
from farfold._errors import unsupported
from farfold._evaluation import Operands
from farfold._libraries import Array
from farfold._operator import Call, Operator

Moments: TypeAlias = dict[int, Array]
Fields: TypeAlias = list[Array]

PACKED = (0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)
"""The entries of a Hessian that `evaluate` returns."""
_AXES = range(3)


def total(terms: Iterable[Array]) -> Array:
    first, *others = terms
    return sum(others, first)


def add(*parts: Fields) -> Fields:
    return [total(terms) for terms in zip(*parts, strict=True)]


class Sums:
    """A kernel between the points of some operands. It ignores their charges and dipoles."""

    def __init__(self, operator: Operator, call: Call, operands: Operands) -> None:
        self.operator, self.xp, self.operands = operator, operator.xp, operands
        self.call = call._replace(virial=False)

    def with_kernel(self, kernel: Blueprint) -> Self:
        return type(self)(self.operator, self.call._replace(kernel=kernel), self.operands)

    def adjoint(self) -> Self:
        role = self.call.role._replace(transposed=not self.call.role.transposed)
        return type(self)(self.operator, self.call._replace(role=role), self.operands)

    def __call__(self, moments: Moments, top: int) -> Fields:
        """The fields of the orders up to `top`."""
        low = {order: moment for order, moment in moments.items() if order < 2}
        parts = [self._of_high_moment(moments[m], m, top) for m in moments if m >= 2]
        if low:
            parts.append(self._bind(low, top) if top <= 2 else self._to_high_field(low, top))
        return add(*parts)

    def expand(self, result: Array, order: int) -> Array:
        """From an array as the operator gives it."""
        rows = (self.call.leading(self.operands) or (1,))[0]
        return self._unpacked(result, rows, order)

    def _unpacked(self, result: Array, rows: int, order: int) -> Array:
        result = result.reshape(rows, *self.call.ends(self.operands)[1], *[(), (3,), (6,)][order])
        if order < 2:
            return result
        entries = [result[..., PACKED.index((min(a, b), max(a, b)))] for a in _AXES for b in _AXES]
        return self.xp.stack(entries, -1).reshape(*result.shape[:-1], 3, 3)

    def _bind(self, moments: Moments, top: int) -> Fields:
        rows = next(iter(moments.values())).shape[0]
        shape = rows, *values_shape(*self.call.ends(self.operands)[0])
        operands = self.operands._replace(
            charges=moments[0].reshape(shape) if 0 in moments else None,
            dipoles=moments[1].reshape(*shape, 3) if 1 in moments else None,
        )
        results = self.operator.bind(self.call._replace(derivatives=top), operands)
        return [self._unpacked(result, rows, order) for order, result in enumerate(results)]

    def _folded(self, arrays: Sequence[Array]) -> Array:
        """As right-hand sides."""
        return self.xp.concatenate(list(arrays), 0)

    def _unfolded(self, array: Array, count: int = 3) -> Array:
        return array.reshape(count, array.shape[0] // count, *array.shape[1:])

    def _along(self, array: Array, axis: int) -> Array:
        """With one more axis of 3, along which it is 0 but at `axis`."""
        zero = self.xp.zeros_like(array)
        return self.xp.stack([array if a == axis else zero for a in _AXES], -1)

    def _of_high_moment(self, moment: Array, order: int, top: int) -> Fields:
        """A derivative at the source is minus one at the target."""
        fields = self({order - 1: self._folded([moment[..., a] for a in _AXES])}, top + 1)
        parts = [self._unfolded(field) for field in fields[1:]]
        return [-(part[0][..., 0] + part[1][..., 1] + part[2][..., 2]) for part in parts]

    def _to_high_field(self, moments: Moments, top: int) -> Fields:
        if list(moments) == [0] and top == 3:
            dipoles = self._folded([self._along(moments[0], a) for a in _AXES])
            highest = -self.xp.moveaxis(self._unfolded(self._bind({1: dipoles}, 2)[2]), 0, -1)
        else:
            self._refuse_slopes("a fourth derivative by the points, where a dipole counts as one")
            slopes = [self.with_kernel(self.call.kernel.slope("along", a)) for a in _AXES]
            highest = self.xp.stack([slope(moments, top - 1)[-1] for slope in slopes], -1)
            highest = -highest if self.call.role.transposed else highest
        return [*self(moments, top - 1), highest]

    def _refuse_slopes(self, what: str) -> None:
        if self.operands.softening is not None:
            raise unsupported(f"{what} cannot be had with softening")
        if self.call.kernel.family in ("laplace", "stokeslet") and self._is_periodic():
            raise unsupported(f"{what} cannot be had for {self.call.kernel.family} with a period")

    def _is_periodic(self) -> bool:
        return self.operands.cells is not None or bool(np.any(self.call.keyword("period", 0)))

    def by_parameter(self, index: int, moments: Moments, top: int) -> Fields:
        """The derivatives of the fields by one of the blueprint's values."""
        if not self._takes_differences():
            return self.with_kernel(self.call.kernel.slope("parameter", index))(moments, top)
        kappa = self.operator.cast(self.operands.parameters, FLOAT64)
        scale = kappa + (kappa == 0)
        slopes = self._differences(
            lambda step: self.operands._replace(parameters=kappa + step * scale), moments, top
        )
        return [slope / self.operator.cast(scale[0], None, slope) for slope in slopes]

    def strained(self, moments: Moments, fields: Fields) -> Fields:
        """The derivatives of `fields` by a strain x -> x (1 + e) of all points and cells.

        They have the two axes of e in front.
        """
        top, kernel = len(fields) - 1, self.call.kernel
        if self.operands.softening is not None:
            self._refuse_slopes("a derivative by the period, or of the virial,")
        if self._takes_differences():
            strains = (
                functools.partial(self._strained_operands, a, b) for a in _AXES for b in _AXES
            )
            return self._as_matrices(
                [self._differences(strain, moments, top) for strain in strains]
            )
        if kernel.family == "laplace":
            slopes = self._laplace_strained(moments, fields)
        else:
            slopes = [
                self.with_kernel(kernel.slope("strain", a, b))(moments, top)
                for a, b in itertools.product(_AXES, repeat=2)
            ]
        # Those derivatives are by the points before the strain.
        if 1 in moments:
            turned = [self._along(moments[1][..., a], b) for a in _AXES for b in _AXES]
            parts = [self._unfolded(field, 9) for field in self({1: self._folded(turned)}, top)]
            slopes = [add(slope, [-part[i] for part in parts]) for i, slope in enumerate(slopes)]
        for (a, b), slope in zip(itertools.product(_AXES, repeat=2), slopes, strict=True):
            for order in range(1, top + 1):
                turn = self._along(fields[order][..., b], a)
                slope[order] = slope[order] - (turn if order == 1 else turn + turn.mT)
        return self._as_matrices(slopes)

    def _as_matrices(self, entries: Sequence[Fields]) -> Fields:
        return [
            self.xp.stack(parts).reshape(3, 3, *parts[0].shape)
            for parts in zip(*entries, strict=True)
        ]

    def _laplace_strained(self, moments: Moments, fields: Fields) -> list[Fields]:
        """r_a d/dr_b of 1 / r is the identity over r, less the stokeslet. So it is in a lattice."""
        forces = {
            order: self._folded(
                [self.xp.moveaxis(self._along(moment[:, :, 0], b), -1, 2) for b in _AXES]
            )
            for order, moment in moments.items()
        }
        flows = self.with_kernel(Blueprint("built_in", "stokeslet"))(forces, len(fields) - 1)
        flows = [self._unfolded(flow) for flow in flows]
        return [
            [
                field - flow[b, :, :, a : a + 1] if a == b else -flow[b, :, :, a : a + 1]
                for field, flow in zip(fields, flows, strict=True)
            ]
            for a, b in itertools.product(_AXES, repeat=2)
        ]

    def _takes_differences(self) -> bool:
        """A derived kernel has no Ewald sum. Yukawa's images converge, though slowly."""
        family = self.call.kernel.family
        if family not in ("stokeslet", "yukawa") or not self._is_periodic():
            return False
        has_doubles = self.operator.widest_real() is FLOAT64
        if family == "stokeslet" and not has_doubles:
            raise unsupported("this derivative by the period needs jax_enable_x64")
        return has_doubles

    def _strained_operands(self, a: int, b: int, strain: float) -> Operands:
        def moved(x: Array) -> Array:
            x = in_space(self.xp, self.operator.cast(x, FLOAT64))
            return x + strain * self._along(x[..., a], b)

        sources, targets, _, _, cells, *_ = self.operands
        if cells is None:
            cells = self.operator.array("period", self.call.keyword("period"))
        return self.operands._replace(
            sources=moved(sources),
            targets=None if targets is None else moved(targets),
            cells=moved(self.xp.diag(cells) if cells.ndim == 1 else cells),
        )

    def _differences(
        self, operands_at: Callable[[float], Operands], moments: Moments, top: int
    ) -> Fields:
        """Central ones in double, for a relative change of the operands."""
        tolerance, cast = self.call.keyword("tolerance"), self.operator.cast
        weights = (2 / 3, -1 / 12) if tolerance >= 1e-4 else (3 / 4, -3 / 20, 1 / 60)
        step = min((tolerance / 3000) ** (0.5 / len(weights)), 0.02)
        finer = self.call.with_keywords(dtype="float64", tolerance=max(tolerance * step / 5, 1e-12))
        wide = {order: cast(moment, FLOAT64) for order, moment in moments.items()}

        def term(steps: int, weight: float) -> Fields:
            operands = operands_at(steps * step)
            call = finer if operands.cells is None else finer.with_keywords(period=None)
            return [
                weight / step * field for field in Sums(self.operator, call, operands)(wide, top)
            ]

        slopes = add(
            *(term(sign * i, sign * w) for i, w in enumerate(weights, 1) for sign in (1, -1))
        )
        return [cast(slope, self.call.dtype) for slope in slopes]


def in_space(xp: Any, points: Array) -> Array:
    """With three coordinates."""
    if points.shape[-1] == 3:
        return points
    return xp.concatenate([points, xp.zeros_like(points[:, :1])], 1)
