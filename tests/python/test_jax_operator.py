"""`evaluate` under JAX's `grad`, `jvp`, `jit` and `vmap`."""

import importlib
from typing import Any

import farfold as ff
import numpy as np
import pytest
from derivative_cases import CASES, CELL, IDS, Q, X, Y, dense_coulomb, dense_matern
from support import Backend, error, load_backend, refused, uniform


@pytest.fixture(params=["jax-cpu", "jax-cuda"])
def on(request: pytest.FixtureRequest) -> Backend:
    return load_backend(request.param)


def expect_close(jax: Any, found: Any, exact: Any, tolerance: float) -> None:
    for got, want in zip(jax.tree.leaves(found), jax.tree.leaves(exact), strict=True):
        assert error(np.asarray(got), np.asarray(want)) <= tolerance


@pytest.mark.parametrize("name", CASES)
def test_check_grads(on: Backend, name: str) -> None:
    """The rules are those of PyTorch's tests, so a few cases serve for the second order."""
    case, check_grads = CASES[name], importlib.import_module("jax.test_util").check_grads
    arguments = tuple(on.put(np.array(each)) for each in case.arguments)
    order = 2 if name in ("own points", "helmholtz", "batch with targets") else 1
    with on.module.default_device(arguments[0].device):
        check_grads(on.module.jit(case.function), arguments, order, eps=1e-6, rtol=1e-5, atol=1e-5)


def test_training_on_forces_through_the_far_field(on: Backend) -> None:
    jax = on.module
    x, q, weights = map(on.put, (uniform(1, 1200, 3), uniform(2, 1200), uniform(3, 1200, 3)))

    def gradients(potential: Any) -> Any:
        forces = jax.grad(lambda x, q: q @ potential(x, q))
        return jax.jit(forces)(x, q), jax.jit(
            jax.grad(lambda x, q: (weights * forces(x, q)).sum(), (0, 1))
        )(x, q)

    found = gradients(lambda x, q: ff.evaluate(ff.laplace(), x, q, leaf_size=8))
    expect_close(jax, found, gradients(lambda x, q: dense_coulomb(jax.numpy, x, q)[0]), 1e-4)


def test_transforms(on: Backend) -> None:
    jax = on.module
    x, q, y, length = (on.put(np.array(array)) for array in (X, Q, Y, 0.7))

    def fast(x: Any, q: Any, length: Any) -> Any:
        return ff.evaluate(ff.matern(1.5, length), x, q, y)

    def dense(x: Any, q: Any, length: Any) -> Any:
        return dense_matern(jax.numpy, x, y, length) @ q

    several = [jax.numpy.stack([each, 2 * each]) for each in (x, q, length)]
    transforms = [
        lambda f: jax.grad(lambda *a: f(*a).sum(), (0, 1, 2))(x, q, length),
        lambda f: jax.jit(jax.hessian(lambda *a: f(*a).sum(), (0, 2)))(x, q, length),
        lambda f: jax.vmap(f, (None, 1, None))(x, several[1].T, length),
        lambda f: jax.jit(jax.vmap(jax.grad(lambda *a: f(*a).sum(), (0, 1, 2))))(*several),
        lambda f: jax.linear_transpose(lambda q: f(x, q, length), q)(y[:, 0]),
        lambda f: jax.grad(
            jax.checkpoint(
                lambda s: jax.lax.scan(lambda s, q: (s + f(x, q, s).sum() / 99, 0), s, several[1])[
                    0
                ]
            )
        )(length),
    ]
    for transform in transforms:
        expect_close(jax, transform(fast), transform(dense), 1e-9)


def test_floats_need_no_x64(on: Backend) -> None:
    jax = on.module

    def energy(x: Any, q: Any, cells: Any, kappa: Any, ids: Any) -> Any:
        plain = ff.evaluate(ff.laplace(), x, q, batch=ids, period=cells, neutralise=True)
        return q @ (plain + ff.evaluate(ff.yukawa(kappa), x, q))

    gradient = jax.jit(jax.grad(energy, (0, 1, 2, 3)))
    arguments = [np.float32(each) for each in (X, Q, np.stack([CELL] * 3), 1.5)]
    exact = gradient(*(on.put(np.float64(each)) for each in arguments), on.put(IDS))
    with jax.enable_x64(False):
        found = gradient(*map(on.put, arguments), on.put(IDS))
    assert {each.dtype.name for each in found} == {"float32"}
    expect_close(jax, found, exact, 1e-4)


def test_what_cannot_be_differentiated_is_named(on: Backend) -> None:
    jax, x, q = on.module, on.put(X), on.put(Q)
    calls = {
        "softening": lambda h: ff.evaluate(ff.laplace(), x, q, softening=h),
        "far_field_only": lambda a: ff.evaluate(ff.laplace(), x, a * q, far_field_only=True),
        "parameter that requires grad or is traced": lambda s: ff.direct_sum(ff.gaussian(s), x, q),
    }
    for message, call in calls.items():
        with refused("unsupported", message):
            jax.grad(lambda value, call=call: call(value).sum())(0.5)
