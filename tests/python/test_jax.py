"""Calls that JAX traces, and what else is particular to its FFI."""

import gc
import importlib
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import (
    Backend,
    coulomb,
    coulomb_gradient,
    error,
    far_field,
    full_level,
    inverse_distance,
    load_backend,
    refused,
    uniform,
)

POINTS, TARGETS, CHARGES = uniform(1, 1200, 3), uniform(2, 300, 3), uniform(3, 1200)
MATRIX = coulomb(POINTS, POINTS)


@pytest.fixture(params=["jax-cpu", "jax-cuda"])
def backend(request: pytest.FixtureRequest) -> Any:
    loaded = load_backend(request.param)
    with loaded.module.default_device(loaded.put(0).device):
        yield loaded


def solver(backend: Backend) -> ff.Fmm:
    fmm = ff.Fmm(ff.laplace(), leaf_size=24)
    fmm.set_points(backend.put(POINTS))
    assert fmm.levels
    return fmm


@pytest.mark.parametrize(("function", "bound"), [(ff.evaluate, 1e-4), (ff.direct_sum, 1e-12)])
def test_sums_take_traced_points_and_charges(backend: Backend, function: Any, bound: float) -> None:
    options = {"leaf_size": 24} if function is ff.evaluate else {}

    @backend.module.jit
    def field(x: Any, q: Any, y: Any) -> Any:
        potential, gradient = function(ff.laplace(), 2 * x, q + 1, y, gradient=True, **options)
        return 3 * potential, gradient

    for factor in (1, 0.5):
        arrays = factor * POINTS / 2, factor * CHARGES - 1, TARGETS
        potential, gradient = field(*map(backend.put, arrays))
        assert backend.holds(potential)
        sources, charges = factor * POINTS, factor * CHARGES
        assert error(backend.get(potential), 3 * coulomb(sources, TARGETS) @ charges) < bound
        assert error(backend.get(gradient), coulomb_gradient(sources, TARGETS, charges)) < bound


@pytest.mark.parametrize("x64", [False, True])
def test_constants_mix_with_tracers(backend: Backend, x64: bool) -> None:
    jax, kernel = backend.module, ff.laplace()
    with jax.enable_x64(x64):
        points, charges = backend.put(POINTS), backend.put(CHARGES)
        for function, argument in (
            (lambda q: ff.evaluate(kernel, POINTS, q, dtype="float32"), charges),
            (lambda q: ff.evaluate(kernel, points, q), charges),
            (lambda x: ff.evaluate(kernel, x, CHARGES.tolist()), points),
            (lambda one: one * ff.evaluate(kernel, points, charges), 1),
        ):
            assert error(backend.get(jax.jit(function)(argument)), MATRIX @ CHARGES) < 1e-4


def test_a_complex_kernel_in_a_loop_and_a_batch(backend: Backend) -> None:
    jax, kernel = backend.module, ff.helmholtz(2.0)
    inverse = MATRIX[:50, :50]
    matrix = inverse * np.exp(2j / np.where(inverse > 0, inverse, 1))
    points, rows = backend.put(POINTS[:50]), uniform(4, 3, 50) + 0j

    def product(q: Any) -> Any:
        return ff.evaluate(kernel, points, q)

    cubed = jax.lax.fori_loop(0, 3, lambda _, q: product(q), backend.put(rows[0]))
    assert error(backend.get(cubed), matrix @ matrix @ matrix @ rows[0]) < 1e-4
    assert error(backend.get(jax.vmap(product)(backend.put(rows))), rows @ matrix) < 1e-4


def test_the_products_of_plans_are_traced(backend: Backend) -> None:
    jax, fmm, cells = backend.module, solver(backend), np.concatenate([*map(full_level, (1, 2))])
    for product in (fmm.apply, fmm.apply_transposed):
        assert error(backend.get(jax.jit(product)(backend.put(CHARGES))), MATRIX @ CHARGES) < 1e-4

    operators = ff.Operators(ff.laplace(), 1.0, order=2, tolerance=1e-12)
    m2l = ff.M2L(operators, ff.Interactions.from_cells(cells), device=backend.device)
    multipoles = uniform(5, len(cells), 8)
    exact = far_field(inverse_distance, 2, cells, cells, multipoles)
    assert error(backend.get(jax.jit(m2l.apply)(backend.put(multipoles))), exact) < 1e-11

    stages = ff.Stages(operators, (0, 0, 0), cells, device=backend.device)
    inside = POINTS / 2 + 0.5
    stages.set_points(inside, 8 + (inside * 4).astype(int) @ [16, 4, 1])

    def far(q: Any) -> Any:
        leaves = stages.p2m(q)
        return leaves, stages.l2p(stages.l2l(m2l.apply(stages.m2m(leaves))))

    charges = backend.put(CHARGES)
    for traced, eager in zip(jax.jit(far)(charges), far(charges), strict=True):
        assert error(backend.get(traced), backend.get(eager)) < 1e-13


def test_a_compiled_function_keeps_its_plan_and_no_longer(backend: Backend) -> None:
    jax, points, charges, plans = backend.module, backend.put(POINTS), backend.put(CHARGES), []

    def function(q: Any) -> Any:
        fmm = ff.Fmm(ff.laplace())
        fmm.set_points(points)
        plans.append(weakref.ref(fmm))
        return fmm.apply(q)

    with jax.checking_leaks():
        compiled = jax.jit(function).lower(charges).compile()
    del function
    jax.clear_caches()
    gc.collect()
    assert error(backend.get(compiled(charges)), MATRIX @ CHARGES) < 1e-4
    del compiled
    jax.clear_caches()
    gc.collect()
    assert [plan() for plan in plans] == [None]


def test_a_compiled_sum_keeps_a_kernels_function() -> None:
    jax = load_backend("jax-cpu").module
    points = load_backend("jax-cpu").put(POINTS[:20])
    for function in (ff.evaluate, ff.direct_sum):
        traced = jax.jit(lambda x, f=function: f(ff.Kernel(lambda x, y, z: 2.0), x, x[:, 0]))
        compiled = traced.lower(points).compile()
        del traced
        gc.collect()
        assert np.array(compiled(points)) == pytest.approx(2 * POINTS[:20, 0].sum())


def test_threads_share_a_compiled_function_with_eager_calls(backend: Backend) -> None:
    fmm, points = solver(backend), backend.put(POINTS)
    both = backend.module.jit(lambda q: fmm.apply(q) + ff.evaluate(ff.laplace(), points, q))

    def work(factor: int) -> Any:
        charges = backend.put(factor * CHARGES)
        return backend.get(both(charges) - fmm.apply(charges))

    with ThreadPoolExecutor(4) as pool:
        for factor, result in enumerate(pool.map(work, range(1, 13)), 1):
            assert error(result, factor * MATRIX @ CHARGES) < 1e-4


def test_errors_name_their_cause(backend: Backend) -> None:
    jax, fmm = backend.module, solver(backend)
    points, charges = backend.put(POINTS), backend.put(CHARGES)
    with refused("invalid_argument", r"charges has shape \(1199,\)"):
        jax.jit(fmm.apply)(charges[1:])
    with refused("unsupported", "out is given"):
        jax.jit(lambda x: ff.evaluate(ff.laplace(), x, CHARGES, out=CHARGES.copy()))(points)

    summed, applied = jax.jit(lambda x, q: ff.evaluate(ff.laplace(), x, q)), jax.jit(fmm.apply)
    summed(points, charges).block_until_ready()
    with pytest.raises(Exception, match=r"farfold: not_finite: .*sources"):
        summed(points * np.nan, charges).block_until_ready()
    assert error(backend.get(summed(points, charges)), MATRIX @ CHARGES) < 1e-4

    applied(charges).block_until_ready()
    fmm.set_points(2 * points)
    with pytest.raises(Exception, match="the plan has other points"):
        applied(charges).block_until_ready()


def test_derivatives_are_refused_and_a_rule_of_ones_own_works(backend: Backend) -> None:
    jax, fmm, charges = backend.module, solver(backend), backend.put(CHARGES)
    for function, argument in (
        (lambda q: fmm.apply(q).sum(), charges),
        (jax.jit(lambda x: ff.direct_sum(ff.laplace(), x, charges).sum()), backend.put(POINTS)),
    ):
        with refused("unsupported", "cannot be differentiated"):
            jax.grad(function)(argument)
    stopped = jax.grad(lambda q: q @ fmm.apply(jax.lax.stop_gradient(q)))(charges)
    assert error(backend.get(stopped), MATRIX @ CHARGES) < 1e-4

    product = jax.custom_vjp(lambda q: fmm.apply(q))
    product.defvjp(lambda q: (fmm.apply(q), None), lambda _, u: (fmm.apply_transposed(u),))
    gradient = jax.jit(jax.grad(lambda q: charges @ product(q)))(charges)
    assert error(backend.get(gradient), CHARGES @ MATRIX) < 1e-4


def test_a_callback_may_call_farfold() -> None:
    backend = load_backend("jax-cpu")
    jax, fmm, charges = backend.module, solver(backend), backend.put(CHARGES)
    potential = jax.jit(lambda q: jax.pure_callback(fmm.apply, charges, q))(charges)
    assert error(backend.get(potential), MATRIX @ CHARGES) < 1e-4


def test_another_layout_is_copied(backend: Backend) -> None:
    layouts = importlib.import_module("jax.experimental.layout")

    def by_columns(values: Any) -> Any:
        array = backend.put(values)
        wanted = layouts.Format(layouts.Layout((1, 0)), array.sharding)
        array = backend.module.device_put(array, wanted)
        assert array.format.layout.major_to_minor == (1, 0)
        return array

    fmm, rows = ff.Fmm(ff.laplace()), uniform(4, 2, len(POINTS))
    fmm.set_points(by_columns(POINTS))
    assert error(backend.get(fmm.apply(by_columns(rows))), rows @ MATRIX) < 1e-4


def test_libraries_and_devices_mix(backend: Backend) -> None:
    plain = load_backend("numpy-cpu" if backend.device == "cpu" else "cupy-cuda")
    points, out = load_backend("jax-cpu").put(POINTS), plain.put(np.zeros(len(POINTS)))
    assert ff.direct_sum(ff.laplace(), points, backend.put(CHARGES), out=out) is out
    assert error(plain.get(out), MATRIX @ CHARGES) < 1e-12
    potential = ff.direct_sum(ff.laplace(), backend.put(POINTS), CHARGES)
    assert type(potential) is np.ndarray and error(potential, MATRIX @ CHARGES) < 1e-12


def test_an_old_jax_is_refused() -> None:
    program = """
import sys, types, farfold as ff, pytest
jax = sys.modules["jax"] = types.SimpleNamespace(__version__="0.7.2", Array=type("Array", (), {}))
jax.core = types.SimpleNamespace(Tracer=type("Tracer", (), {}))
with pytest.raises(ff.Error, match="JAX is 0.7.2, but must be 0.8 or newer"):
    ff.evaluate(ff.laplace(), jax.Array(), [1.0])
"""
    subprocess.run([sys.executable, "-c", program], check=True)
