"""Runs the scripts in bench/ as a user does. FARFOLD_BENCH names the bench."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

SCRIPTS = Path(__file__).resolve().parents[2] / "bench"
BENCH = os.environ["FARFOLD_BENCH"]


def run(script, *arguments):
    command = [sys.executable, "-B", SCRIPTS / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def needs(module):
    return unittest.skipUnless(find_spec(module), f"{module} is not installed")


class Scripts(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def results(self, script, flags):
        outcome = run(script, "--bench", BENCH, *flags.split())
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return [json.loads(line) for line in outcome.stdout.splitlines()]

    def plot(self, text):
        (self.folder / "results").write_text(text)
        return run("plot.py", self.folder / "results", "--output", self.folder / "plot.svg")

    @needs("matplotlib")
    def test_a_sweep_can_be_plotted(self):
        flags = "--level 2 --device cpu --method gemv,folded --case f32:3:1e-2 --case f64:4:1e-3"
        results = self.results("sweep.py", flags)
        self.assertEqual(
            [(r["method"], r["order"], r["cells"]) for r in results],
            [("gemv", 3, 64), ("folded", 3, 64), ("gemv", 4, 64), ("folded", 4, 64)],
        )
        self.assertEqual(self.plot("\n".join(map(json.dumps, results))).returncode, 0)
        labels = set(ElementTree.parse(self.folder / "plot.svg").getroot().itertext())
        self.assertLessEqual({"gemv", "folded", "level 2, laplace"}, labels)
        self.assertNotIn("gemm", labels)

    def test_a_sweep_stops_at_a_refused_case(self):
        outcome = run("sweep.py", "--bench", BENCH, "--case", "f32:19:1e-2")
        self.assertNotEqual(outcome.returncode, 0)
        self.assertIn("--order: 19", outcome.stderr)

    @needs("matplotlib")
    def test_the_plot_names_a_bad_line(self):
        outcome = self.plot("\nmethod rank\n")
        self.assertNotEqual(outcome.returncode, 0)
        self.assertIn("line 2", outcome.stderr)

    @needs("threadpoolctl")
    def test_the_comparison_counts_a_perfect_m2l(self):
        results = self.results("compare_cpu.py", "--level 2 --gemm-size 64 --json")
        self.assertEqual({r["precision"] for r in results}, {"f32", "f64"})
        for result in results:
            operations = {"f32": 1_548_288, "f64": 6_193_152}[result["precision"]]
            done = result["times_perfect"] * result["ns_per_cell"] * result["gemm_gflops"]
            self.assertAlmostEqual(done / operations, 1)

    @needs("threadpoolctl")
    @needs("fmm3dpy")
    def test_fmm3d_runs_no_tighter_than_it_must(self):
        flags = "--n 5000 --scale-from 1000 --tolerance 1e-3 --threads 1 --json"
        compared, small, large = self.results("compare_fmm3d.py", flags)
        self.assertGreater(compared["fmm3d_eps"], 1e-3)
        for error in ("error", "fmm3d_error"):
            self.assertTrue(0 < compared[error] <= 1e-3, compared)
        self.assertEqual((small["n"], large["n"]), (1000, 10000))
        self.assertGreater(large["memory_growth"], 1)

    @needs("threadpoolctl")
    @needs("fmm3dpy")
    def test_fmm3d_sums_the_same_flows_and_waves(self):
        flags = "--n 2000 --tolerance 1e-2 --threads 1 --repeats 1 --no-scaling --json --kernel "
        for kernel in ("stokeslet", "helmholtz:3"):
            (compared,) = self.results("compare_fmm3d.py", flags + kernel)
            self.assertLessEqual(max(compared["error"], compared["fmm3d_error"]), 1e-2)


if __name__ == "__main__":
    unittest.main()
