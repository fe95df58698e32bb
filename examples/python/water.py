"""Rigid water at constant energy, with the FMM's forces and with those of exact Ewald sums.

The model is SPC/E: three charges a molecule, whose own pairs are excluded, and Lennard-Jones
between the oxygens. A grid of molecules is first melted under a thermostat. From that one state,
each run takes steps of velocity Verlet with RATTLE, and exact sums measure its energy.
Units are nm, ps, kJ/mol, atomic masses and elementary charges.
"""

import argparse
import dataclasses
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import farfold as ff
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

Array: TypeAlias = Any  # Atoms are [molecule, (O, H, H), axis].
Gradient: TypeAlias = Callable[[Array], Array]  # of the sum of q / r, at all atoms

COULOMB = 138.93545764
BOLTZMANN = 0.0083144626
CHARGES = np.array([-0.8476, 0.4238, 0.4238])
MASSES = np.array([[15.9994], [1.008], [1.008]])
MOLECULE = np.array([[0, 0, 0], [0.05773, 0.08165, 0], [0.05773, -0.08165, 0]])
SIGMA, EPSILON = 0.31656, 0.65017
CUTOFF = 0.9
SPACING = 0.3107  # of a grid with the liquid's density
TEMPERATURE = 300.0
TIME_STEP = 0.002
SAMPLE_STEPS = 10

PAIRS = np.array([[0, 1], [0, 2], [1, 2]])
BONDS = np.eye(3)[PAIRS[:, 0]] - np.eye(3)[PAIRS[:, 1]]  # takes a molecule's atoms to its bonds
RESPONSE = BONDS.T / MASSES  # takes impulses along the bonds to the atoms' velocities


@dataclasses.dataclass
class Box:
    length: float
    atoms: Array
    velocities: Array

    @property
    def charges(self) -> Array:
        return np.tile(CHARGES, len(self.atoms))

    @property
    def kinetic_energy(self) -> float:
        return float((MASSES * self.velocities**2).sum() / 2)

    @property
    def temperature(self) -> float:
        return 2 * self.kinetic_energy / (BOLTZMANN * (6 * len(self.atoms) - 3))


def fmm_gradient(box: Box, tolerance: float, device: str) -> Gradient:
    # Without a leaf size, a CPU might find so few atoms quicker by exact sums.
    fmm = ff.Fmm(
        ff.laplace(),
        tolerance=tolerance,
        period=[box.length] * 3,
        leaf_size=64,
        device=device,
        host_arrays=True,
    )
    fmm.set_exclusions(np.add.outer(3 * np.arange(len(box.atoms)), PAIRS).reshape(-1, 2))

    def gradient(atoms: Array) -> Array:
        fmm.set_points(atoms.reshape(-1, 3))
        return fmm.apply(box.charges, gradient=True)[1].reshape(atoms.shape)

    return gradient


def ewald(box: Box, atoms: Array) -> tuple[float, Array]:
    """The exact Coulomb energy and gradient: all pairs and images, less each molecule's own."""
    potential, gradient = ff.direct_sum(
        ff.laplace(), atoms.reshape(-1, 3), box.charges, gradient=True, period=[box.length] * 3
    )
    apart = atoms[:, :, None] - atoms[:, None]
    inverse = (1 - np.eye(3)) / (np.linalg.norm(apart, axis=3) + np.eye(3))
    potential -= (inverse @ CHARGES).ravel()
    own = np.einsum("mij,j,mijk->mik", inverse**3, CHARGES, apart)
    return COULOMB / 2 * potential @ box.charges, gradient.reshape(atoms.shape) + own


def lennard_jones(box: Box) -> tuple[float, Array]:
    """The energy, and the oxygens' forces. Both are shifted to end at the cutoff."""
    oxygen = box.atoms[:, 0] % box.length % box.length  # the first may round up to the length
    i, j = (
        KDTree(oxygen, boxsize=np.full(3, box.length)).query_pairs(CUTOFF, output_type="ndarray").T
    )
    apart = oxygen[i] - oxygen[j]
    apart -= box.length * np.rint(apart / box.length)
    r = np.append(np.linalg.norm(apart, axis=1), CUTOFF)
    sixth = (SIGMA / r) ** 6
    energy, push = 4 * EPSILON * sixth * (sixth - 1), 24 * EPSILON * sixth * (2 * sixth - 1) / r
    pulls = ((push - push[-1]) / r)[:-1] * apart.T
    forces = [np.bincount(i, f, len(oxygen)) - np.bincount(j, f, len(oxygen)) for f in pulls]
    return (energy - energy[-1] + push[-1] * (r - CUTOFF)).sum(), np.transpose(forces)


def along_bonds(bonds: Array, measured: Array, excess: Array) -> Array:
    """The change of the atoms, along `bonds`, that takes `excess` from (bond · `measured`)."""
    matrices = BONDS @ RESPONSE * (measured @ bonds.mT)
    return -RESPONSE @ (np.linalg.solve(matrices, excess[..., None]) * bonds)


def hold_velocities(box: Box) -> None:
    """Leaves what moves and turns each molecule as a whole."""
    bonds = BONDS @ box.atoms
    box.velocities += along_bonds(bonds, bonds, np.vecdot(bonds, BONDS @ box.velocities))


def advance(box: Box, gradient: Gradient, forces: Array | None, steps: int) -> Array:
    """Returns the last forces, for the next call."""

    def all_forces() -> Array:
        result = -COULOMB * CHARGES[:, None] * gradient(box.atoms)
        result[:, 0] += lennard_jones(box)[1]
        return result

    squares = ((BONDS @ MOLECULE) ** 2).sum(axis=1)
    forces = all_forces() if forces is None else forces
    for _ in range(steps):
        start, bonds = box.atoms, BONDS @ box.atoms
        box.atoms = start + TIME_STEP * (box.velocities + TIME_STEP / 2 * forces / MASSES)
        for _ in range(4):  # Newton's method reaches rounding
            now = BONDS @ box.atoms
            box.atoms += along_bonds(bonds, now, (np.vecdot(now, now) - squares) / 2)
        forces = all_forces()
        box.velocities = (box.atoms - start) / TIME_STEP + TIME_STEP / 2 * forces / MASSES
        hold_velocities(box)
    return forces


def melt(side: int, duration: float, device: str) -> Box:
    random = np.random.default_rng(0)
    sites = SPACING * np.indices((side,) * 3).reshape(3, -1).T
    atoms = sites[:, None] + MOLECULE @ Rotation.random(side**3, random).as_matrix()
    box = Box(side * SPACING, atoms, np.zeros_like(atoms))
    gradient, forces = fmm_gradient(box, 1e-3, device), None
    for _ in range(max(round(duration / TIME_STEP / SAMPLE_STEPS), 1)):
        forces = advance(box, gradient, forces, SAMPLE_STEPS)
        box.velocities -= (MASSES * box.velocities).mean(axis=(0, 1)) / MASSES.mean()
        box.velocities *= (TEMPERATURE / box.temperature) ** 0.5
    return box


@dataclasses.dataclass
class History:
    times: Array
    energies: Array  # of a molecule, less the first
    temperature: float
    seconds: float

    @property
    def drift(self) -> float:
        """The slope of a straight fit, for a molecule."""
        return float(np.polyfit(self.times, self.energies, 1)[0])


def run(start: Box, gradient: Gradient, duration: float) -> History:
    box, began = dataclasses.replace(start), time.perf_counter()
    times = np.arange(0, duration + TIME_STEP, SAMPLE_STEPS * TIME_STEP)
    energies, temperatures, forces = [], [], None
    for now in times:
        forces = advance(box, gradient, forces, SAMPLE_STEPS if now else 0)
        energies.append(ewald(box, box.atoms)[0] + lennard_jones(box)[0] + box.kinetic_energy)
        temperatures.append(box.temperature)
    changes = (np.array(energies) - energies[0]) / len(box.atoms)
    return History(times, changes, float(np.mean(temperatures)), time.perf_counter() - began)


def plot(histories: dict[str, History], molecules: int, output: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for label, history in histories.items():
        style: dict[str, Any] = {"color": "black", "zorder": 3} if label == "Ewald" else {}
        axes.plot(history.times, history.energies, linewidth=0.8, label=label, **style)
    axes.set(xlabel="time, ps", ylabel="change of energy, kJ/mol a molecule")
    axes.set_title(f"{molecules:,} molecules of rigid water, in steps of {1e3 * TIME_STEP:g} fs")
    axes.legend()
    figure.savefig(output, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--side", type=int, default=6, help="molecules along the box's edge")
    add("--melt", type=float, default=0.6, help="ps under the thermostat")
    add("--duration", type=float, default=0.4, help="ps of each run")
    add("--tolerance", type=float, nargs="+", default=[1e-4], help="of the FMM: a run for each")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="of the FMM")
    add("--output", type=Path, help="an image file for the energies")
    arguments = parser.parse_args()
    if not 6 <= arguments.side <= 40 or not 0.1 <= arguments.melt <= 1e4:
        parser.error("--side must be from 6 to 40, and --melt from 0.1 to 1e4")
    if not 0.1 <= arguments.duration <= 1e4:
        parser.error("--duration must be from 0.1 to 1e4")

    try:
        box = melt(arguments.side, arguments.melt, arguments.device)
        energy = (ewald(box, box.atoms)[0] + lennard_jones(box)[0]) / len(box.atoms)
        print(f"{len(box.atoms):,} molecules, each with a potential energy of {energy:.1f} kJ/mol")
        gradients: dict[str, Gradient] = {"Ewald": lambda atoms: ewald(box, atoms)[1]}
        for tolerance in arguments.tolerance:
            gradients[f"FMM at {tolerance:g}"] = fmm_gradient(box, tolerance, arguments.device)
        histories = {}
        for label, gradient in gradients.items():
            histories[label] = history = run(box, gradient, arguments.duration)
            print(
                f"{label:14} drift {history.drift:8.1e} kJ/mol/ps a molecule, "
                f"at {history.temperature:.0f} K, in {history.seconds:.1f} s"
            )
        if arguments.output:
            plot(histories, len(box.atoms), arguments.output)
    except (ff.Error, ImportError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    most = 0.01 * BOLTZMANN * TEMPERATURE
    if not any(abs(each.energies).max() < most for each in list(histories.values())[1:]):
        sys.exit("error: some run of the FMM must keep a molecule's energy within 1% of kT")


if __name__ == "__main__":
    main()
