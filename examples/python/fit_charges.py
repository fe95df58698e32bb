"""Fits the charges of three species to the forces in a batch of periodic cells.

The forces are the gradient of an energy, so training on them takes second derivatives. JAX takes
both through one call of `evaluate` for all cells. The reference forces are Ewald's sums for known
charges, with noise.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import farfold as ff
import jax
import numpy as np
from scipy.optimize import minimize

Array: TypeAlias = Any

CHARGES = np.array([1.2, 0.5, -0.85])
FIRST_GUESS = np.array([0.3, 0.3, -0.3])
NOISE = 0.05


class Crystals(NamedTuple):
    cells: Array
    ids: Array
    atoms: Array
    species: Array


def make_crystals(count: int, random: np.random.Generator) -> Crystals:
    """Oblique cells with 8 to 64 atoms, near the sites of a grid."""
    sides = random.integers(2, 5, (count, 3))
    cells = 2.5 * sides[..., None] * (np.eye(3) + random.uniform(-0.15, 0.15, (count, 3, 3)))
    atoms = []
    for side, cell in zip(sides, cells, strict=True):
        sites = np.indices(side).reshape(3, -1).T
        atoms.append((sites + random.uniform(-0.2, 0.2, sites.shape)) / side @ cell)
    ids = np.repeat(np.arange(count), sides.prod(axis=1))
    return Crystals(cells, ids, np.concatenate(atoms), random.integers(0, 3, len(ids)))


def reference_forces(crystals: Crystals, random: np.random.Generator) -> Array:
    forces = np.empty_like(crystals.atoms)
    for system, cell in enumerate(crystals.cells):
        own = crystals.ids == system
        charges = CHARGES[crystals.species[own]]
        _, gradient = ff.direct_sum(
            ff.laplace(), crystals.atoms[own], charges, period=cell, neutralise=True, gradient=True
        )
        forces[own] = -charges[:, None] * gradient
    return forces + NOISE * forces.std() * random.normal(size=forces.shape)


def forces_of(charges: Array, crystals: Crystals) -> Array:
    def energy(atoms: Array) -> Array:
        q = charges[crystals.species]
        u = ff.evaluate(
            ff.laplace(), atoms, q, batch=crystals.ids, period=crystals.cells, neutralise=True
        )
        return q @ u / 2

    return -jax.grad(energy)(crystals.atoms)


@jax.jit
@jax.value_and_grad
def loss(charges: Array, crystals: Crystals, forces: Array) -> Array:
    return ((forces_of(charges, crystals) - forces) ** 2).sum() / (forces**2).sum()


def plot(history: Array, fitted: Array, forces: Array, output: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(history, "o-", markersize=3)
    for charge in CHARGES:
        left.axhline(charge, color="grey", linewidth=0.6, zorder=0)
    left.set(xlabel="step", ylabel="charge", title="Three species, and their true charges")
    right.plot(forces.ravel(), np.ravel(fitted), ".", markersize=1)
    right.set(xlabel="reference force", ylabel="fitted force", title="All components")
    figure.savefig(output, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cells", type=int, default=64, help="in the batch")
    parser.add_argument("--output", type=Path, help="an image file")
    arguments = parser.parse_args()
    if not 4 <= arguments.cells <= 100_000:
        parser.error("--cells must be from 4 to 100000")

    jax.config.update("jax_enable_x64", True)
    random = np.random.default_rng(0)
    crystals = make_crystals(arguments.cells, random)
    forces, history = reference_forces(crystals, random), [FIRST_GUESS]
    fit: Any = minimize
    found = fit(
        loss, FIRST_GUESS, (crystals, forces), jac=True, callback=lambda x: history.append(x)
    )
    print(f"{len(forces):,} atoms in {arguments.cells} cells")
    print(f"charges {found.x.round(3)}, for {CHARGES}")
    if arguments.output:
        try:
            plot(
                np.array(history),
                forces_of(jax.numpy.array(found.x), crystals),
                forces,
                arguments.output,
            )
        except (ImportError, OSError, ValueError) as error:
            sys.exit(f"error: {error}")
    if abs(found.x - CHARGES).max() > 0.03:
        sys.exit("error: the fit must find the charges to 0.03")


if __name__ == "__main__":
    main()
