"""A program ends in order while its daemon threads are in calls."""

import os
import subprocess
import sys

import pytest
from support import mpi_environment

PROGRAM = """
import contextlib, sys, threading, time
import farfold as ff, numpy as np

def pause(*_):
    if begun.is_set():
        time.sleep(0.01)
    return 0

class Last:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # the threads wake while Python shuts down

def work():
    while True:
        {call}
        begun.set()

begun = threading.Event()
{set_up}
for _ in range({threads}):
    threading.Thread(target=work, daemon=True).start()
assert begun.wait(60)
time.sleep(0.05)
sys.modules["last"] = Last()
"""

SOLVER = """
fmm, charges = ff.Fmm({kernel}, order=2), np.ones(300)
fmm.set_points(np.random.default_rng(1).random((300, 3)))

class Slow:
    ptr = property(pause)
"""

# MPI may not end during another thread's call, so this program leaves it running.
RANK = """
import mpi4py
mpi4py.rc.finalize = False
from farfold.mpi import MPI, DistributedM2L

cells, multipoles = [(2, *at) for at in np.ndindex(4, 4, 4)], np.ones((64, 8))
operators = ff.Operators(ff.laplace(), 1.0, order=2)
plan = DistributedM2L(MPI.COMM_SELF, operators, cells)
"""


def run(set_up: str, call: str, threads: int, settings: dict[str, str] | None = None) -> None:
    program = PROGRAM.format(set_up=set_up, call=call, threads=threads)
    environment = os.environ | (settings or {})
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=120)


@pytest.mark.parametrize(
    ("kernel", "stream"),
    [("ff.laplace()", "None"), ("ff.laplace()", "Slow()"), ("ff.Kernel(pause)", "None")],
    ids=["in the library", "in Python", "in a kernel"],
)
def test_in_a_product(kernel: str, stream: str) -> None:
    run(SOLVER.format(kernel=kernel), f"fmm.apply(charges, stream={stream})", threads=2)


def test_in_evaluate() -> None:
    call = "ff.evaluate(ff.laplace(), points, points[:, 0], order=2, leaf_size=9)"
    run("points = np.random.default_rng(1).random((300, 3))", call, threads=2)


def test_in_the_making_of_an_error() -> None:
    refused = "with contextlib.suppress(ff.Error): ff.yukawa(-1.0)"
    run("ff.Error.__init__ = lambda *_: pause() or None", refused, threads=2)


@pytest.mark.parametrize(
    "call",
    [
        "plan.apply(multipoles)",
        "plan.set_cells(cells)",
        "DistributedM2L(MPI.COMM_SELF, operators, cells)",
    ],
    ids=["apply", "set_cells", "making and freeing"],
)
def test_in_a_collective_call(call: str) -> None:
    run(RANK, call, threads=1, settings=mpi_environment())
