"""Times farfold beside OpenMM's PME and jz-fmm on a GPU, in float, at equal force errors.

OpenMM takes periodic water, and jz-fmm a cube or a Plummer sphere. farfold runs with its default
options, at the loosest tolerance whose force error is no larger than the peer's.
"""

import argparse
import importlib.metadata
import itertools
from functools import partial
from typing import Any, NamedTuple

import farfold as ff
import numpy as np

from inputs import Array, System, cube, plummer, water
from simulations import Simulation, cupy
from steps import milliseconds

# Loosest first: 0.05, 0.02, 0.01, 0.005 and so on.
TOLERANCES = [float(f"{digit}e-{place}") for place in range(2, 7) for digit in (5, 2, 1)]
SAMPLES = 1000
COULOMB = 138.93545764  # kJ nm / (mol e²)
PME_STEPS = 50  # in one timing


class Run(NamedTuple):
    code: str
    setting: str
    error: float
    same_points: float
    step: float


class Problem:
    """A system rounded to floats, so that all codes get the same, and some of its exact forces."""

    def __init__(self, name: str, count: int) -> None:
        random = np.random.default_rng(0)
        if name == "water":
            points, charges, period = water(round((count / 3) ** (1 / 3)), random)
            points, period = points / 10, (period / 10).astype(np.float32).astype(float)  # in nm
        else:
            points, charges, period = {"cube": cube, "plummer": plummer}[name](count, random)
        self.points, self.charges = points.astype(np.float32), charges.astype(np.float32)
        self.period = period
        self.picks = random.choice(len(points), min(len(points), SAMPLES), replace=False)
        arrays = self.points, self.charges, self.points[self.picks]
        doubles = (cupy.asarray(array).astype("float64") for array in arrays)
        _, gradient = ff.direct_sum(ff.laplace(), *doubles, gradient=True, period=period)
        self.exact = cupy.asnumpy(gradient)

    def force_error(self, gradient: Array) -> float:
        """From the gradient of the sum of q / r at all points."""
        charges = self.charges[self.picks, None]
        wrong = gradient[self.picks] - self.exact
        return float(np.linalg.norm(charges * wrong) / np.linalg.norm(charges * self.exact))


def run_openmm(openmm: Any, problem: Problem, arguments: argparse.Namespace) -> Run:
    """Times the steps of an integrator, since OpenMM has no other call that stays on the device."""
    system, pme = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*problem.period.tolist())
    pme.setNonbondedMethod(pme.PME)
    pme.setCutoffDistance(arguments.cutoff)
    pme.setEwaldErrorTolerance(arguments.ewald_tolerance)
    pme.setUseDispersionCorrection(False)
    for charge in problem.charges.tolist():
        system.addParticle(1e15)  # too heavy for the forces to move
        pme.addParticle(charge, 1.0, 0.0)
    system.addForce(pme)
    # OpenMM sorts whole molecules into compact blocks. Angles that it never computes name them.
    molecules = openmm.HarmonicAngleForce()
    for oxygen in range(0, len(problem.charges), 3):
        molecules.addAngle(oxygen + 1, oxygen, oxygen + 2, 0.0, 0.0)
    molecules.setForceGroup(1)
    system.addForce(molecules)

    integrator = openmm.VerletIntegrator(1.0)
    integrator.setIntegrationForceGroups({0})
    platform = openmm.Platform.getPlatformByName("CUDA")
    context = openmm.Context(system, integrator, platform, {"Precision": "single"})
    context.setPositions(problem.points.astype(np.float64))
    forces = context.getState(getForces=True, groups={0}).getForces(asNumpy=True)
    forces = forces.value_in_unit_system(openmm.unit.md_unit_system)
    error = problem.force_error(forces / (-COULOMB * problem.charges[:, None]))

    def advance(steps: int) -> None:
        integrator.step(steps)
        context.getState(getEnergy=True, groups={0})  # waits for OpenMM's own CUDA context

    def step_time() -> float:
        advance(2)
        short, long = (milliseconds(partial(advance, n), repeats=3) for n in (1, 1 + PME_STEPS))
        return (long - short) / PME_STEPS

    same_points = step_time()
    # OpenMM builds a new neighbour list once an atom has moved by 4% of the cutoff.
    context.setVelocities(np.full(problem.points.shape, 0.04 * arguments.cutoff))
    setting = f"{arguments.ewald_tolerance:g}, cutoff {arguments.cutoff:g} nm"
    return Run(f"OpenMM {openmm.version.short_version}", setting, error, same_points, step_time())


def run_jzfmm(jzfmm: Any, problem: Problem, arguments: argparse.Namespace) -> Run:
    """On the same points, jz-fmm keeps its tree, and takes and gives arrays in the tree's order."""
    jax = importlib.import_module("jax")
    config = jzfmm.FMMConfig(
        kernel=jzfmm.PlummerKernel(softening=1e-10),  # 0 would give NaN
        p=arguments.order,
        opening=jzfmm.OpeningByAngle(theta=arguments.theta),
    )
    config.tree.max_leaf_size = arguments.leaf_size
    config.alloc_fac_ilist *= max(1, (0.8 / arguments.theta) ** 3)
    fmm = partial(jzfmm.fmm.fast_multipole_method.jit, cfg_fmm=config)
    masses = jax.device_put(problem.charges)
    turns = itertools.cycle(
        [
            jzfmm.data.PosMass(pos=jax.device_put(points), mass=masses)
            for points in (problem.points, np.roll(problem.points, -1, axis=1))
        ]
    )

    def step() -> Any:
        return jax.block_until_ready(fmm(next(turns), result="loc_partz_tree"))

    fields, in_order, tree = step()

    def same_points() -> Any:
        return jax.block_until_ready(fmm(in_order, th=tree, result="locz"))

    same_points()
    error = problem.force_error(np.asarray(fields.force()))  # its kernel is -1 / r
    setting = f"p = {arguments.order}, θ = {arguments.theta:g}, leaves of {arguments.leaf_size}"
    times = (milliseconds(work, repeats=11) for work in (same_points, step))
    return Run(f"jz-fmm {importlib.metadata.version('jzfmm')}", setting, error, *times)


def run_farfold(problem: Problem, peer_error: float) -> Run:
    system = System(cupy.asarray(problem.points), cupy.asarray(problem.charges), problem.period)
    for tolerance in TOLERANCES:
        simulation = Simulation(system, "float32", tolerance)
        simulation.fmm.set_points(system.points)
        error = problem.force_error(cupy.asnumpy(simulation.apply()[1]))
        if error <= peer_error:
            times = milliseconds(simulation.apply), milliseconds(simulation.step)
            return Run("farfold", f"{tolerance:g}", error, *times)
    raise SystemExit(f"no tolerance gives farfold the peer's force error, {peer_error:.1e}")


def load_openmm() -> Any:
    openmm = importlib.import_module("openmm")
    try:
        openmm.Platform.getPlatformByName("CUDA")
    except openmm.OpenMMException as error:
        raise ImportError(error, *openmm.Platform.getPluginLoadFailures()) from error
    return openmm


def load_jzfmm() -> Any:
    jzfmm = importlib.import_module("jzfmm")
    if importlib.import_module("jax").default_backend() != "gpu":
        raise ImportError("JAX finds no GPU")
    return jzfmm


OPENMM = load_openmm, run_openmm, "openmm openmm-cuda-13"
JZFMM = load_jzfmm, run_jzfmm, "jzfmm jzfmm-cu13 'jax[cuda13]'"
PEERS = {"water": OPENMM, "cube": JZFMM, "plummer": JZFMM}


def case(text: str) -> tuple[str, int]:
    name, _, count = text.partition(":")
    if name not in PEERS or not 1e3 <= float(count or 0) <= 1e8:
        names = ", ".join(PEERS)
        raise argparse.ArgumentTypeError(f"{text} is not NAME:N, with {names} and N of 1e3 to 1e8")
    return name, int(float(count))


def positive(text: str) -> float:
    if not 0 < float(text) < np.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def main() -> None:
    defaults = ["water:1e5", "water:1e6", "cube:1e6", "plummer:1e7"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", type=case, metavar="NAME:N", help=f"default: {' '.join(defaults)}")
    add("--cutoff", type=positive, default=0.9, help="OpenMM's, in nm (%(default)s)")
    add("--ewald-tolerance", type=positive, default=5e-4, help="OpenMM's (%(default)s)")
    add("--order", type=int, choices=range(1, 8), default=5, help="jz-fmm's p (%(default)s)")
    add("--theta", type=positive, default=0.8, help="jz-fmm's opening angle (%(default)s)")
    add("--leaf-size", type=int, choices=(16, 32, 64, 128), default=64, help="jz-fmm's (64)")
    arguments = parser.parse_args()
    jobs = []
    for name, count in arguments.cases or map(case, defaults):
        load, run_peer, packages = PEERS[name]
        try:
            jobs.append((name, count, partial(run_peer, load())))
        except ImportError as error:
            raise SystemExit(f"{name} needs `pip install {packages}`: {error}") from error

    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), end="\n\n")
    print("| Input | Code | Setting | Force error | Same points, ms | Step, ms |")
    print("|---|---|---|---|---|---|")
    for name, count, run_case in jobs:
        problem = Problem(name, count)
        peer = run_case(problem, arguments)
        print_row(f"{name}, {len(problem.points):,}", peer)
        print_row("", run_farfold(problem, peer.error))


def print_row(title: str, run: Run) -> None:
    figures = f"{run.error:.1e} | {run.same_points:.3g} | {run.step:.3g}"
    print(f"| {title} | {run.code} | {run.setting} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
