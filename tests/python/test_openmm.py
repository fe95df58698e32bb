"""A triclinic box of water, beside OpenMM's particle-mesh Ewald."""

import functools
from typing import Any

import farfold as ff
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import Backend, error, uniform

openmm = pytest.importorskip("openmm")

COULOMB = 138.93545764  # kJ nm / (mol e²)
PME_TOLERANCE = 1e-7
SIDE = 12
CELL = 0.3107 * SIDE * np.array([[1.05, 0, 0], [0.3, 0.95, 0], [-0.4, 0.25, 1]])  # nm
MOLECULE = np.array([[0, 0, 0], [0.05773, 0.08165, 0], [0.05773, -0.08165, 0]])


def water() -> tuple[Any, Any]:
    """Each atom is wrapped alone, so that the faces cut molecules."""
    sites = np.indices((SIDE,) * 3).reshape(3, -1).T + 0.08 * uniform(1, SIDE**3, 3)
    turned = MOLECULE @ Rotation.random(SIDE**3, np.random.default_rng(2)).as_matrix()
    fractions = sites[:, None] / SIDE + turned @ np.linalg.inv(CELL)
    return fractions.reshape(-1, 3) % 1 @ CELL, np.tile([-0.8476, 0.4238, 0.4238], SIDE**3)


def exclusions() -> tuple[Any, Any]:
    """Each molecule's pairs, and one with the next molecule, scaled as AMBER's 1-4 pairs are."""
    pairs = np.add.outer(3 * np.arange(SIDE**3), [[0, 1], [2, 0], [1, 2], [0, 4]])
    return pairs.reshape(-1, 2) % (3 * SIDE**3), np.tile([0, 0, 0, 1 / 1.2], SIDE**3)


@functools.cache
def particle_mesh_ewald() -> tuple[float, Any]:
    points, charges = water()
    system, pme = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*CELL.tolist())
    pme.setNonbondedMethod(pme.PME)
    # At 1.2 or 1.5, the reference platform of OpenMM 8.6 disagrees with its own CPU platform.
    pme.setCutoffDistance(1.0)
    pme.setEwaldErrorTolerance(PME_TOLERANCE)
    pme.setExceptionsUsePeriodicBoundaryConditions(True)
    for charge in charges:
        system.addParticle(1)
        pme.addParticle(charge, 1, 0)
    for (i, j), scale in zip(*exclusions(), strict=True):
        pme.addException(int(i), int(j), scale * charges[i] * charges[j], 1, 0)
    system.addForce(pme)
    platform = openmm.Platform.getPlatformByName("Reference")
    context = openmm.Context(system, openmm.VerletIntegrator(1), platform)
    context.setPositions(points)
    state, units = context.getState(energy=True, forces=True), openmm.unit.md_unit_system
    energy, forces = state.getPotentialEnergy(), state.getForces(asNumpy=True)
    return energy.value_in_unit_system(units), forces.value_in_unit_system(units)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-6)])
def test_energy_and_forces_agree(solver_backend: Backend, dtype: str, tolerance: float) -> None:
    points, charges = water()
    fmm = ff.Fmm(ff.laplace(), period=CELL, tolerance=tolerance, dtype=dtype, leaf_size=64)
    fmm.set_exclusions(*exclusions())
    fmm.set_points(solver_backend.put(points))
    fields = fmm.apply(solver_backend.put(charges.astype(dtype)), gradient=True)
    assert sum(level.pairs for level in fmm.levels) > 0
    potential, gradient = map(solver_backend.get, fields)

    energy, forces = particle_mesh_ewald()
    both = tolerance + PME_TOLERANCE
    assert error(-COULOMB * charges[:, None] * gradient, forces) < both
    # Turned at random, the molecules' energies nearly cancel. Both tolerances are of their norm.
    energies = COULOMB / 2 * charges * potential
    assert abs(energies.sum() - energy) < both * np.linalg.norm(energies)
