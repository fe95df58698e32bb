"""Draws time against error from the bench's JSON, with a panel for each machine and input."""

import argparse
import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from runner import Result

# Colour and marker. `automatic` is left out: it lies on top of the method that it picks.
STYLES = {
    "reference": ("#999999", "v"),
    "gemv": ("#cc79a7", "^"),
    "gemv_batched": ("#e69f00", "D"),
    "gemm": ("#009e73", "s"),
    "folded": ("#0072b2", "o"),
}
KEYS = {"method", "error", "tolerance", "ns_per_cell", "hardware", "input", "kernel"}
DENSE = ("reference", "gemv", "gemv_batched")

Panels = dict[str, list[Result]]


def read_results(path: Path) -> list[Result]:
    results = []
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), start=1):
        if not line.strip():
            continue
        try:
            result = json.loads(line)
        except json.JSONDecodeError:
            result = None
        if not isinstance(result, dict) or not result.keys() >= KEYS:
            raise SystemExit(f"{path}: line {number} is not from farfold-bench m2l --json")
        results.append(result)
    return results


def error_of(result: Result) -> float | None:
    """Dense methods differ from the dense operators by rounding alone, which says nothing of
    their order's accuracy. They stand at the tolerance that they were run for."""
    error: float | None = result["error"]
    if error is not None and result["method"] in DENSE:
        return max(error, float(result["tolerance"]))
    return error


def group(results: list[Result]) -> Panels:
    panels: Panels = {}
    for result in results:
        if result["method"] in STYLES and error_of(result):
            title = f"{result['hardware']}\n{result['input']}, {result['kernel']}"
            panels.setdefault(title, []).append(result)
    return panels


def draw_panel(axes: Axes, title: str, results: list[Result]) -> None:
    for method, (colour, marker) in STYLES.items():
        points = sorted((error_of(r), r["ns_per_cell"]) for r in results if r["method"] == method)
        if points:
            line = "--" if method in DENSE else "-"
            axes.plot(*zip(*points, strict=True), marker + line, color=colour, ms=4, label=method)
    axes.set(xscale="log", yscale="log", ylabel="nanoseconds a cell")
    axes.set_xlabel("relative L2 error (dashed: the tolerance)")
    axes.set_title(title, fontsize="medium")
    axes.invert_xaxis()
    axes.minorticks_off()
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)


def draw(panels: Panels) -> Figure:
    figure = Figure(figsize=(1.5 + 4.5 * len(panels), 3.8), layout="constrained")
    legend: dict[object, Line2D] = {}
    for index, (title, results) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), index)
        draw_panel(axes, title, results)
        legend |= {line.get_label(): line for line in axes.get_lines()}
    figure.legend(handles=list(legend.values()), loc="outside right center", frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files of JSON lines")
    parser.add_argument("--output", type=Path, required=True, help="an SVG or PNG file")
    arguments = parser.parse_args()
    if arguments.output.suffix not in (".svg", ".png"):
        parser.error(f"--output: {arguments.output} does not end in .svg or .png")

    try:
        panels = group([result for path in arguments.results for result in read_results(path)])
        if not panels:
            raise SystemExit(f"nothing to draw: no results of {', '.join(STYLES)}")
        # Text stays text, and the same results give the same file.
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "farfold"}):
            draw(panels).savefig(arguments.output, metadata={"Date": None, "Creator": None})
    except OSError as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
