"""Python has every option of include/farfold/options.h, with its default."""

import inspect
import os
import subprocess
from pathlib import Path
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import mpi_environment, refused

HEADER = Path(__file__).parents[2] / "include" / "farfold" / "options.h"
TAKERS = {
    "OPERATOR": [ff.Operators],
    "INTERACTION": [ff.Interactions.from_cells],
    "OCTREE": [ff.Octree],
    "M2L": [ff.M2L],
    "M2L_APPLY": [ff.M2L.apply, ff.M2L.apply_transposed],
    "FMM": [ff.Fmm, ff.evaluate],
    "FMM_APPLY": [ff.Fmm.apply, ff.Fmm.apply_transposed, ff.Fmm.virial, ff.evaluate],
    "DIRECT_SUM": [ff.direct_sum],
}


def rows(table: str) -> dict[str, Any]:
    """Each option's default, as the preprocessor reads it."""
    source = f"#define ROW(kind, name, value) @kind name value\nFARFOLD_{table}_OPTIONS(ROW)"
    command = [os.environ.get("CXX", "c++"), "-E", "-P", "-xc++", "-imacros", HEADER, "-"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    defaults: dict[str, Any] = {}
    for kind, name, value in (row.split() for row in text.split("@")[1:]):
        if kind == "method":
            defaults[name] = value.removeprefix("FARFOLD_METHOD_").lower()
        elif kind != "cpp_only":
            number = None if value == "none" else float(value)
            defaults[name] = [number] * 3 if kind in ("triple", "lengths") else number
    assert defaults
    return defaults


def assert_takes(function: Any, table: str) -> None:
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    assert {name: defaults.get(name, "missing") for name in rows(table)} == rows(table)


@pytest.mark.parametrize("table", TAKERS)
def test_signatures_show_every_option(table: str) -> None:
    for function in TAKERS[table]:
        assert_takes(function, table)


def test_the_distributed_plan_shows_every_option(monkeypatch: pytest.MonkeyPatch) -> None:
    mpi_environment()
    monkeypatch.setenv("MPI4PY_RC_INITIALIZE", "0")
    from farfold.mpi import DistributedM2L

    assert_takes(DistributedM2L, "DISTRIBUTED_M2L")


def test_every_table_has_a_taker() -> None:
    macros = [line.split()[1] for line in HEADER.read_text().splitlines() if "#define" in line]
    tables = {name[8:-16] for name in macros if name.endswith("_OPTIONS(OPTION)")}
    assert tables - {"PLAN", "PERIODIC"} == {*TAKERS, "DISTRIBUTED_M2L"}  # those are shared rows


def test_the_defaults_that_are_shown_may_be_passed() -> None:
    points, charges = np.eye(3), np.ones(3)
    results = ff.evaluate(ff.laplace(), points, charges, **rows("FMM_APPLY"), order=None)
    assert results == pytest.approx(np.full(3, 2**0.5))


def test_wrong_options_are_named() -> None:
    with pytest.raises(TypeError, match="tolerence"):
        ff.evaluate(ff.laplace(), np.eye(3), np.ones(3), tolerence=1e-3)
    with pytest.raises(TypeError, match="period"):
        ff.Interactions.from_pairs([[0, 0, 0, 0]], [], [], period=(1, 1, 1))
    with refused("invalid_argument", "tolerance is None"):
        ff.Fmm(ff.laplace(), tolerance=None)
