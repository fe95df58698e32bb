"""Points and charges for the scripts beside this file."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

WATER_SPACING = 3.107  # Å between molecules
OXYGEN_CHARGE = -0.8476  # SPC/E
PLUMMER_CUT = 100.0  # scale radii


class System(NamedTuple):
    points: Array
    charges: Array
    period: tuple[float, float, float] = (0, 0, 0)


def unit(vectors: Array) -> Array:
    lengths: Array = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / lengths


def cube(count: int, random: np.random.Generator) -> System:
    """Charges of both signs in the unit cube."""
    return System(random.random((count, 3)), random.uniform(-1, 1, count))


def plummer(count: int, random: np.random.Generator) -> System:
    """Equal masses in a Plummer sphere."""
    enclosed = random.random(count) * (1 + PLUMMER_CUT**-2) ** -1.5
    radii = (enclosed ** (-2 / 3) - 1) ** -0.5
    points = radii[:, None] * unit(random.normal(size=(count, 3)))
    return System(points, np.full(count, 1 / count))


def water(side: int, random: np.random.Generator) -> System:
    """side³ molecules, each as O, H, H in Å, turned at random near the sites of a periodic grid."""
    sites = np.indices((side,) * 3).reshape(3, -1).T
    oxygen = WATER_SPACING * (sites + random.uniform(0.42, 0.58, sites.shape))
    bisector = unit(random.normal(size=sites.shape))
    across = unit(np.cross(bisector, random.normal(size=sites.shape)))
    middle = oxygen + 0.577 * bisector
    atoms = np.stack([oxygen, middle + 0.816 * across, middle - 0.816 * across], axis=1)
    charges = np.tile(OXYGEN_CHARGE * np.array([1, -0.5, -0.5]), len(sites))
    length = side * WATER_SPACING
    return System(atoms.reshape(-1, 3), charges, (length, length, length))
