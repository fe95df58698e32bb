"""A Gaussian process that learns its length from scattered values, at linear cost.

The covariance is s^2 (K + noise), for a Matern kernel K. Conjugate gradients solve with it, for the
values y and for random signs z at once. With a = (K + noise)^-1 y and w = (K + noise)^-1 z,

    mean(w . K z) - a . K a / s^2

has twice the gradient of the negative log likelihood: its first term is a stochastic trace.
PyTorch differentiates that through `evaluate`. Without a file, the values are signed distances to
a torus.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, TypeAlias

import farfold as ff
import numpy as np
import torch
from neighbours import earlier_neighbours
from samples import Samples, drill_holes, read_samples
from scipy.sparse import csr_matrix, vstack

Array: TypeAlias = Any

NOISE = 1e-3
TOLERANCE = 1e-5
PROBES = 7
MOST_STEPS = 300


def inverse_factor(points: Array, length: float) -> Any:
    """A sparse Z for which Z^T Z is near the inverse of the covariance, for points in random order.

    Each row is a point less its prediction from the nearest earlier ones (Vecchia 1988).
    """
    blocks = [csr_matrix(([1.0], ([0], [0])), (1, len(points)))]
    for own, near, earlier in earlier_neighbours(points):
        columns, used = np.hstack([own, near]), np.hstack([own > 0, earlier])
        count, x = columns.shape[1], points[columns]
        s = 3**0.5 / length * np.linalg.norm(x[:, :, None] - x[:, None], axis=3)
        covariance = used[:, :, None] * used[:, None] * (1 + s) * np.exp(-s) + NOISE * np.eye(count)
        rows = np.linalg.solve(covariance, np.eye(count)[:, :1])[..., 0]
        rows /= np.sqrt(rows[:, :1])
        starts = np.arange(len(rows) + 1) * count
        blocks.append(csr_matrix((rows.ravel(), columns.ravel(), starts), (len(rows), len(points))))
    return vstack(blocks).tocsr()


def solve(points: Array, length: float, sides: Array, device: str) -> tuple[Array, int]:
    """By conjugate gradients, for all columns together. Also counts the products."""
    fmm = ff.Fmm(
        ff.matern(1.5, length),
        tolerance=TOLERANCE,
        right_hand_sides=sides.shape[1],
        device=device,
        host_arrays=device != "cpu",
    )
    fmm.set_points(points)
    kernel, factor = fmm.as_linear_operator(), inverse_factor(points, length)
    solution, residual, direction, before = np.zeros_like(sides), sides.copy(), 0 * sides, 1.0
    for step in range(MOST_STEPS):
        if np.all(np.linalg.norm(residual, axis=0) <= 1e-3 * np.linalg.norm(sides, axis=0)):
            return solution, step
        guess = factor.T @ (factor @ residual)
        now = (residual * guess).sum(axis=0)
        direction = guess + now / before * direction
        product = kernel @ direction + NOISE * direction
        rate = now / (direction * product).sum(axis=0)
        solution, residual, before = solution + rate * direction, residual - rate * product, now
    raise ValueError(f"conjugate gradients did not converge in {MOST_STEPS} steps")


def learn(points: Array, values: Array, steps: int, device: str) -> list[float]:
    """The length before each step, and after the last."""
    signs = np.random.default_rng(1).choice([-1.0, 1.0], (len(points), PROBES))
    log_length = torch.tensor(np.log(np.ptp(points, axis=0).max() / 20), requires_grad=True)
    optimiser = torch.optim.Rprop([log_length], lr=0.4, step_sizes=(1e-3, 0.7))
    x, lengths = torch.tensor(points, device=device), [log_length.exp().item()]
    for step in range(steps):
        solved, products = solve(points, lengths[-1], np.column_stack([values, signs]), device)
        weights = solved[:, 0]
        variance = values @ weights / len(points)
        left = torch.tensor(
            np.vstack([-weights / variance, solved[:, 1:].T / PROBES]), device=device
        )
        right = torch.tensor(np.vstack([weights, signs.T]), device=device)

        optimiser.zero_grad()
        kernel = ff.matern(1.5, log_length.exp())
        (left * ff.evaluate(kernel, x, right, tolerance=TOLERANCE)).sum().backward()
        optimiser.step()
        lengths.append(log_length.exp().item())
        print(f"step {step + 1}: {products} products, length {lengths[-1]:.4g}", flush=True)
    return lengths


def plot(samples: Samples, lengths: list[float], predict: Any, output: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    history, section = figure.subplots(1, 2, width_ratios=(2, 3))
    history.semilogy(lengths, "o-")
    history.set(xlabel="step", ylabel="length", title="Learning the length")
    points, height = samples.points, np.median(samples.points[:, 2])
    x, y = np.meshgrid(*np.linspace(points.min(axis=0), points.max(axis=0), 200).T[:2])
    mean = predict(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, height)]))
    most = abs(mean).max()
    image = section.pcolormesh(x, y, mean.reshape(x.shape), cmap="RdBu_r", vmin=-most, vmax=most)
    near = abs(points[:, 2] - height) < np.ptp(points[:, 2]) / 50
    section.plot(*points[near, :2].T, "k.", markersize=1)
    section.set(aspect="equal", title=f"The mean at z = {height:.0f}")
    section.locator_params(nbins=4)
    section.ticklabel_format(useOffset=False, style="plain")
    figure.colorbar(image, label=samples.name)
    figure.savefig(output, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="a CSV file with columns X, Y, Z and a value")
    add("--column", help="the heading of the values, if there are several")
    add("--steps", type=int, default=10, help="of the optimiser")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--output", type=Path, help="an image file")
    arguments = parser.parse_args()
    if not 0 <= arguments.steps <= 1000:
        parser.error("--steps must be from 0 to 1000")

    try:
        samples = (
            read_samples(arguments.file, arguments.column)
            if arguments.file
            else drill_holes(40, 25)
        )
        if len(samples.values) < 20 or np.ptp(samples.values) == 0:
            raise ValueError("a Gaussian process needs 20 points, whose values differ")
        held, used = np.split(
            np.random.default_rng(0).permutation(len(samples.values)), [len(samples.values) // 10]
        )
        points, mean = samples.points[used], samples.values[used].mean()
        values = samples.values[used] - mean
        lengths = learn(points, values, arguments.steps, arguments.device)
        weights = solve(points, lengths[-1], values[:, None], arguments.device)[0][:, 0]

        def predict(targets: Array) -> Array:
            return mean + ff.evaluate(ff.matern(1.5, lengths[-1]), points, weights, targets)

        error = np.std(predict(samples.points[held]) - samples.values[held]) / np.std(values)
        print(f"length {lengths[-1]:.4g}")
        print(f"{len(held):,} held-out values err by {error:.2g} of their spread")
        if arguments.output:
            plot(samples, lengths, predict, arguments.output)
    except (ff.Error, ImportError, OSError, ValueError) as failure:
        sys.exit(f"error: {failure}")


if __name__ == "__main__":
    main()
