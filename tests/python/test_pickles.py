"""Kernels go to other processes, and stored ones open in every later version."""

import copy
import multiprocessing
import operator
import pickle
from pathlib import Path

import farfold as ff
import numpy as np
import pytest
from scipy import special
from support import lopsided, lopsided_kernel, refused

SKEW = [[2, 0.5, 0], [0, 1, 0], [0, 0, 3]]
POINT = (0.3, -0.4, 1.2)


def every_step(x, y, z, a, k):
    r = np.sqrt(x * x + y * y + z * z)
    wave = np.exp(1j * k * r) / r
    smooth = np.expm1(-r) + np.log(r) * np.log1p(r) - np.sin(x) * np.cos(y) + np.tanh(z) ** a
    rough = np.where(x > 0, np.minimum(x, y), np.maximum(y, z)) + abs(y)
    return [[wave, np.conj(wave).real * wave.imag], [smooth, rough * np.arctan(r)],
            [special.erf(r), special.erfc(r)]]  # fmt: skip


def kernels():
    """kernels_format_1.pickle holds these."""
    return [
        *(ff.laplace(), ff.yukawa(2), ff.gaussian(0.5), ff.plummer(0.1), ff.helmholtz(2 + 0.5j)),
        *(ff.stokeslet(), ff.stresslet(), ff.biot_savart(0.2), ff.matern(1.5, 2)),
        *(ff.multiquadric(0.3), ff.polyharmonic(2)),
        ff.radial_kernel(lambda r: np.exp(-r) / r, at_zero=3.0, name="screened"),
        ff.kernel(every_step, parameters=(1.5, 2 + 0.25j)),
        ff.matern(0.5, 1).with_anisotropy(SKEW).with_anisotropy(SKEW),
        lopsided_kernel(),
    ]


def expect_same(kernel, original):
    assert type(kernel) is ff.Kernel
    traits = operator.attrgetter("name", "homogeneity", "parity", "is_complex")
    assert traits(kernel) == traits(original)
    assert np.array_equal(kernel(*POINT), original(*POINT))


@pytest.mark.parametrize("original", kernels(), ids=lambda kernel: kernel.name)
def test_a_kernel_comes_back(original):
    expect_same(pickle.loads(pickle.dumps(original)), original)
    expect_same(copy.deepcopy(original), original)


class Scaled(ff.Kernel):
    def __init__(self, factor):
        self.factor = factor
        super().__init__(self.value)

    def value(self, x, y, z):
        return self.factor * x


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda k: pickle.loads(pickle.dumps(k))])
def test_a_subclass_keeps_its_attributes(duplicate):
    kernel = duplicate(Scaled(3))
    assert (type(kernel), kernel.factor, kernel(2, 0, 0)) == (Scaled, 3, 6)


def test_format_1_still_opens():
    stored = pickle.loads(Path(__file__).with_name("kernels_format_1.pickle").read_bytes())
    for kernel, original in zip(stored, kernels(), strict=True):
        expect_same(kernel, original)
    assert stored[12](*POINT) == pytest.approx(np.array(every_step(*POINT, 1.5, 2 + 0.25j)))
    assert stored[14](*POINT) == lopsided(*POINT)
    assert ff.direct_sum(stored[11], [POINT], [2.0]) == 6


def test_a_worker_process_takes_a_traced_lambda():
    kernel = ff.radial_kernel(lambda r, a: a / r, parameters=[6.5])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(kernel, POINT) == pytest.approx(5)


def test_a_later_format_is_refused():
    _, *rest = ff.laplace().__getstate__()
    with refused("unsupported", "pickled in format 2.*reads format 1"):
        ff.Kernel.__new__(ff.Kernel).__setstate__((2, *rest))
