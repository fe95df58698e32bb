"""What is converted, what is borrowed, and what is refused."""

import functools
import pickle
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, coulomb, error, full_level, load_backend, need_gpu, refused, uniform

POINTS = np.random.default_rng(1).integers(0, 100, (40, 3)).astype(float)
CHARGES = np.arange(80.0).reshape(2, 40)
EXACT = CHARGES @ coulomb(POINTS, POINTS)


def solver(points: Any = POINTS) -> ff.Fmm:
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(points)
    return fmm


def read_only(array: Any) -> Any:
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def misaligned(array: Any) -> Any:
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


FORMS: dict[str, Callable[[Any], Any]] = {
    "list": lambda a: a.tolist(),
    "int64": lambda a: a.astype(np.int64),
    "uint8": lambda a: a.astype(np.uint8),
    "long double": lambda a: a.astype(np.longdouble),
    "big-endian": lambda a: a.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "misaligned": misaligned,
    "memoryview": memoryview,
    "unmasked": np.ma.array,
}


@pytest.mark.parametrize("form", FORMS)
def test_numpy_forms_are_converted(form: str) -> None:
    potential = solver(FORMS[form](POINTS)).apply(FORMS[form](CHARGES))
    assert type(potential) is np.ndarray
    assert error(potential, EXACT) < 1e-13


def test_each_library_converts_its_own(backend: Backend) -> None:
    fmm = solver(backend.put(POINTS.T.astype(np.int32, order="C")).T)
    for charges in (
        backend.put(CHARGES.T.copy()).T,
        backend.put(np.repeat(CHARGES, 2, axis=1))[:, ::2],
        backend.put(np.concatenate([EXACT, CHARGES]))[2:],
        backend.put(CHARGES.astype(np.int32)),
        backend.put(CHARGES.astype(np.float16)),
    ):
        assert error(backend.get(fmm.apply(charges)), EXACT) < 1e-13


def test_fitting_arrays_are_not_copied() -> None:
    fmm, charges = solver(), read_only(uniform(1, 2000, 40))
    out, foreign = np.empty(charges.shape), charges.astype(">f8")
    peaks = []
    for given in (charges, foreign):
        tracemalloc.start()
        fmm.apply(given, out=out)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < charges.nbytes / 10 and peaks[1] >= charges.nbytes


def test_the_extension_gets_the_callers_own_memory(mutable: Backend) -> None:
    charges = mutable.put(CHARGES)
    with refused("invalid_argument", "overlap"):
        solver(mutable.put(POINTS)).apply(charges, out=charges)


def test_wrong_inputs_are_refused(backend: Backend) -> None:
    fmm = solver(backend.put(POINTS))
    with refused("invalid_argument", "charges has dtype .*complex128, but must hold real"):
        fmm.apply(backend.put(CHARGES + 1j))
    for wrong in (CHARGES.T, CHARGES.ravel(), CHARGES[None], CHARGES[:0], np.array(1.0)):
        with refused("invalid_argument", r"charges has shape .*must have shape \(40,\)"):
            fmm.apply(backend.put(wrong.copy()))
    with refused("invalid_argument", r"sources has shape \(3, 40\), but must have shape \(n, 3\)"):
        fmm.set_points(backend.put(POINTS).T)
    with refused("invalid_argument", "cells has dtype .*float64, but must hold integers"):
        ff.Interactions.from_cells(backend.put(full_level(1) + 0.5))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros(80), r"out has shape \(80,\), but must have shape \(2, 40\)"),
        (np.zeros((2, 40), np.float32), "out has dtype float32"),
        (np.zeros((2, 40), ">f8"), "out has dtype >f8"),
        (np.zeros((2, 40), order="F"), "not contiguous"),
        (read_only(np.zeros((2, 40))), "not a writable array"),
        (np.zeros((2, 40)).tolist(), "not a writable array"),
        ((np.zeros((2, 40)),) * 2, "one array for each result"),
    ],
)
def test_an_out_that_does_not_fit_is_refused_untouched(out: Any, message: str) -> None:
    with refused("invalid_argument", message):
        solver().apply(CHARGES, out=out)
    assert not np.any(out)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solver().apply([[1, 2], [3]]), "charges is not an array of numbers"),
        (lambda: solver().apply(["1"] * 40), "must hold real numbers"),
        (lambda: solver().apply([None] * 40), "must hold real numbers"),
        (lambda: solver().apply(np.ma.masked_less(CHARGES, 1)), "masked entries"),
        (lambda: solver().apply(CHARGES, stream="fast"), "stream is 'fast'"),
        (lambda: solver().apply(CHARGES, stream=-1), "stream is -1"),
        (lambda: solver().near_pairs(dtype=float), "must be int32 or int64"),
        (lambda: ff.Fmm(ff.laplace()).apply(CHARGES), "call set_points"),
        (lambda: ff.Fmm(ff.laplace()).as_linear_operator(), "call set_points"),
        (lambda: ff.Fmm(ff.laplace), "must be a farfold.Kernel"),  # type: ignore[arg-type]
        (lambda: ff.Fmm(ff.laplace(), tolerance=-1), "tolerance"),
        (lambda: ff.Fmm(ff.laplace(), dtype="complex128"), "must be float32 or float64"),
        (lambda: ff.Fmm(ff.laplace(), device="tpu"), "device is 'tpu'"),
        (lambda: ff.Fmm(ff.laplace(), order=2**40), "order is 1099511627776"),
        (lambda: ff.yukawa(1j), "kappa is 1j"),  # type: ignore[arg-type]
        (lambda: ff.gaussian(0), "sigma"),
        (lambda: ff.Interactions.from_pairs(full_level(2), [0], [63], base=2), "base is 2"),
        (lambda: ff.Interactions.from_pairs(full_level(2), [0], [2**32 + 63]), "4294967359"),
        (lambda: ff.Operators.from_matrices(np.zeros((8, 216, 9, 9)), None, [1]), r"order\^3"),
    ],
)
def test_wrong_arguments_are_named(call: Callable[[], object], message: str) -> None:
    with refused("invalid_argument", message):
        call()


def test_errors_carry_their_code_through_pickle() -> None:
    with pytest.raises(ff.Error) as caught:
        ff.Fmm(ff.laplace(), device=f"cuda:{ff.cuda_count()}")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, str(copy)) == (
        ff.Error,
        ff.ErrorCode.no_device,
        str(caught.value),
    )
    with refused("unreachable_tolerance", "tolerance"):
        ff.evaluate(ff.laplace(), POINTS.astype(np.float32), CHARGES, tolerance=1e-10)


@pytest.mark.parametrize("name", ["torch-cpu", "torch-cuda"])
def test_torch_autograd_is_never_cut_silently(name: str) -> None:
    backend = load_backend(name)
    torch, fmm = backend.module, solver(backend.put(POINTS))
    charges = backend.put(CHARGES).requires_grad_()
    with refused("unsupported", "charges requires grad"):
        fmm.apply(charges)
    with torch.no_grad():
        out = fmm.apply(charges)
    assert error(backend.get(out), EXACT) < 1e-13
    loss = (charges * out).sum()
    fmm.apply(charges.detach(), out=out)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with refused("unsupported", "charges has a tangent"):
        torch.func.jvp(fmm.apply, (charges.detach(),), (charges.detach(),))


def test_torch_views_and_modes() -> None:
    torch, fmm = load_backend("torch-cpu").module, solver()
    charges = torch.tensor(CHARGES)
    assert error(fmm.apply(torch._neg_view(charges)).numpy(), -EXACT) < 1e-13
    assert error(fmm.apply(charges.bfloat16()).numpy(), EXACT) < 1e-13
    with torch.inference_mode():
        assert error(fmm.apply(charges, out=torch.empty_like(charges)).numpy(), EXACT) < 1e-13
    with refused("unsupported", "sparse"):
        fmm.apply(charges.to_sparse())
    with refused("wrong_memory", "meta"):
        fmm.apply(charges.to("meta"))


@pytest.mark.parametrize("name", ["jax-cpu", "jax-cuda"])
def test_jax_arrays_stay_immutable(name: str) -> None:
    backend = load_backend(name)
    jax, fmm, charges = backend.module, solver(backend.put(POINTS)), backend.put(CHARGES)
    first, second = fmm.apply(charges), fmm.apply(-charges)
    assert error(backend.get(first - second), 2 * EXACT) < 1e-13
    assert error(backend.get(fmm.apply(charges.astype("bfloat16"))), EXACT) < 1e-13
    stages = ff.Stages(
        ff.Operators(ff.laplace(), 1, order=2),
        (0, 0, 0),
        backend.put(np.array([[0] * 4, [1, 0, 0, 0]])),
    )
    ones = backend.put(np.ones((2, 8)))
    assert float(stages.m2m(ones).sum()) == pytest.approx(24) and float(ones.sum()) == 16
    with refused("invalid_argument", "immutable"):
        fmm.apply(charges, out=first)
    with refused("unsupported", "traced"):
        jax.jit(fmm.set_points)(backend.put(POINTS))


@pytest.mark.parametrize("name", ["jax-cpu", "jax-cuda"])
def test_jax_without_64_bits(name: str) -> None:
    backend = load_backend(name)
    with backend.module.enable_x64(False):
        fmm = solver(backend.put(POINTS.astype(np.int32)))
        assert error(backend.get(fmm.apply(backend.put(CHARGES))), EXACT) < 1e-6
        assert backend.get(fmm.near_pairs()[0])[-1] == 1600
        assert ff.Interactions.from_cells(backend.put(full_level(2))).pair_count == 3096
        fmm.set_points(backend.put(POINTS), POINTS)
        with refused("unsupported", "jax_enable_x64"):
            fmm.apply(backend.put(CHARGES))


@pytest.mark.parametrize("name", ["jax-cpu", "jax-cuda"])
def test_jax_results_never_share_memory(name: str) -> None:
    backend = load_backend(name)
    fmm = solver(backend.put(POINTS))
    results = [fmm.apply(backend.put(factor * CHARGES)) for factor in range(1, 71)]
    for factor, result in enumerate(results, 1):
        assert error(backend.get(result), factor * EXACT) < 1e-13
    for array in backend.module.live_arrays(results[0].device.platform):
        if array.shape == EXACT.shape:
            array.delete()
    assert error(backend.get(fmm.apply(backend.put(CHARGES))), EXACT) < 1e-13


@pytest.mark.parametrize("name", ["jax-cpu", "jax-cuda"])
def test_jax_results_outlast_their_readers(name: str) -> None:
    backend = load_backend(name)
    jax, fmm = backend.module, solver(backend.put(POINTS))

    @functools.partial(jax.jit, donate_argnums=0)
    def slowly(potential: Any, matrix: Any) -> Any:
        for _ in range(10):
            matrix = matrix @ matrix
        return potential * matrix[0, 0]

    identity = backend.put(np.eye(2048 if name == "jax-cuda" else 256))
    charges = [backend.put(factor * CHARGES) for factor in range(1, 9)]
    results = [slowly(fmm.apply(given), identity) for given in charges]
    for factor, result in enumerate(results, 1):
        assert error(backend.get(result), factor * EXACT) < 1e-13


def test_jax_may_free_results_while_python_exits() -> None:
    load_backend("jax-cpu")
    program = """
import jax, farfold as ff
jax.config.update("jax_platforms", "cpu")
fmm, matrix = ff.Fmm(ff.laplace()), jax.numpy.eye(400)
fmm.set_points(matrix[:, :3])
slowly = jax.jit(lambda u, m: u * (m @ m @ m @ m @ m)[0, 0])
results = [slowly(fmm.apply(matrix[0]), matrix) for _ in range(40)]
"""
    for _ in range(4):
        subprocess.run([sys.executable, "-c", program], check=True)


def test_only_plans_with_host_arrays_suggest_them() -> None:
    need_gpu()
    operators, cells = ff.Operators(ff.laplace(), 1, order=2), full_level(2)
    with refused("wrong_memory", "host_arrays=True$"):
        ff.M2L(operators, ff.Interactions.from_cells(cells), device="cuda").apply(np.ones((64, 8)))
    with refused("wrong_memory", "move it$"):
        ff.Stages(operators, (0, 0, 0), cells, device="cuda").l2l(np.ones((64, 8)))
