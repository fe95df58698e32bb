"""A plane wave of sound meets a soft sphere of radius 1, on which the pressure vanishes.

The scattered wave is a double layer less ik times a single layer, whose density GMRES finds at
evenly spread points. The program checks that wave, on a circle around the sphere, against the
series of spherical harmonics.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any, TypeAlias

import farfold as ff
import numpy as np
from scipy import special
from scipy.sparse import linalg

Array: TypeAlias = Any

RADIUS = 3.0  # of the circle
TOLERANCE = 1e-3


def spiral(count: int) -> Array:
    """Points on the sphere, which are also its normals."""
    z = 1 - (2 * np.arange(count) + 1) / count
    turns = np.pi * (3 - 5**0.5) * np.arange(count)
    return np.column_stack(
        [np.sqrt(1 - z**2) * np.cos(turns), np.sqrt(1 - z**2) * np.sin(turns), z]
    )


def scatter(k: float, points: Array, targets: Array, device: str) -> tuple[Array, int]:
    """The scattered wave at the targets, and the products that GMRES took."""
    count = len(points)
    where: dict[str, Any] = {"device": device, "host_arrays": True}
    # A point stands for an area of 4 pi / count, and farfold's kernels lack the 1 / 4 pi. What the
    # sums leave out of a point's own patch is what they miss of the static single layer of a
    # constant, which is 1. The static double layer is minus half of that.
    missed = 1 - ff.evaluate(
        ff.laplace(), points, np.full(count, 1 / count), tolerance=1e-6, **where
    )
    diagonal = 0.5 - missed / 2 - 1j * k * (missed + 1j * k / count)

    fmm = ff.Fmm(ff.helmholtz(k), tolerance=TOLERANCE, **where)
    fmm.set_points(points)
    linear, products = fmm.linear(), 0

    def layers(plan: ff.Fmm, density: Array) -> Array:
        return plan.apply(-1j * k / count * density, dipoles=density[:, None] * points / count)

    def on_the_sphere(density: Array) -> Array:
        nonlocal products
        products += 1
        return diagonal * density + layers(linear, density)

    system = linalg.LinearOperator((count, count), on_the_sphere, dtype=complex)
    density, _ = linalg.gmres(
        system, -np.exp(1j * k * points[:, 0]), rtol=TOLERANCE, restart=100, maxiter=3
    )
    fmm.set_targets(targets)
    return layers(fmm, density), products


def series(k: float, angles: Array) -> Array:
    degree = np.arange(int(k + 10 * k ** (1 / 3)) + 10)[:, None]

    def hankel(x: float) -> Array:
        return special.spherical_jn(degree, x) + 1j * special.spherical_yn(degree, x)

    terms = -(1j**degree) * (2 * degree + 1) * special.spherical_jn(degree, k) / hankel(k)
    return (terms * hankel(k * RADIUS) * special.eval_legendre(degree, np.cos(angles))).sum(axis=0)


def plot(angles: Array, wave: Array, exact: Array, title: str, output: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, degrees = figure.subplots(), np.degrees(angles)
    axes.semilogy(degrees, abs(exact), color="black", linewidth=0.8, label="series", zorder=3)
    axes.semilogy(degrees[::12], abs(wave[::12]), "o", label="farfold")
    axes.semilogy(degrees, abs(wave - exact), linewidth=0.8, label="difference")
    axes.set(xlabel="angle from the wave's direction, degrees", title=title)
    axes.set(ylabel=f"scattered amplitude at {RADIUS:g} radii")
    axes.legend()
    figure.savefig(output, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--wavelengths", type=float, default=10, help="across the sphere")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--output", type=Path, help="an image file for the wave")
    arguments = parser.parse_args()
    if not 0.1 <= arguments.wavelengths <= 100:
        parser.error("--wavelengths must be from 0.1 to 100")

    k, angles = np.pi * arguments.wavelengths, np.linspace(0, np.pi, 721)
    points = spiral(max(round(np.pi * (10 * arguments.wavelengths) ** 2), 3000))
    circle = RADIUS * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    try:
        start = time.perf_counter()
        wave, products = scatter(k, points, circle, arguments.device)
        seconds, exact = time.perf_counter() - start, series(k, angles)
        error = np.linalg.norm(wave - exact) / np.linalg.norm(exact)
        title = (
            f"A soft sphere {arguments.wavelengths:g} wavelengths across, as {len(points):,} points"
        )
        print(f"{title}: {products} products in {seconds:.1f} s, and an error of {error:.1e}")
        if arguments.output:
            plot(angles, wave, exact, title, arguments.output)
    except (ff.Error, ImportError, OSError, ValueError) as failure:
        sys.exit(f"error: {failure}")
    if not error < 0.01:
        sys.exit("error: the wave must be within 1% of the series")


if __name__ == "__main__":
    main()
