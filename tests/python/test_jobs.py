"""The examples of interpolation, of vortex rings and of learning."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import vortex_rings
from interpolation import fit
from samples import Samples, drill_holes, read_samples
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from support import Backend, error, load_backend, uniform

CSV = "X,Y,Z,Depth\n1.5,2,3,-4\n5,6,7,8\n"


def test_the_interpolant_is_that_of_a_dense_solver(solver_backend: Backend) -> None:
    samples = drill_holes(50, 30)
    samples.points += (3e5, 7e6, 0)
    result = fit(samples, solver_backend.device, 1e-6, 1e-3)
    assert result.fmm.levels and result.products < 25
    sums = cdist(samples.points, samples.points) @ solver_backend.get(result.weights)
    assert result.residual == pytest.approx(error(sums + result.constant, samples.values), rel=1e-3)
    assert result.residual < 1e-3
    targets = samples.points[::7] + 20 * uniform(1, 215, 3)
    dense = RBFInterpolator(samples.points, samples.values, kernel="linear", degree=0)
    assert error(result(targets), dense(targets)) < 1e-3


@pytest.mark.parametrize("values", [[1, 3], [2, 2, 2], [0, 0, 0]])
def test_the_smallest_fits(values: list[int]) -> None:
    samples = Samples(uniform(1, len(values), 3), np.array(values, float), "")
    assert fit(samples, "cpu", 1e-6, 1e-3)(samples.points) == pytest.approx(values)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Survey 7\n\n" + CSV.replace(",", "\t") + "\t\t\t\n",
        CSV.replace(",", ";").replace(".", ","),
        '"Depth, in m",z (m),y (m),x (m)\n-4,3,2,1.5\n8,7,6,5\n-4,3,2,1.5',
        ",X,Y,Z,Depth\n0,1.5,2,3,-4\n1,5,6,7,8\n",
    ],
)
def test_samples_are_read_as_people_save_them(tmp_path: Path, text: str) -> None:
    (tmp_path / "s.csv").write_bytes(text.encode())
    samples = read_samples(tmp_path / "s.csv")
    assert (samples.points.tolist(), samples.values.tolist()) == ([[1.5, 2, 3], [5, 6, 7]], [-4, 8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4\n", "no row of headings"),
        ("X,Y,Z,A,B\n", r"--column, one of \['A', 'B'\]"),
        ("X,Y,Z\n", "no heading for a column of values"),
        (CSV.replace(".", ","), "line 2: found 5 fields under 4 headings"),
        ("X;Y;Z;V\n1,500;2;3;4\n", "line 2: '1,500' is not a number"),
        (CSV + "1,2,3,nan\n", "line 4: 'nan' is not finite"),
        (CSV + "5,6,7,9\n", "lines 3 and 4 give one point two values"),
    ],
)
def test_bad_samples_are_named(tmp_path: Path, text: str, message: str) -> None:
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_samples(tmp_path / "s.csv")


def test_a_thin_ring_has_its_known_speed(solver_backend: Backend) -> None:
    history = vortex_rings.simulate(vortex_rings.rings([0], 1, 128), 1, solver_backend.device, 1e-3)
    speed = (np.log(8 / vortex_rings.SIGMA) - 1) / (4 * np.pi)  # as sigma goes to 0
    assert history.sections[-1, 0, 0] == pytest.approx([speed, 1], rel=0.01)


def test_rings_leapfrog(solver_backend: Backend) -> None:
    start = vortex_rings.rings([0, vortex_rings.GAP], 2, 64)
    history = vortex_rings.simulate(start, 6, solver_backend.device, 1e-3)
    assert history.passes == 2 and history.drift < 1e-3
    assert history.impulses[0] == pytest.approx(2 * np.pi, rel=0.01)


def test_the_gaussian_process_finds_the_likeliest_length() -> None:
    load_backend("torch-cpu")
    example = importlib.import_module("gaussian_process")
    points = uniform(1, 500, 3)

    def covariance(length: float) -> Any:
        s = 3**0.5 / length * cdist(points, points)
        return (1 + s) * np.exp(-s) + example.NOISE * np.eye(len(points))

    def cost(length: float) -> float:
        matrix = covariance(length)
        return np.linalg.slogdet(matrix)[1] + len(points) * np.log(
            values @ np.linalg.solve(matrix, values)
        )

    values = np.linalg.cholesky(covariance(0.5)) @ np.random.default_rng(0).normal(size=len(points))
    likeliest = min(np.geomspace(0.2, 1.2, 25), key=cost)
    assert example.learn(points, values, 12, "cpu")[-1] == pytest.approx(likeliest, rel=0.15)


def test_charges_are_fitted_to_forces(monkeypatch: pytest.MonkeyPatch, capsys: Any) -> None:
    load_backend("jax-cpu")
    monkeypatch.setattr("sys.argv", ["fit_charges.py", "--cells", "8"])
    importlib.import_module("fit_charges").main()  # which exits unless it finds them
    assert "in 8 cells" in capsys.readouterr().out
