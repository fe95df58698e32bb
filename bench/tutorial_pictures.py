"""Draws the pictures of docs/tutorial.md, and prints its table. Times are CPU times, so run it on
one thread."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import farfold as ff
import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#999999"
STYLE: dict[Any, Any] = {
    # Text stays text, and the same results give the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "farfold",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "lines.markersize": 4,
}

Array = NDArray[Any]


def cloud(count: int) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    return random.normal(size=(count, 3)), random.uniform(-1, 1, count)


def salt(width: int) -> tuple[Array, Array]:
    sites = np.indices((width, width, width)).reshape(3, -1).T
    return sites.astype(float), (-1.0) ** sites.sum(axis=1)


def plan(points: Array, **options: Any) -> ff.Fmm:
    fmm = ff.Fmm(ff.laplace(), **options)
    fmm.set_points(points)
    return fmm


def milliseconds(calls: Sequence[Callable[[], object]], rounds: int) -> Array:
    """Each call's least time. They take turns, so that a slow spell hits all alike."""
    least: Array = np.full(len(calls), np.inf)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = time.process_time()
            call()
            least[index] = min(least[index], 1e3 * (time.process_time() - start))
    return least


def relative_error(result: Array, exact: Array) -> float:
    return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))


def logarithmic(axes: Axes, title: str, x: str, y: str) -> Axes:
    axes.set(xscale="log", yscale="log", title=title, xlabel=x, ylabel=y)
    axes.minorticks_off()
    return axes


def near_sources(figure: Figure) -> None:
    points = cloud(20_000)[0][:, :2]
    offsets, columns = plan(points).near_pairs()
    axes = figure.add_subplot(xlim=(-1.5, 3.9), ylim=(-1.5, 1.5), aspect="equal")
    axes.plot(*points.T, ".", color="#c4c4c4", markersize=2, markeredgewidth=0)
    for x, colour in ((-0.4, BLUE), (1.0, ORANGE), (2.8, GREEN)):
        target = np.linalg.norm(points - (x, 0.1), axis=1).argmin()
        near = points[columns[offsets[target] : offsets[target + 1]]]
        axes.plot(*near.T, ".", color=colour, markersize=4, markeredgewidth=0)
        axes.plot(*points[target], "k+", markersize=10)
        axes.annotate(f"{len(near)} near sources", (x, 1.55), ha="center", annotation_clip=False)
    axes.set_title(f"Three targets (+) in a flat cloud of {len(points):,} points", pad=24)
    axes.set_axis_off()


def cost(figure: Figure) -> None:
    counts = [2_000, 5_000, 10_000, 20_000, 50_000, 100_000, 200_000]
    clouds = [cloud(count) for count in counts]
    direct = milliseconds([partial(ff.direct_sum, ff.laplace(), *c) for c in clouds[:4]], 3)
    once = milliseconds([partial(ff.evaluate, ff.laplace(), *c) for c in clouds], 3)
    kept = milliseconds([partial(plan(points).apply, charges) for points, charges in clouds], 3)
    axes = logarithmic(figure.add_subplot(), "The potential at 1e-4", "points", "milliseconds")
    axes.plot(counts[: len(direct)], direct, "v-", color=GREY, label="direct_sum")
    axes.plot(counts, once, "s-", color=ORANGE, label="evaluate")
    axes.plot(counts, kept, "o-", color=BLUE, label="apply on a kept plan")
    axes.legend(loc="lower right")


def error(figure: Figure) -> None:
    tolerances = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    cases = {"Random charges": cloud(20_000), "A grain of salt": salt(24)}
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (title, (points, charges)) in zip(panels, cases.items(), strict=True):
        exact = ff.direct_sum(ff.laplace(), points, charges, gradient=True)[1]
        guessed, checked, measured = [], [], []
        for tolerance in tolerances:
            fmm = plan(points, tolerance=tolerance)
            guessed.append(relative_error(fmm.apply(charges, gradient=True, check=False)[1], exact))
            checked.append(relative_error(fmm.apply(charges, gradient=True)[1], exact))
            assert fmm.measured_error is not None
            measured.append(fmm.measured_error.gradient)
        logarithmic(axes, title, "tolerance", "the gradient's relative error").label_outer()
        axes.plot(tolerances, tolerances, "--", color=GREY, label="the tolerance")
        axes.plot(tolerances, guessed, "s-", color=ORANGE, markersize=6, label="never checked")
        axes.plot(tolerances, checked, "o-", color=BLUE, label="checked")
        axes.plot(tolerances, measured, "kx", markersize=6, label="measured_error")
    panels[0].invert_xaxis()
    figure.legend(handles=panels[0].get_lines(), loc="outside lower center", ncols=4)


def leaf_size(figure: Figure) -> None:
    points, charges = cloud(100_000)
    sizes = [16, 24, 32, 48, 64, 96, 128, 192, 256]
    calls = [
        partial(plan(points, leaf_size=size).apply, charges, gradient=True, check=False)
        for size in [*sizes, None]
    ]
    times = milliseconds(calls + [partial(call, far_field_only=True) for call in calls[:-1]], 5)
    whole, default, far = np.split(times, [len(sizes), len(calls)])
    title = f"Potential and gradient of {len(points):,} points at 1e-4"
    axes = figure.add_subplot(xscale="log", title=title, xlabel="leaf_size", ylabel="milliseconds")
    axes.plot(sizes, whole, "o-", color=BLUE, label="apply")
    axes.plot(sizes, far, "s-", color=ORANGE, label="its far field")
    axes.fill_between(sizes, far, whole, color=BLUE, alpha=0.12, label="its near field")
    axes.axhline(default[0], linestyle="--", color=GREY, label="apply with the default")
    axes.set_xticks(sizes, map(str, sizes))
    axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.legend(loc="upper center")


def print_tuning() -> None:
    points = cloud(100_000)[0]
    all_charges = np.random.default_rng(1).uniform(-1, 1, (8, len(points)))
    changes: dict[str, dict[str, Any]] = {
        "`tolerance=1e-6`, in double": {"tolerance": 1e-6},
        "`tolerance=1e-3`": {"tolerance": 1e-3},
        "`float32`": {"dtype": np.float32},
        "`check=False`": {"check": False},
        "`right_hand_sides=8`": {"right_hand_sides": 8},
    }
    settings: dict[str, Any] = {"dtype": np.float64, "check": True, "right_hand_sides": 1}
    rows, calls = [], []
    for name, change in changes.items():
        settings |= change
        options = dict(settings)
        check, dtype = options.pop("check"), options.pop("dtype")
        charges = all_charges[: options["right_hand_sides"]].astype(dtype)
        fmm = plan(points.astype(dtype), **options)
        fmm.apply(charges, gradient=True)
        rows.append((name, fmm.levels[0].order, len(charges)))
        calls.append(partial(fmm.apply, charges, gradient=True, check=check))
    print("| Change | Order | `apply`, ms a right-hand side |\n|---|---|---|")
    for (name, order, count), total in zip(rows, milliseconds(calls, 7), strict=True):
        print(f"| {name} | {order} | {total / count:.0f} |")


def main() -> None:
    pictures = {
        "near-sources.png": near_sources,
        "cost.svg": cost,
        "error.svg": error,
        "leaf-size.svg": leaf_size,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the pictures go")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context(STYLE):
        for name, draw in pictures.items():
            figure = Figure(figsize=(6.4, 3.6), layout="constrained")
            draw(figure)
            figure.savefig(folder / name, dpi=110, metadata={"Date": None, "Creator": None})
    print_tuning()


if __name__ == "__main__":
    main()
