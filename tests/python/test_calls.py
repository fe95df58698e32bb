"""Every call of a plan, on arrays that fit, that need converting, and that are wrong."""

import dataclasses
import gc
import sys
import weakref
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, coulomb, error, full_level, load_backend, refused, uniform

SOURCES, TARGETS = uniform(1, 30, 3) / 2 + 0.5, uniform(2, 3, 3)
CELLS = np.concatenate([full_level(1), full_level(2)])
KERNELS = {"real": ff.laplace(), "complex": ff.helmholtz(2.0), "vector": ff.stokeslet()}
IN_PLACE = ("m2m", "l2l")

Case = tuple[Any, Callable[..., Any], dict[str, tuple[int, ...]], tuple[str, ...]]
"""A plan, a method, the shapes of its array arguments, and its switches."""


def cases(backend: Backend, kernel: ff.Kernel, dtype: str) -> list[Case]:
    """Three targets make shapes such as (3, 3), whose axes are easy to confuse."""
    fmm = ff.Fmm(kernel, dtype=dtype, tolerance=1e-2)
    fmm.set_points(backend.put(SOURCES), backend.put(TARGETS))
    operators = ff.Operators(kernel, 1, order=2)
    lists = ff.Interactions.from_cells(CELLS, CELLS[:20])
    m2l = ff.M2L(operators, lists, dtype=dtype, device=backend.device)
    stages = ff.Stages(operators, (0, 0, 0), CELLS, dtype=dtype, device=backend.device)
    stages.set_points(SOURCES, (SOURCES * 2).astype(int) @ [4, 2, 1])

    parts = () if kernel.source_components == 1 else (3,)
    fields, cells = ("gradient", "hessian"), (len(CELLS), *parts, 8)

    def at(points: Any) -> dict[str, tuple[int, ...]]:
        return {"charges": (len(points), *parts), "dipoles": (len(points), *parts, 3)}

    return [
        (fmm, fmm.apply, at(SOURCES), (*fields, "far_field_only")),
        (fmm, fmm.apply_transposed, at(TARGETS), (*fields, "far_field_only")),
        (m2l, m2l.apply, {"multipoles": cells}, ("overwrite",)),
        (m2l, m2l.apply_transposed, {"at_targets": (20, *parts, 8)}, ("overwrite",)),
        (stages, stages.p2m, at(SOURCES), ()),
        (stages, stages.m2m, {"multipoles": cells}, ()),
        (stages, stages.l2l, {"locals_": cells}, ()),
        (stages, stages.l2p, {"locals_": cells}, fields),
    ]


def spoil(random: Any, array: Any) -> Any:
    """Mostly the array itself, or else one that needs converting or is wrong."""
    forms: list[Callable[[Any], Any]] = [
        lambda a: a[1:],
        lambda a: a[:0],
        lambda a: a[None],
        lambda a: a[..., None],
        lambda a: a.T,
        lambda a: a.ravel(),
        lambda a: a.real.astype(np.int32 if a.real.itemsize == 4 else np.int64),
        lambda a: a.astype(np.complex64),
        lambda a: a.real.astype(np.float64),
    ]
    return random.choice(forms)(array).copy() if random.random() < 0.15 else array


def outcome(backend: Backend, method: Any, arrays: dict[str, Any], switches: Any) -> Any:
    """The results on the host, or the error."""
    given = {
        name: tuple(map(backend.put, value)) if type(value) is tuple else backend.put(value)
        for name, value in arrays.items()
    }
    if method.__name__ not in IN_PLACE and backend.library == "strided":
        for name in given.keys() - {"out"}:
            given[name] = given[name].repeat(2, axis=-1)[..., ::2]
    try:
        results = method(**given, **switches)
    except ff.Error as failure:
        return failure.code, str(failure).replace("torch.", "")
    results = results if type(results) is tuple else (results,)
    assert all(map(backend.holds, results))
    if "out" in given:
        outs = given["out"] if type(given["out"]) is tuple else (given["out"],)
        assert all(result is out for result, out in zip(results, outs, strict=True))
    return [backend.get(result) for result in results]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_arrays_of_each_library_act_as_strided_ones_of_numpy_or_cupy(
    backend: Backend, kernel: str, dtype: str
) -> None:
    random = np.random.default_rng(7)
    plain = load_backend("numpy-cpu" if backend.device == "cpu" else "cupy-cuda")
    strided = dataclasses.replace(plain, library="strided")
    for plan, method, shapes, names in cases(backend, KERNELS[kernel], dtype):
        in_place, accepted = method.__name__ in IN_PLACE, 0
        for _ in range(16):
            leading = [(), (), (1,), (3,)][random.integers(4)]
            chosen = [name for name in shapes if len(shapes) == 1 or random.random() < 0.7]
            values = {name: random.random(leading + shapes[name]) for name in chosen}
            arrays = {name: spoil(random, a.astype(plan.dtype)) for name, a in values.items()}
            switches = {name: [False, True, 0, np.True_][random.integers(4)] for name in names}

            expected = outcome(strided, method, arrays, switches)
            if type(expected) is list and not in_place and random.random() < 0.4:
                outs = [spoil(random, 1 + result) for result in expected]
                arrays["out"] = outs[0] if random.random() < 1 / len(outs) ** 2 else tuple(outs)
                expected = outcome(strided, method, arrays, switches)
            if backend.library == "jax" and "out" in arrays:
                assert (
                    outcome(backend, method, arrays, switches)[0] == ff.ErrorCode.invalid_argument
                )
                continue
            if backend.library == "jax" and in_place:  # it works on a copy, so it converts
                ((name, array),) = arrays.items()
                if np.can_cast(array.dtype, plan.dtype, "same_kind"):
                    expected = outcome(strided, method, {name: array.astype(plan.dtype)}, {})
                else:
                    assert "must hold real" in outcome(backend, method, arrays, {})[1]
                    continue

            found = outcome(backend, method, arrays, switches)
            if type(expected) is tuple:
                assert found == expected
                continue
            for result, exact in zip(found, expected, strict=True):
                assert (result.shape, result.dtype) == (exact.shape, exact.dtype)
                assert np.linalg.norm(result - exact) <= 1e-5 * np.linalg.norm(exact)
            accepted += 1
        assert accepted > 0


def test_new_results_are_ordinary_arrays(mutable: Backend) -> None:
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(mutable.put(SOURCES))
    charges = mutable.put(uniform(3, 2, 30))
    results = fmm.apply(charges, gradient=True, hessian=True)
    assert fmm.apply(charges, gradient=True, hessian=True, out=results)[2] is results[2]
    results[0][:] *= 2
    assert error(mutable.get(results[0]), 2 * uniform(3, 2, 30) @ coulomb(SOURCES, SOURCES)) < 1e-13


def test_calls_keep_no_references(backend: Backend) -> None:
    fmm, points = ff.Fmm(ff.laplace()), backend.put(SOURCES)
    charges, wrong = backend.put(np.ones(30)), backend.put(np.ones((29, 3)))

    def counts() -> list[int]:
        fmm.set_points(points)
        with pytest.raises(ff.Error, match="dipoles has shape"):
            fmm.apply(charges, dipoles=wrong)
        results = list(map(weakref.ref, fmm.apply(charges, gradient=True)))
        if backend.library == "jax":
            gc.collect()  # only then does JAX let go of a call's operands
        assert [result() for result in results] == [None, None]
        return [sys.getrefcount(array) for array in (points, charges, wrong)]

    counts()
    assert counts() == counts()


def test_points_may_be_like_the_last_or_not(backend: Backend) -> None:
    fmm, charges = ff.Fmm(ff.laplace()), uniform(3, 30)

    def step(sources: Any, targets: Any = None) -> None:
        fmm.set_points(backend.put(sources), None if targets is None else backend.put(targets))
        ends = [sources, sources if targets is None else targets]
        matrix = coulomb(*(np.pad(end, [(0, 0), (0, 3 - end.shape[1])]) for end in ends))
        potential = backend.get(fmm.apply(backend.put(charges)))
        assert potential.dtype == np.result_type(*ends)
        assert error(potential, matrix @ charges) < 1e-5

    flat, single = SOURCES[:, :2].copy(), SOURCES.astype(np.float32)
    for ends in ([SOURCES], [2 * SOURCES], [SOURCES, TARGETS], [SOURCES, 2 * TARGETS]):
        step(*ends)
    fmm.set_targets(backend.put(SOURCES[:7] + 1))
    for ends in ([SOURCES, TARGETS], [SOURCES, TARGETS[:2]], [SOURCES], [flat, TARGETS]):
        step(*ends)
    for ends in ([3 * flat, TARGETS], [single], [3 * single], [SOURCES]):
        step(*ends)
    with refused("invalid_argument", r"sources has shape \(1, 30, 3\)"):
        fmm.set_points(backend.put(SOURCES[None]))
    with refused("not_finite", "finite"):
        fmm.set_points(backend.put(SOURCES * np.nan))

    step(SOURCES)
    first, fmm = fmm, fmm.linear()
    step(2 * SOURCES)
    step(3 * SOURCES)
    potential = backend.get(first.apply(backend.put(charges)))
    assert error(potential, coulomb(SOURCES, SOURCES) @ charges) < 1e-13


@pytest.mark.parametrize("method", ["set_points", "set_targets"])
def test_points_can_be_set_again_after_an_interrupt(
    method: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    fmm, charges = ff.Fmm(ff.laplace()), uniform(3, 30)
    fmm.set_points(SOURCES)
    take_counts = ff.Fmm._take_counts

    def interrupted(plan: ff.Fmm, *counts: int) -> None:
        take_counts(plan, *counts)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ff.Fmm, "_take_counts", interrupted)
        getattr(fmm, method)(TARGETS)
    fmm.set_points(SOURCES)
    assert error(fmm.apply(charges), coulomb(SOURCES, SOURCES) @ charges) < 1e-13


def test_near_pairs_follow_the_library_of_the_last_points() -> None:
    torch, fmm = load_backend("torch-cpu"), ff.Fmm(ff.laplace())
    for put in (np.array, torch.put, torch.put, np.array):
        fmm.set_points(put(SOURCES))
        assert type(fmm.near_pairs()[0]) is type(put(SOURCES))
