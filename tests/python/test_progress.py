"""`progress=True`."""

import sys
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import full_level, load_backend, refused, uniform

tqdm = pytest.importorskip("tqdm")

# All pairs of these would take many minutes.
MANY = uniform(1, 2_000_000, 3)
FEW = MANY[:100]


@pytest.fixture
def bars(monkeypatch: pytest.MonkeyPatch) -> list[Any]:
    """All that are opened. Each presses Ctrl-C at its third report of a phase."""
    opened = []

    class Bar(tqdm.tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.phases: list[str] = []
            opened.append(self)

        def update(self, n: int) -> None:
            super().update(n)
            self.phases += self.desc.split(": ")[1:-1]
            if len(self.phases) == 3:
                raise KeyboardInterrupt

    monkeypatch.setattr(tqdm, "tqdm", Bar)
    return opened


@pytest.mark.parametrize("name", ["numpy-cpu", "jax-cpu"])
def test_a_long_sum_reports_and_ctrl_c_closes_its_bar(name: str, bars: list[Any]) -> None:
    points = load_backend(name).put(MANY)
    with pytest.raises(KeyboardInterrupt):
        ff.direct_sum(ff.laplace(), points, points[:, 0], progress=True)
    [bar] = bars
    assert bar.phases == ["direct sums"] * 3
    assert bar.disable


def test_an_interrupted_evaluate_leaves_no_trace(bars: list[Any]) -> None:
    def small() -> Any:
        return ff.evaluate(ff.laplace(), FEW, FEW[:, 0], leaf_size=4)

    before = small()
    with pytest.raises(KeyboardInterrupt):
        ff.evaluate(ff.laplace(), MANY, MANY[:, 0], leaf_size=10**7, progress=True)
    assert bars[0].phases[-1] == "near field"
    assert np.array_equal(small(), before)


def test_each_call_of_a_plan_has_a_bar_that_an_error_closes(bars: list[Any]) -> None:
    fmm = ff.Fmm(ff.laplace(), progress=True)
    fmm.set_points(FEW)
    fmm.apply(FEW[:, 0])
    fmm.apply(FEW[:, 0], progress=False)
    with refused("not_finite", "sources"):
        fmm.set_points(np.full((3, 3), np.nan))
    ff.Fmm(ff.laplace()).set_points(FEW, progress=True)
    operators = ff.Operators(ff.laplace(), 1, order=2, progress=True)
    ff.M2L(operators, ff.Interactions.from_cells(full_level(2)))
    assert [bar.disable for bar in bars] == [True] * 5


def test_only_progress_shows_a_bar_or_needs_tqdm(
    capfd: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    arguments = ff.laplace(), FEW, FEW[:, 0]
    potential = ff.evaluate(*arguments, progress=True)
    assert "farfold" in capfd.readouterr().err
    monkeypatch.setitem(sys.modules, "tqdm", None)
    assert np.array_equal(ff.evaluate(*arguments), potential)
    assert capfd.readouterr() == ("", "")
    with refused("unsupported", "progress=True needs tqdm"):
        ff.evaluate(*arguments, progress=True)
