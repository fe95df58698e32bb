"""Many systems in one `evaluate`, against each system's exact sums."""

from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, error, refused, uniform

SIZES = (40, 0, 1, 97, 2, 0, 33, 260)


def shuffled_ids(sizes: Any, seed: int = 0) -> Any:
    return np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))


def oblique(count: int, periods: Any = 3) -> Any:
    cells = np.eye(3) + uniform(9, count, 3, 3) / 4
    return cells * (np.arange(3) < np.reshape(periods, (-1, 1)))[..., None]


def neutral(ids: Any, *leading: int) -> Any:
    charges = uniform(2, *leading, len(ids))
    for system in set(ids):
        charges[..., ids == system] -= charges[..., ids == system].mean(-1, keepdims=True)
    return charges


def expect_each(
    backend: Backend,
    kernel: ff.Kernel,
    ids: Any,
    points: Any,
    charges: Any,
    cells: Any = None,
    targets: Any = None,
    target_ids: Any = None,
    dipoles: Any = None,
    tolerance: float = 1e-4,
    **options: Any,
) -> None:
    """The first axis of the inputs is that of the right-hand sides."""

    def put(array: Any) -> Any:
        return None if array is None else backend.put(array)

    found = ff.evaluate(
        kernel,
        put(points),
        put(charges),
        put(targets),
        dipoles=put(dipoles),
        batch=put(ids),
        target_batch=put(target_ids),
        period=cells,
        gradient=True,
        tolerance=tolerance,
        **options,
    )
    exact = {
        name: options[name] for name in ("exclude_self", "neutralise", "hessian") if name in options
    }
    receivers = ids if targets is None else target_ids
    for system in set(receivers):
        own, to = ids == system, receivers == system
        wanted = ff.direct_sum(
            kernel,
            points[own].astype(float),
            charges[:, own],
            None if targets is None else targets[to],
            dipoles=None if dipoles is None else dipoles[:, own],
            gradient=True,
            period=cells[system] if np.ndim(cells) == 3 else cells,
            **exact,
        )
        for got, want in zip(found, wanted, strict=True):
            difference = np.linalg.norm(backend.get(got)[:, to] - want)
            # A lone atom's fields may be 0.
            floor = 1e-10 * np.linalg.norm((charges if dipoles is None else dipoles)[:, own])
            assert difference <= max(tolerance * np.linalg.norm(want), floor), system


def test_systems_come_in_any_order(backend: Backend) -> None:
    ids = shuffled_ids(SIZES)
    expect_each(backend, ff.laplace(), ids, uniform(1, len(ids), 3), uniform(2, 2, len(ids)))


@pytest.mark.parametrize("periods", [3, 2, 1, (3, 2, 1, 0) * 2])
@pytest.mark.parametrize("tolerance", [1e-4, 1e-10])
def test_each_system_has_its_cell(solver_backend: Backend, periods: Any, tolerance: float) -> None:
    ids = shuffled_ids(SIZES)
    points, cells = 2 * uniform(1, len(ids), 3), oblique(len(SIZES), periods)
    dipoles = uniform(3, 2, len(ids), 3)
    expect_each(
        solver_backend,
        ff.laplace(),
        ids,
        points,
        neutral(ids, 2),
        cells,
        dipoles=dipoles,
        tolerance=tolerance,
        hessian=True,
    )


@pytest.mark.parametrize(
    ("kernel", "shape", "options"),
    [
        (ff.laplace(), (), {"neutralise": True}),
        (ff.stokeslet(), (3,), {}),
        (ff.yukawa(0.5), (), {}),
        (ff.yukawa(12), (), {}),
        (ff.gaussian(0.2), (), {"exclude_self": True}),
        (ff.helmholtz(2 + 9j), (), {}),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_periodic_kernels(
    solver_backend: Backend, kernel: ff.Kernel, shape: Any, options: Any, dtype: str
) -> None:
    ids = np.sort(shuffled_ids(SIZES[:-1]))
    points, charges = uniform(1, len(ids), 3).astype(dtype), uniform(2, 1, len(ids), *shape)
    expect_each(solver_backend, kernel, ids, points, charges, oblique(len(SIZES)), **options)


@pytest.mark.parametrize("cells", [None, (1.0, 1.5, 2.0), oblique(9)], ids=["open", "one", "each"])
def test_separate_targets(solver_backend: Backend, cells: Any) -> None:
    ids, target_ids = shuffled_ids(SIZES), shuffled_ids((5, 7, 0, 130, 1, 0, 0, 9, 4), 1)
    points, targets = uniform(1, len(ids), 3), uniform(4, len(target_ids), 3)
    expect_each(
        solver_backend,
        ff.yukawa(2),
        ids,
        points,
        uniform(2, 1, len(ids)),
        cells,
        targets,
        target_ids,
    )


@pytest.mark.parametrize("options", [{}, {"leaf_size": 16}])
def test_large_systems_mix_with_small(solver_backend: Backend, options: Any) -> None:
    ids = shuffled_ids((3, 25_000, 0, 700, 1))
    # Each keeps the tolerance, however weak it is beside the others.
    charges = uniform(2, 1, len(ids)) * np.array([1e-9, 1e-6, 1, 1e6, 1])[ids]
    expect_each(solver_backend, ff.laplace(), ids, uniform(1, len(ids), 3), charges, **options)


def test_molecules_mix_with_charged_crystals(solver_backend: Backend) -> None:
    ids, put = np.repeat([0, 1], 5), solver_backend.put
    points, charges = uniform(1, 10, 3), uniform(2, 10)
    for options in {}, {"leaf_size": 8}:
        found = ff.evaluate(
            ff.laplace(),
            put(points),
            put(charges),
            batch=ids,
            period=oblique(2, (3, 0)),
            neutralise=True,
            **options,
        )
        assert (
            error(
                solver_backend.get(found)[5:], ff.direct_sum(ff.laplace(), points[5:], charges[5:])
            )
            < 1e-4
        )


def test_sparse_ids_plane_points_and_anisotropy(solver_backend: Backend) -> None:
    ids = np.array([2**40, 5, 0])[shuffled_ids((30, 20, 10))]
    kernel = ff.matern(1.5, 0.7).with_anisotropy([[2, 1], [0, 1]])
    expect_each(
        solver_backend,
        kernel,
        ids,
        uniform(1, 60, 2),
        uniform(2, 1, 60),
        dipoles=uniform(3, 1, 60, 3),
    )


def test_points_a_lattice_vector_apart_coincide(solver_backend: Backend) -> None:
    ids, cells, points = np.repeat([0, 1], 6), oblique(2), uniform(1, 12, 3)
    points[7] = points[9] + cells[1, 0] - 2 * cells[1, 2]
    expect_each(solver_backend, ff.laplace(), ids, points, neutral(ids, 1), cells)


@pytest.mark.parametrize(
    ("kernel", "periods"), [(ff.laplace(), (3, 2, 1, 0) * 2), (ff.gaussian(0.2), 3)]
)
def test_virials(solver_backend: Backend, kernel: ff.Kernel, periods: Any) -> None:
    ids = shuffled_ids(SIZES)
    points, charges, cells = uniform(1, len(ids), 3), neutral(ids, 2), oblique(len(SIZES), periods)
    arrays = map(solver_backend.put, (points, charges))
    found = solver_backend.get(
        ff.evaluate(kernel, *arrays, batch=ids, period=cells, virial=True)[1]
    )
    for system, cell in enumerate(cells):
        own = ids == system
        exact = (
            ff.direct_sum(kernel, points[own], charges[:, own], period=cell, virial=True)[1]
            if own.any()
            else 0
        )
        assert np.linalg.norm(found[:, system] - exact) <= 1e-4 * np.linalg.norm(exact)


def test_softening_follows_its_points(solver_backend: Backend) -> None:
    ids = shuffled_ids((50, 70))
    points, charges, radii = uniform(1, 120, 3), uniform(2, 120), abs(uniform(3, 120))
    put, get = solver_backend.put, solver_backend.get
    found = get(
        ff.evaluate(ff.laplace(), put(points), put(charges), batch=ids, softening=put(radii))
    )
    for own in ids == 0, ids == 1:
        alone = ff.evaluate(ff.laplace(), points[own], charges[own], softening=radii[own])
        assert error(found[own], alone) < 1e-4


def test_host_arrays(solver_backend: Backend) -> None:
    ids = shuffled_ids((30, 0, 20_000))
    points, charges = uniform(1, len(ids), 3), uniform(2, 2, len(ids))
    options = {"device": solver_backend.device, "host_arrays": solver_backend.device == "cuda"}
    found = ff.evaluate(ff.laplace(), points, charges, batch=ids, **options)
    for own in ids == 0, ids == 2:
        assert (
            error(found[:, own], ff.direct_sum(ff.laplace(), points[own], charges[:, own])) < 1e-4
        )


def test_no_points_at_all(solver_backend: Backend) -> None:
    put, none = solver_backend.put, np.zeros(0, int)
    assert ff.evaluate(ff.laplace(), put(np.zeros((0, 3))), put(np.zeros(0)), batch=none).shape == (
        0,
    )
    found = ff.evaluate(
        ff.laplace(),
        put(np.zeros((0, 3))),
        put(np.zeros(0)),
        put(np.ones((2, 3))),
        batch=none,
        target_batch=[0, 1],
    )
    assert solver_backend.get(found).tolist() == [0, 0]


def test_nan_stays_in_its_system(solver_backend: Backend) -> None:
    ids, charges = np.repeat([0, 1], 5), np.where(np.arange(10) == 2, np.nan, 1)
    put = solver_backend.put
    found = solver_backend.get(
        ff.evaluate(ff.laplace(), put(uniform(1, 10, 3)), put(charges), batch=ids)
    )
    assert np.isnan(found[:2]).all()
    assert np.isfinite(found[5:]).all()


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (
            {"batch": [0, 0, 2, 2], "period": oblique(2)},
            "invalid_argument",
            r"batch\[2\] is 2, which has no cell",
        ),
        ({"period": np.zeros((0, 3, 3))}, "invalid_argument", "no cell"),
        ({"batch": [0, 0, -1, 1]}, "invalid_argument", r"batch\[2\] is -1"),
        ({"batch": [0, 0, 1]}, "invalid_argument", r"batch has shape \(3,\)"),
        ({"batch": [0.0, 0, 1, 1]}, "invalid_argument", "must hold integers"),
        (
            {"batch": [0, 1, 0, 1], "period": oblique(2)},
            "invalid_argument",
            "system 0: the net charge is 2",
        ),
        (
            {"period": [np.eye(3), np.ones((3, 3))]},
            "invalid_argument",
            "system 1: period is singular",
        ),
        ({"period": oblique(2, (3, 2)), "neutralise": True}, "unsupported", "system 1: neutralise"),
        ({"period": np.ones((2, 3))}, "invalid_argument", r"period has shape \(2, 3\)"),
        (
            {"batch": None, "period": oblique(2)},
            "invalid_argument",
            r"period has shape \(2, 3, 3\)",
        ),
        ({"target_batch": [0]}, "invalid_argument", "no separate targets"),
        ({"targets": np.ones((1, 3))}, "invalid_argument", "need ids too"),
        ({"virial": True}, "invalid_argument", "a period for each system"),
    ],
)
def test_refusals(solver_backend: Backend, options: Any, code: str, message: str) -> None:
    arrays = map(solver_backend.put, (uniform(1, 4, 3), np.array([1.0, -1, 1, -1])))
    with refused(code, message):
        ff.evaluate(ff.laplace(), *arrays, **{"batch": [0, 0, 1, 1]} | options)


def test_a_bad_point_is_named_by_the_callers_index(solver_backend: Backend) -> None:
    points = uniform(1, 4, 3)
    points[2, 1] = np.nan
    with refused("not_finite", r"sources\[2\]"):
        ff.evaluate(
            ff.laplace(), *map(solver_backend.put, (points, np.ones(4))), batch=[1, 1, 0, 0]
        )
