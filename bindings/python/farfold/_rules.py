"""The derivatives of the operator, made of further calls of it (docs/derivatives.md).

No rule takes a matrix product, which a GPU might round to fewer digits than a float has.
"""

from collections.abc import Sequence
from typing import Any

from farfold._arguments import INT32
from farfold._errors import invalid, unsupported
from farfold._evaluation import Operands
from farfold._libraries import Array
from farfold._moments import PACKED, Fields, Moments, Sums, add, in_space, total
from farfold._operator import Call, Operator


def _spread(vectors: Array, order: int) -> Array:
    """One vector a point, against the last axis of a field of that order."""
    return vectors[(None, slice(None), *[None] * order)]


class Rules:
    """For one call. Tangents, gradients and what is `needed` come as `Operands`. None is 0."""

    def __init__(self, operator: Operator, call: Call, operands: Operands) -> None:
        if call.keyword("far_field_only"):
            raise unsupported("far_field_only cannot be differentiated: its pairs follow the tree")
        self.operator, self.xp, self.call, self.operands = operator, operator.xp, call, operands
        role = call.role._replace(is_derivative=True, keeps_tree=True)
        self.sums = Sums(operator, call._replace(role=role), operands)
        self.rows = (call.leading(operands) or (1,))[0]
        own = "sources" if operands.targets is None else "targets"
        self.senders, self.receivers = (
            (own, "sources") if call.role.transposed else ("sources", own)
        )

    def moments(self, arrays: Operands) -> Moments:
        shape = self.rows, *self.call.ends(self.operands)[0]
        given = (arrays.charges, shape), (arrays.dipoles, (*shape, 3))
        return {
            order: self.operator.cast(array, self.call.dtype).reshape(shape)
            for order, (array, shape) in enumerate(given)
            if array is not None
        }

    def forward(self, tangents: Operands) -> tuple[list[Array], list[Array]]:
        """The results and their tangents."""
        operands, top, xp = self.operands, self.call.derivatives, self.xp
        moments, changes = self.moments(operands), self.moments(tangents)
        like = next(iter(moments.values()))
        moves = {
            name: in_space(xp, self.real(getattr(tangents, name), like))
            for name in {self.senders, self.receivers}
            if getattr(tangents, name) is not None
        }
        if tangents.cells is not None:
            rates = self.matrix_product(
                self.inverse_cells(like), self.as_cells(tangents.cells, like)
            )
            for name in {self.senders, self.receivers}:
                drift = (self.points(name, like)[:, :, None] * self.at_points(rates, name)).sum(1)
                moves[name] = moves[name] - drift if name in moves else -drift

        # This call refuses what the caller's would, such as a net charge.
        first = self.call._replace(role=self.call.role._replace(keeps_tree=True))
        fields = Sums(self.operator, first, operands)(moments, top + (self.receivers in moves))
        parts = []
        if self.receivers in moves:
            move = moves[self.receivers]
            parts.append(
                [(fields[order + 1] * _spread(move, order + 1)).sum(-1) for order in range(top + 1)]
            )
        if self.senders in moves:
            for order, moment in moments.items():
                change = moment[..., None] * _spread(moves[self.senders], order + 1)
                changes[order + 1] = changes[order + 1] + change if order + 1 in changes else change
        if changes:
            parts.append(self.sums(changes, top))
        if tangents.parameters is not None:
            steps = self.real(tangents.parameters, like)
            for i, slope in enumerate(self.by_parameters(moments, top)):
                parts.append([steps[i] * field for field in slope])
        if tangents.cells is not None:
            rate = xp.moveaxis(self.at_points(rates, self.receivers), 0, -1)
            parts.append(
                [
                    (
                        slope
                        * rate[(slice(None), slice(None), None, slice(None), *[None] * (order + 1))]
                    ).sum((0, 1))
                    for order, slope in enumerate(self.sums.strained(moments, fields[: top + 1]))
                ]
            )
        return self.results(fields[: top + 1]), self.results(add(*parts))

    def backward(
        self,
        cotangents: Sequence[Array | None],
        needed: Operands,
        known: Sequence[Array | None] = (),
    ) -> Operands:
        """PyTorch's gradients, by the conjugate transpose. `known` are results, or None."""
        operands, xp = self.operands, self.xp
        weights = {
            order: self.weight(each, order)
            for order, each in enumerate(cotangents)
            if each is not None
        }
        found: dict[str, Array] = {}
        if not weights:
            return Operands._make(map(found.get, Operands._fields))
        top, like = max(weights), next(iter(weights.values()))
        moves_senders, moves_receivers = (
            needed.cells or getattr(needed, name) for name in (self.senders, self.receivers)
        )
        moments = (
            self.moments(operands) if moves_senders or moves_receivers or needed.parameters else {}
        )

        orders = [
            order for order, is_needed in enumerate((needed.charges, needed.dipoles)) if is_needed
        ]
        orders += [order + 1 for order in moments if moves_senders]
        back = self.sums.adjoint()(weights, max(orders)) if orders else []
        for order, name in enumerate(("charges", "dipoles")):
            if getattr(needed, name):
                found[name] = back[order]
        pulls: dict[str, Array] = {}
        if moves_senders:
            pulls[self.senders] = total(
                self.pull(moment, back[order + 1]) for order, moment in moments.items()
            )
        if moves_receivers:
            fields: Any = [
                None if each is None else self.sums.expand(each, order)
                for order, each in enumerate(known)
            ]
            if len(fields) < top + 2 or needed.cells:
                fields = self.sums(moments, top + 1)
            pull = total(self.pull(weight, fields[order + 1]) for order, weight in weights.items())
            pulls[self.receivers] = (
                pulls[self.receivers] + pull if self.receivers in pulls else pull
            )
        for name, pull in pulls.items():
            if getattr(needed, name):
                found[name] = pull if getattr(operands, name).shape[1] == 3 else pull[:, :2]
        if needed.parameters:
            found["parameters"] = xp.stack(
                [
                    total(
                        self.product(weight, slope[order]).sum()
                        for order, weight in weights.items()
                    )
                    for slope in self.by_parameters(moments, top)
                ]
            )
        if needed.cells:
            slopes = self.sums.strained(moments, fields[: top + 1])
            stress = total(
                self.by_system(self.work(weight, slopes[order]), self.receivers)
                for order, weight in weights.items()
            )
            for name, pull in pulls.items():
                stress = stress - self.by_system(
                    self.points(name, like)[:, :, None] * pull[:, None], name
                )
            cells = self.matrix_product(self.inverse_cells(like).mT, stress)
            found["cells"] = xp.diagonal(cells[0]) if operands.cells.ndim == 1 else cells
        for name, value in found.items():
            given = getattr(operands, name)
            found[name] = self.operator.cast(value, None, given).reshape(given.shape)
        return Operands._make(map(found.get, Operands._fields))

    def virial(self, potential: Array) -> Array:
        """From the potential, in a form that can be differentiated."""
        operands = self.operands
        if self.call.kernel.shape() != (1, 1, False):
            raise unsupported("the virial needs a real scalar kernel")
        if operands.dipoles is not None or operands.targets is not None:
            raise unsupported(
                "the virial is for charges that are their own targets, with no dipoles"
            )
        if operands.batch is not None and (operands.cells is None or operands.cells.ndim != 3):
            raise invalid("the virials of a batch need a period for each system, which may be 0")
        moments = self.moments(operands)
        terms = moments[0] * self.sums.strained(moments, [self.sums.expand(potential, 0)])[0]
        virials = self.by_system(self.xp.moveaxis(terms[..., 0], (2, 3), (1, 0)), "sources")
        return -0.5 * self.xp.moveaxis(virials, 0, 1).reshape(
            self.call._replace(virial=True).shapes(self.operands)[-1]
        )

    def by_parameters(self, moments: Moments, top: int) -> list[Fields]:
        return [self.sums.by_parameter(index, moments, top) for index in self.call.kernel.holes]

    def results(self, fields: Fields) -> list[Array]:
        """As the operator gives them."""
        fields = fields[:2] + [
            self.xp.stack([h[..., a, b] for a, b in PACKED], -1) for h in fields[2:]
        ]
        return [
            field.reshape(shape)
            for field, shape in zip(fields, self.call.shapes(self.operands), strict=False)
        ]

    def weight(self, cotangent: Array, order: int) -> Array:
        """As a moment of the adjoint. Each mixed entry of a Hessian stands twice."""
        weight = self.sums.expand(cotangent, order)
        if order < 2:
            return weight
        entries = [weight[..., a, b] / (1 if a == b else 2) for a in range(3) for b in range(3)]
        return self.xp.stack(entries, -1).reshape(weight.shape)

    def real(self, array: Array, like: Array) -> Array:
        return self.operator.cast(array, self.call.precision, like)

    def product(self, weight: Array, field: Array) -> Array:
        return (weight.conj() * field).real if self.call.dtype.kind == "c" else weight * field

    def pull(self, weight: Array, field: Array) -> Array:
        """[point, axis], from a field of one more order."""
        terms = self.product(weight[..., None], field)
        axes = [axis for axis in range(terms.ndim - 1) if axis != 1 and terms.shape[axis] != 1]
        return (terms.sum(tuple(axes)) if axes else terms).reshape(terms.shape[1], 3)

    def work(self, weight: Array, slopes: Array) -> Array:
        """[point, a, b], from the strained field."""
        terms = self.product(weight, slopes)
        return self.xp.moveaxis(terms.sum((2, *range(4, terms.ndim))), -1, 0)

    def points(self, name: str, like: Array) -> Array:
        return in_space(self.xp, self.real(getattr(self.operands, name), like))

    def ids(self, name: str, like: Array) -> Array | None:
        """None if one cell serves all points."""
        if self.operands.cells is None or self.operands.cells.ndim != 3:
            return None
        ids = self.operands.batch if name == "sources" else self.operands.target_batch
        return self.operator.cast(ids, INT32, like)

    def at_points(self, of_systems: Array, name: str) -> Array:
        ids = self.ids(name, of_systems)
        return of_systems if ids is None else of_systems[ids]

    def by_system(self, of_points: Array, name: str) -> Array:
        if (ids := self.ids(name, of_points)) is None:
            return of_points.sum(0)[None]
        return self.operator.segment_sum(of_points, ids, self.operands.cells.shape[0])

    def as_cells(self, cells: Array, like: Array) -> Array:
        """[system, vector, axis]"""
        cells = self.real(cells, like)
        return self.xp.diag(cells)[None] if cells.ndim == 1 else cells.reshape(-1, 3, 3)

    def inverse_cells(self, like: Array) -> Array:
        """Takes a change of the cells to the least strain that makes it. An open axis stays so."""
        cells = self.as_cells(self.operands.cells, like)
        return self.xp.linalg.pinv(
            cells * (cells != 0).any(-1)[..., None],
            rtol=1e-6 if self.call.dtype.char in "fF" else 1e-14,
        )

    def matrix_product(self, a: Array, b: Array) -> Array:
        return (a[..., None] * b[:, None]).sum(2)
