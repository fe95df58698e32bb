"""farfold.mpi, through mpirun."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import load_backend, mpi_environment

HERE = Path(__file__).parent


def test_importing_farfold_leaves_mpi_alone() -> None:
    code = "import farfold, sys; assert 'mpi4py' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["numpy-cpu", "cupy-cuda"])
def test_ranks_agree_with_one_and_fail_together(name: str) -> None:
    load_backend(name)
    settings = mpi_environment()
    # With `-m mpi4py`, a failed assertion on one rank ends all.
    command = ["mpirun", "-n", "3", sys.executable, "-m", "mpi4py", HERE / "on_ranks.py", name]
    subprocess.run(command, env=os.environ | settings, check=True, timeout=300)
