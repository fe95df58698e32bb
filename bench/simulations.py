"""The steps of simulations on a GPU, and the exact sums that judge them."""

import importlib
import itertools
import math
from typing import Any

import farfold as ff
import numpy as np
from scipy.spatial import KDTree

from inputs import Array, System, water_pairs

cupy: Any = importlib.import_module("cupy")

MOST_STRAIN = 0.01  # of a side, in a step
NEIGHBOURS = 32  # within a softening radius


class Simulation:
    """Two sets of points take turns, so that no step can reuse the tree of the one before.

    They are mirror images in the plane x = y, which must also be a mirror of the cell.
    """

    def __init__(self, system: System, dtype: str, tolerance: float, **options: Any) -> None:
        self.points = cupy.asarray(system.points.astype(dtype))
        self.other = cupy.asarray(system.points[:, [1, 0, 2]].astype(dtype, order="C"))
        self.charges = cupy.asarray(system.charges.astype(dtype))
        self.period = system.period
        self.fmm = ff.Fmm(ff.laplace(), tolerance=tolerance, period=system.period, **options)
        self.prepare(system)
        for _ in range(4):
            self.move()
            self.step()

    def prepare(self, system: System) -> None:
        """What is done once."""

    def move(self) -> None:
        """The simulation's own work between two steps, which is not timed."""

    def set_points(self) -> None:
        self.points, self.other = self.other, self.points
        self.fmm.set_points(self.points)

    def apply(self, check: bool = True) -> Any:
        return self.fmm.apply(self.charges, gradient=True, check=check)

    def step(self, check: bool = True) -> Any:
        self.set_points()
        return self.apply(check)

    def exact(self, points: Array, charges: Array, picks: Any) -> list[Array]:
        """The potential and the gradient at some of the points."""
        arrays = map(cupy.asarray, (points, charges, points[picks]))
        sums = ff.direct_sum(ff.laplace(), *arrays, gradient=True, period=self.period)
        return list(map(cupy.asnumpy, sums))

    def errors(self, samples: int = 1000) -> list[float]:
        """Of a step's potential and gradient. The errors are sampled, and the norms are not."""
        arrays = *self.step()[:2], self.points, self.charges
        *fields, points, charges = (cupy.asnumpy(array).astype(float) for array in arrays)
        picks = np.random.default_rng(1).choice(len(points), samples, replace=False)
        return [
            math.sqrt(((field[picks] - exact) ** 2).mean() / (field**2).mean())
            for field, exact in zip(fields, self.exact(points, charges, picks), strict=True)
        ]


class Strained(Simulation):
    """Each side of the box takes a random walk, and the points follow."""

    def prepare(self, system: System) -> None:
        self.random = np.random.default_rng(2)

    def move(self) -> None:
        factors = 1 + self.random.uniform(-MOST_STRAIN, MOST_STRAIN, 3)
        factors = factors.astype(self.points.dtype)
        self.period = self.period * factors
        self.points *= cupy.asarray(factors)
        self.other *= cupy.asarray(factors)

    def set_points(self) -> None:
        self.fmm.set_period(self.period)
        super().set_points()


class Excluded(Simulation):
    """Water, without the pairs within each molecule."""

    def prepare(self, system: System) -> None:
        self.pairs = water_pairs(len(system.points))
        self.fmm.set_exclusions(self.pairs)

    def exact(self, points: Array, charges: Array, picks: Any) -> list[Array]:
        potential, gradient = super().exact(points, charges, picks)
        for turn in (1, 2):
            partners = picks - picks % 3 + (picks + turn) % 3
            apart = points[picks] - points[partners]
            r = np.linalg.norm(apart, axis=1)
            potential -= charges[partners] / r
            gradient += (charges[partners] / r**3)[:, None] * apart
        return [potential, gradient]


class WithVirial(Excluded):
    def apply(self, check: bool = True) -> Any:
        return self.fmm.apply(self.charges, gradient=True, virial=True, check=check)

    def errors(self, samples: int = 1000) -> list[float]:
        """The virial's comes last. It takes all points, so a far tighter plan judges it."""
        virial = cupy.asnumpy(self.step()[2])
        tight = ff.Fmm(ff.laplace(), tolerance=1e-8, period=self.period, dtype="float64")
        tight.set_exclusions(self.pairs)
        tight.set_points(self.points)
        exact = cupy.asnumpy(tight.virial(self.charges.astype("float64")))
        error = np.linalg.norm(virial - exact) / np.linalg.norm(exact)
        return [*super().errors(samples), float(error)]


def spline_excess(r: Array, h: Array) -> tuple[Array, Array]:
    """What softening adds to 1 / r for 0 < r <= h, and the derivative of that."""
    inner = np.polynomial.Polynomial([14 / 5, 0, -16 / 3, 0, 48 / 5, -32 / 5])
    outer = np.polynomial.Polynomial([16 / 5, 0, -32 / 3, 16, -48 / 5, 32 / 15])
    u = r / h
    value = np.where(u < 0.5, inner(u) - 1 / u, outer(u) - 16 / 15 / u)
    slope = np.where(u < 0.5, inner.deriv()(u) + u**-2, outer.deriv()(u) + 16 / 15 * u**-2)
    return value / h, slope / h**2


class Softened(Simulation):
    """In open space, with each point's radius reaching to one of its neighbours."""

    def prepare(self, system: System) -> None:
        tree = KDTree(system.points, balanced_tree=False)
        radii = np.empty(tree.n, self.points.dtype)
        in_order = system.points[tree.indices]  # which is far quicker
        radii[tree.indices] = np.ravel(tree.query(in_order, [NEIGHBOURS + 1], workers=-1)[0])
        self.radii = cupy.asarray(radii)

    def set_points(self) -> None:
        self.points, self.other = self.other, self.points
        self.fmm.set_points(self.points, softening=self.radii)

    def exact(self, points: Array, charges: Array, picks: Any) -> list[Array]:
        potential, gradient = super().exact(points, charges, picks)
        radii = cupy.asnumpy(self.radii).astype(float)

        def within_radius(centres: Any, others: Any) -> Any:
            tree = KDTree(points[others], balanced_tree=False)
            found = tree.query_ball_point(points[centres], radii[centres], workers=-1)
            owners = np.repeat(np.arange(len(found)), list(map(len, found)))
            return np.c_[owners, list(itertools.chain.from_iterable(found))]

        everyone = slice(None)
        pairs = np.r_[within_radius(picks, everyone), within_radius(everyone, picks)[:, ::-1]]
        rows, sources = np.unique(pairs[picks[pairs[:, 0]] != pairs[:, 1]], axis=0).T
        apart = points[picks[rows]] - points[sources]
        r = np.linalg.norm(apart, axis=1)
        value, slope = spline_excess(r, np.maximum(radii[picks[rows]], radii[sources]))
        np.add.at(potential, rows, charges[sources] * value)
        np.add.at(gradient, rows, (charges[sources] * slope / r)[:, None] * apart)
        return [potential, gradient]
