"""A calculator for ASE. This module needs ASE, and `import farfold` does not import it."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from ase import Atoms, units
from ase.calculators import calculator
from ase.stress import full_3x3_to_voigt_6_stress

from farfold._built_in_kernels import laplace
from farfold._errors import invalid
from farfold._fmm import Fmm

__all__ = ["FarfoldCalculator"]

COULOMB = units.Hartree * units.Bohr  # eV Å / e²


class FarfoldCalculator(calculator.Calculator):  # type: ignore[misc]
    """The Coulomb energy of point charges, with its forces and stress, in eV and Å.

    `charges` has one for each atom, or maps chemical symbols to them. By default they are the
    atoms' initial charges. Space repeats along the cell's vectors whose `pbc` is set, and the
    charges must then be neutral, unless all three are set and `neutralise` adds a background.
    `exclusions` and `exclusion_scale` are the arguments of `Fmm.set_exclusions`. Other keywords,
    such as `tolerance` and `device`, are the options of `Fmm`.

    The stress is per volume of the whole cell, so it needs three vectors, also along open axes.
    """

    implemented_properties: ClassVar = ["energy", "free_energy", "energies", "forces", "stress"]
    default_parameters: ClassVar[dict[str, Any]] = {
        "charges": None,
        "exclusions": None,
        "exclusion_scale": 0.0,
        "neutralise": False,
        "tolerance": 1e-8,
        "device": "cpu",
    }

    _fmm: Fmm | None = None
    _period: Any = None
    # A caller who has asked for the stress will do so at each step, after the forces.
    _wants_stress = False

    def set(self, **parameters: Any) -> dict[str, Any]:
        """Changes keywords of the constructor, and returns those that differ."""
        _make_plan(self.parameters | parameters, np.zeros((3, 3)))  # refuses bad ones
        changed = super().set(**parameters)
        # An array may have changed in place, which ASE does not notice.
        self.reset()
        if parameters.keys() - {"charges"}:
            self._fmm = None
        return changed

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = calculator.all_changes,
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        self.results: dict[str, Any] = {}
        atoms = self.atoms
        has_volume = atoms.cell.volume > 0
        if "stress" in properties:
            if not has_volume:
                raise calculator.PropertyNotImplementedError("stress needs a cell with a volume")
            self._wants_stress = True
        charges = _charges_of(atoms, self.parameters["charges"])
        fmm = self._plan_for(_period_of(atoms))
        fmm.set_points(atoms.positions)
        potential, gradient, *virial = fmm.apply(
            charges, gradient=True, virial=self._wants_stress and has_volume
        )
        energies = COULOMB / 2 * charges * potential
        self.results = {
            "energy": float(energies.sum()),
            "free_energy": float(energies.sum()),
            "energies": energies,
            "forces": -COULOMB * charges[:, None] * gradient,
        }
        if virial:
            stress = -COULOMB / atoms.cell.volume * virial[0]
            self.results["stress"] = full_3x3_to_voigt_6_stress(stress)

    def _plan_for(self, period: Any) -> Fmm:
        if self._fmm is None or (period.any(axis=1) != self._period.any(axis=1)).any():
            self._fmm = _make_plan(self.parameters, period)
        elif (period != self._period).any():
            self._fmm.set_period(period)
        self._period = period
        return self._fmm

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own plan."""
        return self.__dict__ | {"_fmm": None}


def _make_plan(parameters: Mapping[str, Any], period: Any) -> Fmm:
    options = dict(parameters)
    del options["charges"]
    pairs, scale = options.pop("exclusions"), options.pop("exclusion_scale")
    options["neutralise"] = options["neutralise"] and period.any(axis=1).all()
    fmm = Fmm(laplace(), period=period, dtype=np.float64, host_arrays=True, **options)
    if pairs is not None:
        fmm.set_exclusions(pairs, scale)
    return fmm


def _period_of(atoms: Atoms) -> Any:
    for axis in np.flatnonzero(atoms.pbc & ~atoms.cell.array.any(axis=1)):
        raise invalid(f"pbc[{axis}] is set, but cell[{axis}] is zero")
    return np.where(atoms.pbc[:, None], atoms.cell.array, 0)


def _charges_of(atoms: Atoms, given: Any) -> Any:
    if given is None:
        if len(atoms) and not atoms.has("initial_charges"):
            raise invalid("the atoms have no charges: call set_initial_charges, or pass charges=")
        given = atoms.get_initial_charges()
    elif isinstance(given, Mapping):
        symbols = atoms.get_chemical_symbols()
        if missing := sorted(set(symbols) - given.keys()):
            raise invalid(f"charges has none for {', '.join(missing)}")
        given = [given[symbol] for symbol in symbols]
    charges = np.asarray(given, float)
    if charges.shape != (len(atoms),):
        raise invalid(f"charges has the shape {charges.shape}, but there are {len(atoms)} atoms")
    for index in np.flatnonzero(~np.isfinite(charges)):
        raise invalid(f"the charge of atom {index} is {charges[index]}")
    return charges
