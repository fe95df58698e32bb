"""The calculator for ASE."""

import copy
import subprocess
import sys
from pathlib import Path
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, coulomb, error, refused, uniform

pytest.importorskip("ase")

from ase import Atoms, io
from ase.build import bulk
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.calculators.lj import LennardJones
from ase.calculators.mixing import SumCalculator
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from farfold.ase import FarfoldCalculator

COULOMB = 14.399645  # eV Å
ROCK_SALT = 1.747564594633  # Madelung's constant
IONS = {"Na": 1, "Cl": -1}
CELL = np.array([[5.0, 0.4, -0.3], [3.5, 4.5, 0.2], [-1.0, 2.0, -6.0]])


def ions(count: int, pbc: Any = True, **parameters: Any) -> Atoms:
    charges = uniform(2, count)
    atoms = Atoms(
        positions=uniform(1, count, 3) @ CELL, cell=CELL, pbc=pbc, charges=charges - charges.mean()
    )
    atoms.calc = FarfoldCalculator(**parameters)
    return atoms


def exact_energy(atoms: Atoms) -> Any:
    charges, period = atoms.get_initial_charges(), atoms.cell * atoms.pbc[:, None]
    potential = ff.direct_sum(ff.laplace(), atoms.positions, charges, period=period)
    return pytest.approx(COULOMB / 2 * charges @ potential, rel=1e-6)


def expect_derivatives(atoms: Atoms) -> None:
    forces, stress = atoms.get_forces(), atoms.get_stress()
    assert error(forces[:2], calculate_numerical_forces(atoms, 1e-4, iatoms=[0, 1])) < 1e-5
    assert error(stress, calculate_numerical_stress(atoms, 1e-4)) < 1e-5


def test_farfold_does_not_import_ase() -> None:
    code = "import farfold, sys; assert 'ase' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("pbc", [(1, 1, 1), (1, 0, 1), (0, 1, 0), (0, 0, 0)])
def test_forces_and_stress_are_derivatives(solver_backend: Backend, pbc: Any) -> None:
    atoms = ions(12, pbc, device=solver_backend.device)
    assert atoms.get_potential_energy() == exact_energy(atoms)
    assert atoms.get_potential_energies().sum() == exact_energy(atoms)
    expect_derivatives(atoms)


def test_so_are_those_with_exclusions_and_a_background(solver_backend: Backend) -> None:
    atoms = ions(12, neutralise=True, device=solver_backend.device)
    atoms.positions[1] = atoms.positions[0] + (0.6, 0, 0.8) + CELL[2]
    atoms.set_initial_charges([1.0, 2.0, *uniform(3, 10)])
    whole = atoms.get_potential_energy()
    atoms.calc.set(exclusions=[(1, 0)], exclusion_scale=0.25)
    assert whole - atoms.get_potential_energy() == pytest.approx(0.75 * 2 * COULOMB, rel=1e-6)
    expect_derivatives(atoms)


def test_a_relaxed_crystal_has_its_predicted_size(solver_backend: Backend) -> None:
    # 4 epsilon (sigma / r)^12, between nearest neighbours alone. The attraction is 2e-8 of that.
    strength, sigma = 1.5e4, 50.0
    repulsion = LennardJones(sigma=sigma, epsilon=strength / 4 / sigma**12, rc=3.4)
    # An ion pair has the energy 6 strength / r^12 - ROCK_SALT COULOMB / r.
    distance = (72 * strength / (ROCK_SALT * COULOMB)) ** (1 / 11)

    atoms = bulk("NaCl", "rocksalt", 2.06 * distance)
    atoms.set_cell(atoms.cell @ (np.eye(3) + 0.01 * uniform(4, 3, 3)), scale_atoms=True)
    atoms.rattle(0.02, seed=5)
    point_charges = FarfoldCalculator(charges=IONS, device=solver_backend.device)
    atoms.calc = SumCalculator([point_charges, repulsion])
    assert BFGS(FrechetCellFilter(atoms), logfile=None).run(fmax=1e-5, steps=100)
    assert atoms.cell.lengths() == pytest.approx(2**0.5 * distance, rel=1e-5)
    assert atoms.cell.angles() == pytest.approx(60, abs=1e-3)
    madelung = -point_charges.get_potential_energy(atoms) * distance / COULOMB
    assert madelung == pytest.approx(ROCK_SALT, rel=1e-5)


def test_one_calculator_follows_every_change(solver_backend: Backend) -> None:
    atoms = ions(12, device=solver_backend.device)
    calculator = atoms.calc
    atoms.get_stress()
    plan = calculator._fmm
    atoms.set_cell(CELL * (1.1, 1, 0.9), scale_atoms=True)
    assert atoms.get_potential_energy() == exact_energy(atoms)
    atoms *= (2, 1, 1)
    atoms.set_initial_charges(2 * atoms.get_initial_charges())
    assert atoms.get_potential_energy() == exact_energy(atoms)
    assert calculator._fmm is plan
    for pbc in [(1, 1, 0), (0, 1, 0), False]:
        atoms.pbc = pbc
        atoms.cell[~atoms.pbc] = 0
        assert atoms.get_potential_energy() == exact_energy(atoms)
    with pytest.raises(PropertyNotImplementedError, match="volume"):
        atoms.get_stress()
    charges = np.ones(len(atoms))
    for _ in range(2):
        charges *= 2
        calculator.set(charges=charges)
        energy = COULOMB / 2 * charges @ coulomb(atoms.positions, atoms.positions) @ charges
        assert atoms.get_potential_energy() == pytest.approx(energy, rel=1e-6)
    assert FarfoldCalculator().get_potential_energy(Atoms(cell=CELL, pbc=True)) == 0


def test_it_can_be_copied_and_saved(tmp_path: Path) -> None:
    atoms = ions(6, exclusions=np.array([[0, 1]]), tolerance=1e-6)
    energy = atoms.get_potential_energy()
    io.write(tmp_path / "ions.traj", atoms)
    assert io.read(tmp_path / "ions.traj").get_potential_energy() == energy
    other = copy.deepcopy(atoms)
    other.positions += 1
    assert other.get_potential_energy() == pytest.approx(energy, rel=1e-5)


def test_bad_input_is_named_and_changes_nothing() -> None:
    atoms = bulk("NaCl", "rocksalt", 2)
    for charges, message in [
        (None, "set_initial_charges"),
        ({"Na": 1}, "none for Cl"),
        ([1, -1, 0], r"\(3,\), but there are 2 atoms"),
        ([1, np.nan], "atom 1 is nan"),
        ([1, 1], "net charge"),
    ]:
        with refused("invalid_argument", message):
            FarfoldCalculator(charges=charges).get_potential_energy(atoms)
    atoms.calc = FarfoldCalculator(charges=IONS)
    with pytest.raises(TypeError, match="tolerence"):
        atoms.calc.set(tolerence=1e-6)
    cell = atoms.cell.copy()
    atoms.get_forces()
    for vector, message in [(0, r"cell\[2\] is zero"), (cell[0], "singular")]:
        atoms.cell[2] = vector
        with refused("invalid_argument", message):
            atoms.get_forces()
    atoms.cell = cell
    assert atoms.get_potential_energy() == pytest.approx(-ROCK_SALT * COULOMB, rel=1e-7)
