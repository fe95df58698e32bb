"""Times a forward and a backward pass of PyTorch through farfold, torch-pme and KeOps, on a GPU.

All are in float, and give the energy's gradient by the points and the charges. The error is that of
the points' gradient, against exact sums. Needs `pip install torch-pme pykeops`.
"""

import argparse
import importlib
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
from scipy.spatial import KDTree

from derivatives import milliseconds, relative_error
from inputs import System, cube, water

torch: Any = importlib.import_module("torch")

Potential = Callable[[Any, Any], Any]
CUTOFF = 9.0  # Å
SMEARING = CUTOFF / 4.6


def with_farfold(system: System) -> Potential:
    return lambda x, q: ff.evaluate(ff.laplace(), x, q, period=system.period)


def with_torch_pme(system: System) -> Potential:
    """Its neighbour list is made beforehand, and not timed."""
    pme = importlib.import_module("torchpme")
    length = system.period[0, 0]
    pairs = KDTree(system.points % length % length, boxsize=length).query_pairs(
        CUTOFF, output_type="ndarray"
    )
    pairs = torch.tensor(pairs, device="cuda")
    cell = torch.tensor(system.period, dtype=torch.float32, device="cuda")
    calculator = pme.PMECalculator(
        pme.CoulombPotential(smearing=SMEARING), mesh_spacing=SMEARING, interpolation_nodes=5
    )
    calculator.to("cuda", torch.float32)

    def potential(x: Any, q: Any) -> Any:
        apart = x[pairs[:, 0]] - x[pairs[:, 1]]
        distances = (apart - length * torch.round(apart / length)).norm(dim=1)
        return 2 * calculator(q[:, None], cell, x, pairs, distances)[:, 0]

    return potential


def with_keops(_: System) -> Potential:
    lazy = importlib.import_module("pykeops.torch").LazyTensor

    def potential(x: Any, q: Any) -> Any:
        square = lazy(x[:, None]).sqdist(lazy(x[None]))
        return (square.rsqrt() * lazy(q[None, :, None])).sum(1)[:, 0]  # its rsqrt(0) is 0

    return potential


def compare(name: str, system: System, peer: str, make: Callable[[System], Potential]) -> None:
    x, q = (
        torch.tensor(a, dtype=torch.float32, device="cuda", requires_grad=True) for a in system[:2]
    )
    with torch.no_grad():
        periodic: dict[str, Any] = {}
        if system.period.any():
            periodic = {"period": system.period, "neutralise": True}
        points = x.double()
        exact = (
            q[:500, None]
            * ff.direct_sum(ff.laplace(), points, q, points[:500], gradient=True, **periodic)[1]
        )
    for label, potential in ("farfold", with_farfold(system)), (peer, make(system)):

        def step(potential: Potential = potential) -> None:
            x.grad = q.grad = None
            with torch.no_grad():
                x[-1] += 1e-4  # so that no tree is left from the step before
            (q @ potential(x, q) / 2).backward()

        took = milliseconds(step, torch.cuda.synchronize, 3)
        error = relative_error(x.grad[:500], exact)
        print(f"{name}, {len(x):,} points, {label}: {took:.3g} ms, error {error:.2g}", flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    random = np.random.default_rng(0)
    for side in 16, 32:
        compare("water", water(side, random), "torch-pme", with_torch_pme)
    for count in 10**4, 10**5, 10**6:
        compare("cube", cube(count, random), "KeOps", with_keops)


if __name__ == "__main__":
    main()
