"""Interpolates scattered values with s(x) = constant + sum of weight * |x - point|.

The weights sum to zero. GMRES finds them, with the FMM as its product and a sparse approximate
inverse as its preconditioner. Direct sums at all the points then measure the residual.

Without a file, this fits signed distances along drill holes through a torus.
"""

import argparse
import dataclasses
import importlib
import sys
import time
from pathlib import Path
from typing import Any, TypeAlias

import farfold as ff
import numpy as np
from neighbours import earlier_neighbours
from samples import Samples, drill_holes, read_samples
from scipy.sparse import csr_matrix, vstack

Array: TypeAlias = Any  # of NumPy or CuPy

KERNEL = ff.polyharmonic(1)
MOST_STEPS = 100


@dataclasses.dataclass
class Fit:
    fmm: ff.Fmm
    weights: Array
    constant: float
    products: int
    residual: float  # relative, by direct sums
    cancellation: float  # the norm of |K| |weights| over that of the values
    setup_seconds: float
    solve_seconds: float

    def __call__(self, targets: Array) -> Array:
        """From and to NumPy."""
        self.fmm.set_targets(targets)
        values = self.fmm.apply(self.weights) + self.constant
        return values if isinstance(values, np.ndarray) else values.get()


def inverse_factor(points: Array) -> Any:
    """A sparse Z for which Z^T Z is near the inverse of -K, on weights that sum to zero.

    The points are taken in random order. Each row is a point less its best prediction from the
    nearest earlier ones, scaled to unit energy. Early rows span the data; late ones are local.
    """
    order = np.random.default_rng(0).permutation(len(points))
    points = points[order]
    blocks = []
    for own, near, earlier in earlier_neighbours(points):
        steps = points[near] - points[own]
        lengths = np.linalg.norm(steps, axis=2)
        apart = np.sqrt(sum((x[:, :, None] - x[:, None]) ** 2 for x in steps.transpose(2, 0, 1)))
        energy = lengths[:, :, None] + lengths[:, None] - apart
        energy = np.where(earlier[:, :, None] & earlier[:, None], energy, np.eye(near.shape[1]))
        shares = np.linalg.solve(energy, 1.0 * earlier[:, :, None])[:, :, 0]
        total = shares.sum(axis=1, keepdims=True)

        entries = np.hstack([total, -shares]) / np.sqrt(total)
        columns = order[np.hstack([own, near])]
        offsets = np.arange(len(own) + 1) * entries.shape[1]
        blocks.append(
            csr_matrix((entries.ravel(), columns.ravel(), offsets), (len(own), len(order)))
        )
    factor = vstack(blocks, format="csr")
    factor.sum_duplicates()
    return factor


def fit(samples: Samples, device: str, tolerance: float, residual: float) -> Fit:
    on_gpu = device == "cuda"
    xp = importlib.import_module("cupy" if on_gpu else "numpy")
    sparse = importlib.import_module("cupyx.scipy.sparse" if on_gpu else "scipy.sparse")
    solvers = importlib.import_module(sparse.__name__ + ".linalg")
    start = time.perf_counter()

    points, values = xp.asarray(samples.points), xp.asarray(samples.values)
    fmm = ff.Fmm(KERNEL, tolerance=tolerance)
    fmm.set_points(points)
    matrix = fmm.linear()  # GMRES needs one fixed map
    on_host = inverse_factor(samples.points)
    factor, transposed = sparse.csr_matrix(on_host), sparse.csr_matrix(on_host.T.tocsr())
    ready = time.perf_counter()

    products = 0

    def weights_of(unknowns: Array) -> Array:
        return -(transposed @ (factor @ unknowns))

    def centred_sums(unknowns: Array) -> Array:
        """The constant takes up the mean."""
        nonlocal products
        products += 1
        sums = matrix.apply(weights_of(unknowns))
        return sums - sums.mean()

    # GMRES gets half of the residual, and the FMM's error the rest.
    system = solvers.LinearOperator((len(values),) * 2, matvec=centred_sums, dtype=np.float64)
    restart = 20 if on_gpu else MOST_STEPS  # CuPy tests for convergence only when it restarts
    limit = MOST_STEPS if on_gpu else 1  # CuPy counts steps, and SciPy cycles
    unknowns, _ = solvers.gmres(
        system, values - values.mean(), rtol=residual / 2, restart=restart, maxiter=limit
    )
    weights = weights_of(unknowns)
    constant = float((values - matrix.apply(weights)).mean())
    solved = time.perf_counter()

    size = float(xp.linalg.norm(values)) or 1.0
    misfit = ff.direct_sum(KERNEL, points, weights) + constant - values
    return Fit(
        fmm=fmm,
        weights=weights,
        constant=constant,
        products=products,
        residual=float(xp.linalg.norm(misfit)) / size,
        cancellation=float(xp.linalg.norm(matrix.apply(abs(weights)))) / size,
        setup_seconds=ready - start,
        solve_seconds=solved - ready,
    )


def plot(samples: Samples, interpolant: Fit, output: Path) -> None:
    from matplotlib.colors import TwoSlopeNorm
    from matplotlib.figure import Figure

    points = samples.points
    low, high = points.min(axis=0), points.max(axis=0)
    span = (high - low).max()
    level = round(np.median(points[:, 2]), 3 - int(np.log10(span))) + 0.0
    x, y = np.meshgrid(*np.linspace(low[:2] - span / 50, high[:2] + span / 50, 250).T)
    field = interpolant(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, level)]))
    field = field.reshape(x.shape)
    signed = field.min() < 0 < field.max()

    figure = Figure(figsize=(7.5, 6), layout="constrained")
    view = figure.subplots()
    norm = TwoSlopeNorm(0) if signed else None
    image = view.pcolormesh(x, y, field, cmap="RdBu_r" if signed else "viridis", norm=norm)
    if signed:
        view.contour(x, y, field, [0], colors="black", linewidths=1)
    close = abs(points[:, 2] - level) <= span / 100
    dots = points[close, :2].T
    view.scatter(dots[0], dots[1], 2, "0.25", linewidths=0, label="data near the slice")
    view.legend(loc="upper right", markerscale=3)
    view.ticklabel_format(style="plain", useOffset=False)
    title = f"z = {level:g}, from {len(points):,} points: residual {interpolant.residual:.1e}"
    view.set(aspect="equal", xlabel="x", ylabel="y", title=title)
    figure.colorbar(image).set_label(samples.name, parse_math=False)
    figure.savefig(output, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("csv", nargs="?", type=Path, help="columns headed X, Y, Z, and the values")
    parser.add_argument("--column", help="the heading of the values, if there are more columns")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs CuPy")
    parser.add_argument("--tolerance", type=float, default=1e-6, help="of the FMM")
    parser.add_argument("--residual", type=float, default=1e-3, help="to reach, relative")
    parser.add_argument("--output", type=Path, help="an image file for a horizontal slice")
    arguments = parser.parse_args()
    if not 0 < arguments.residual < 1:
        parser.error("--residual must lie between 0 and 1")

    try:
        path = arguments.csv
        samples = read_samples(path, arguments.column) if path else drill_holes(150, 40)
        result = fit(samples, arguments.device, arguments.tolerance, arguments.residual)
        print(f"points        {len(samples.values):,}")
        print(f"set-up        {result.setup_seconds:.2f} s")
        print(f"GMRES         {result.solve_seconds:.2f} s, {result.products} products")
        print(f"cancellation  {result.cancellation:.1e}")
        print(f"residual      {result.residual:.1e} by direct sums")
        if not result.residual <= arguments.residual:
            sys.exit(f"error: the residual is above {arguments.residual:g}: tighten --tolerance")
        if arguments.output:
            plot(samples, result, arguments.output)
    except (ff.Error, ImportError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
