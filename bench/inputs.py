"""Points and charges for the scripts beside this file."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

WATER_SPACING = 3.107  # Å between molecules
OXYGEN_CHARGE = -0.8476  # SPC/E
PLUMMER_CUT = 100.0  # scale radii
# Lattice vectors, as rows, of cells of volume 1. The second has a square in the xy plane, as the
# rhombic dodecahedron of GROMACS has.
CUBE = np.eye(3)
DODECAHEDRON = 2 ** (1 / 6) * np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]])


class System(NamedTuple):
    points: Array
    charges: Array
    period: Array = 0 * CUBE
    """Lattice vectors, as rows."""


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


def water(side: int, random: np.random.Generator, shape: Array = CUBE) -> System:
    """side³ molecules, each as O, H, H in Å, turned at random near the sites of a cell's grid."""
    sites = np.indices((side,) * 3).reshape(3, -1).T
    oxygen = WATER_SPACING * (sites + random.uniform(0.42, 0.58, sites.shape)) @ shape
    bisector = unit(random.normal(size=sites.shape))
    across = unit(np.cross(bisector, random.normal(size=sites.shape)))
    middle = oxygen + 0.577 * bisector
    atoms = np.stack([oxygen, middle + 0.816 * across, middle - 0.816 * across], axis=1)
    charges = np.tile(OXYGEN_CHARGE * np.array([1, -0.5, -0.5]), len(sites))
    return System(atoms.reshape(-1, 3), charges, side * WATER_SPACING * shape)


def water_pairs(atoms: int) -> NDArray[np.int64]:
    """The three pairs within each molecule."""
    oxygen = np.arange(0, atoms, 3, dtype=np.int64)
    return np.add.outer(oxygen, [[0, 1], [0, 2], [1, 2]]).reshape(-1, 2)
