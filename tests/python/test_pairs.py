"""Exclusions and softening, against dense sums that subtract nothing."""

import itertools
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import Backend, error, load_backend, lopsided, lopsided_kernel, refused, uniform

TYPES = [("f4", 1e-4), ("f8", 1e-4), ("f8", 1e-7)]
"""Points and arithmetic in float, only the arithmetic, and neither."""

CELLS = [np.diag([2.0, 2.0, 2.0]), np.array([[2, 0, 0], [0.7, 2.1, 0], [-0.5, 0.6, 2.3]])]
"""One that is tiled, and one whose images are copies."""

PLAIN = {-1: 1.0}
OUTER = {-1: -1 / 15, 0: 16 / 5, 2: -32 / 3, 3: 16, 4: -48 / 5, 5: 32 / 15}
INNER = {0: 14 / 5, 2: -16 / 3, 4: 48 / 5, 5: -32 / 5}
"""The pieces of the spline's potential, by powers of r / h."""


def radial(r: Any, h: Any, order: int) -> Any:
    """(-1/r d/dr)^order of the softened 1 / r. At distance zero it has only its constant part."""
    unit = np.where(h > 0, h, 1)
    u = r / unit
    result = np.zeros(r.shape)
    for piece, where in ((PLAIN, r >= h), (OUTER, r < h), (INNER, 2 * r < h)):
        for _ in range(order):
            piece = {n - 2: -n * factor for n, factor in piece.items() if n != 0}
        inverse = 1 / np.where(u[where] > 0, u[where], np.inf)
        result[where] = sum(
            factor * (u[where] ** n if n >= 0 else inverse**-n) for n, factor in piece.items()
        )
    return result / unit ** (2 * order + 1)


def dense(gaps: Any, h: Any, weights: Any, dipoles: Any = None) -> list[Any]:
    """The potential and the gradient, and with dipoles the Hessian, from [target, source]."""
    r = np.linalg.norm(gaps, axis=2)
    b = [radial(r, h + 0 * r, order) for order in range(2 if dipoles is None else 4)]
    a = [weights * each for each in b]
    if dipoles is None:
        return [a[0].sum(1), -np.einsum("ts,tsi->ti", a[1], gaps)]
    along = (gaps * dipoles).sum(2)
    a = [a[n] + along * b[n + 1] for n in range(3)]
    gradient = np.einsum("ts,tsi->ti", b[1], dipoles) - np.einsum("ts,tsi->ti", a[1], gaps)
    mixed = np.einsum("ts,tsi,tsj->tij", b[2], dipoles, gaps)
    hessian = np.einsum("ts,tsi,tsj->tij", a[2], gaps, gaps) - mixed - mixed.swapaxes(1, 2)
    hessian -= a[1].sum(1)[:, None, None] * np.eye(3)
    return [a[0].sum(1), gradient, hessian[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]]


def scales_of(n: int, pairs: Any = None, scales: Any = 0) -> Any:
    matrix = 1 - np.eye(n)
    if pairs is not None:
        matrix[pairs[:, 0], pairs[:, 1]] = matrix[pairs[:, 1], pairs[:, 0]] = scales
    return matrix


def open_sums(x: Any, q: Any, h: Any = 0, pairs: Any = None, scales: Any = 0) -> list[Any]:
    """At the first 300 points."""
    h = h + np.zeros(len(x))
    weights = scales_of(len(x), pairs, scales)[:300] * q
    return dense(x[:300, None] - x, np.maximum.outer(h[:300], h), weights)


def assert_near(backend: Backend, results: Any, exact: list[Any], tolerance: float) -> None:
    for result, wanted in zip(results, exact, strict=True):
        assert error(backend.get(result)[: len(wanted)], wanted) < tolerance


def rounded(values: Any, dtype: str) -> Any:
    return values.astype(dtype).astype(float)


def molecules(count: int, size: float) -> tuple[Any, Any]:
    """Three points each, with their three pairs."""
    x = uniform(1, count, 1, 3) + size * uniform(2, count, 3, 3)
    pairs = 3 * np.arange(count)[:, None, None] + np.array([[0, 1], [2, 0], [1, 2]])
    return x.reshape(-1, 3), pairs.reshape(-1, 2)


def plan(backend: Backend, x: Any, dtype: str, h: Any = None, **options: Any) -> ff.Fmm:
    fmm = ff.Fmm(options.pop("kernel", ff.laplace()), **{"leaf_size": 24, **options})
    fmm.set_points(backend.put(x.astype(dtype)), softening=h)
    return fmm


@pytest.mark.parametrize("size", [3e-2, 1e-3, 1e-6])
@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
def test_the_tolerance_is_of_what_remains(
    solver_backend: Backend, dtype: str, tolerance: float, size: float
) -> None:
    x, pairs = molecules(500, size)
    x, q = rounded(x, dtype), rounded(uniform(3, len(x)), dtype)
    distant = np.array([[0, 700], [901, 5], [7, 1400]])
    pairs, scales = np.r_[pairs, distant], np.r_[np.zeros(len(pairs)), 0, 0.5, -2]
    fmm = plan(solver_backend, x, dtype, tolerance=tolerance)
    fmm.set_exclusions(np.r_[pairs, pairs[:9, ::-1]], np.r_[scales, scales[:9]])
    charges = solver_backend.put(q.astype(dtype))
    exact = open_sums(x, q, 0, pairs, scales)
    results = fmm.apply(charges, gradient=True)
    assert_near(solver_backend, results, exact, tolerance)
    assert fmm.estimate_error(charges, results).gradient < tolerance
    assert_near(solver_backend, [fmm.linear().apply_transposed(charges)], exact[:1], tolerance)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nothing_remains_of_one_molecule(solver_backend: Backend, dtype: str) -> None:
    fmm = ff.Fmm(ff.laplace(), tolerance=1e-4)
    fmm.set_exclusions(list(itertools.combinations(range(40), 2)))
    fmm.set_points(solver_backend.put(uniform(1, 40, 3).astype(dtype)))
    for field in fmm.apply(solver_backend.put(uniform(2, 40).astype(dtype)), gradient=True):
        assert not solver_backend.get(field).any()


def test_a_tight_pair_that_is_not_excluded_still_acts(solver_backend: Backend) -> None:
    x, pairs = molecules(400, 1e-7)
    pairs, scales = pairs[1:], np.r_[0, 0, 0.5, np.zeros(len(pairs) - 4)]
    fmm, q = plan(solver_backend, x, "f8", tolerance=1e-4), uniform(3, len(x))
    fmm.set_exclusions(pairs, scales)
    results = [solver_backend.get(each) for each in fmm.apply(solver_backend.put(q), gradient=True)]
    for result, exact in zip(results, open_sums(x, q, 0, pairs, scales), strict=True):
        assert error(result[:6], exact[:6]) < 1e-4
        assert error(result[6:300], exact[6:]) < 1e-3


KERNELS = {
    "gaussian": lambda: ff.gaussian(0.3),
    "helmholtz": lambda: ff.helmholtz(2),
    "stokeslet": ff.stokeslet,
    "stretched": lambda: ff.matern(1.5, 0.5).with_anisotropy(np.diag([1, 2, 0.7])),
    "lopsided": lambda: ff.kernel(lopsided),
}


@pytest.mark.parametrize("name", KERNELS)
def test_exclusions_serve_every_kernel(solver_backend: Backend, name: str) -> None:
    kernel, x = KERNELS[name](), uniform(1, 600, 3)
    x[1], x[3], x[10:20] = x[0], x[2] + 1e-3, x[10]
    pairs = np.array([[0, 1], [2, 3], [4, 4], [5, 300], [11, 17], [12, 6]])
    scales = np.array([0, 0.25, 0.5, 0, 0.75, 3])
    shape = (2, 600, 3) if name == "stokeslet" else (2, 600)
    q = uniform(2, *shape) + (1j * uniform(3, *shape) if name == "helmholtz" else 0)

    def sums(sources: Any, targets: Any) -> list[Any]:
        return list(ff.direct_sum(kernel, x[sources], q[:, sources], x[targets], gradient=True))

    exact = sums(slice(None), slice(None))
    for pair, scale in zip(pairs, scales, strict=True):
        for i, j in {tuple(pair), tuple(pair[::-1])}:
            for whole, term in zip(exact, sums([j], [i]), strict=True):
                whole[:, [i]] += (scale - 1) * term
    fmm = plan(solver_backend, x, "f8", kernel=kernel, tolerance=1e-3)
    fmm.set_exclusions(pairs, scales)
    results = fmm.apply(solver_backend.put(q), gradient=True)
    for result, wanted in zip(results, exact, strict=True):
        assert error(solver_backend.get(result), wanted) < 1e-3
        assert error(solver_backend.get(result)[:, :20], wanted[:, :20]) < 3e-3


def test_exclusions_serve_a_plain_callable() -> None:
    x, q, pairs = uniform(1, 30, 3), uniform(2, 30), np.array([[3, 7], [9, 0]])
    fmm = ff.Fmm(lopsided_kernel())
    fmm.set_exclusions(pairs, 0.25)
    fmm.set_points(x)
    matrix = lopsided(*(x[:, None] - x + np.eye(30)[..., None]).transpose(2, 0, 1))
    assert error(fmm.apply(q), matrix * scales_of(30, pairs, 0.25) @ q) < 1e-12


def test_exclude_self_leaves_nothing_to_scale(solver_backend: Backend) -> None:
    x, q = uniform(1, 50, 3), uniform(2, 50)
    fmm = plan(solver_backend, x, "f8", kernel=ff.gaussian(1), exclude_self=True, leaf_size=64)
    fmm.set_exclusions([(4, 4)], 0.5)
    exact = ff.direct_sum(ff.gaussian(1), x, q, exclude_self=True)
    assert error(solver_backend.get(fmm.apply(solver_backend.put(q))), exact) < 1e-12


def radii_of(name: str, x: Any) -> Any:
    h = 0.3 * 1e-3 ** np.abs(uniform(4, len(x)))
    if name == "few huge":
        h[[5, 200, 2000]] = 50, 3, 1e3
    elif name == "all wide":
        h += 2.5
    elif name == "binaries":
        x[1:400:2] = x[:400:2] + 1e-7 * uniform(5, 200, 3)
        h[:400:2], h[1:400:2], h[500:900] = 0, 0.05, 0
    elif name == "heaps":
        x[1], x[10:60], x[60:70] = x[0], x[10], x[10] + 1e-6
        h[10:20], h[60:70] = 0, 0.1
    elif name == "clump":
        x[100:700] = x[100] + 1e-6 * uniform(5, 600, 3)
        h[100:700] = 0.1
    return h


@pytest.mark.parametrize("name", ["mixed", "few huge", "all wide", "binaries", "heaps", "clump"])
@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
def test_softening_keeps_the_tolerance(
    solver_backend: Backend, dtype: str, tolerance: float, name: str
) -> None:
    x, q = uniform(1, 2500, 3), rounded(1 + uniform(2, 2500), dtype)
    h = radii_of(name, x)
    x = rounded(x, dtype)
    fmm = plan(solver_backend, x, dtype, h, tolerance=tolerance)
    charges = solver_backend.put(q.astype(dtype))
    results = fmm.apply(charges, gradient=True)
    assert_near(solver_backend, results, open_sums(x, q, h), tolerance)
    for first, again in zip(results, fmm.apply(charges, gradient=True), strict=True):
        assert (solver_backend.get(first) == solver_backend.get(again)).all()


@pytest.mark.parametrize("length", [1e-40, 1.0, 1e40])
def test_a_pair_far_within_its_radius(solver_backend: Backend, length: float) -> None:
    x, q = length * np.array([[0, 0, 0], [1e-9, 0, 0], [1e-9, 0, 0]]), np.array([1.0, 2, 4])
    arrays = map(solver_backend.put, (x, q))
    results = ff.evaluate(ff.laplace(), *arrays, softening=length, gradient=True)
    assert_near(solver_backend, results, open_sums(x, q, length), 1e-12)
    assert solver_backend.get(results[0])[0] == pytest.approx(6 * 2.8 / length)


def test_softening_and_exclusions_with_all_fields(solver_backend: Backend) -> None:
    x, pairs = molecules(150, 1e-5)
    n, put = len(x), solver_backend.put
    h, q, v = 0.4 * uniform(3, n).clip(0), uniform(4, 2, n), uniform(5, 2, n, 3)
    scales = np.where(h[pairs].max(1) > 0, 0.5, 0)
    fmm = plan(solver_backend, x, "f8", h, tolerance=1e-5)
    fmm.set_exclusions(pairs, scales)
    results = fmm.apply(put(q), dipoles=put(v), gradient=True, hessian=True)
    weights = scales_of(n, pairs, scales)
    for rhs in range(2):
        dipoles = weights[..., None] * v[rhs]
        exact = dense(x[:, None] - x, np.maximum.outer(h, h), weights * q[rhs], dipoles)
        assert_near(solver_backend, [each[rhs] for each in results], exact, 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
def test_separate_targets_have_no_radius(
    solver_backend: Backend, dtype: str, tolerance: float
) -> None:
    x, h = rounded(uniform(1, 2500, 3), dtype), 0.01 + 0.3 * uniform(2, 2500) ** 2
    h[7] = 20
    fmm = plan(solver_backend, x, dtype, h, tolerance=tolerance, right_hand_sides=2)
    for reach in (1, 3):
        y = rounded(np.r_[x[:20], x[20:40] + 1e-7, reach * uniform(3, 100, 3)], dtype)
        fmm.set_targets(solver_backend.put(y.astype(dtype)))
        for product, gaps, radii in (
            (fmm.apply, y[:, None] - x, h),
            (fmm.apply_transposed, x[:, None] - y, h[:, None]),
        ):
            q = rounded(uniform(4, 2, gaps.shape[1]), dtype)
            results = product(solver_backend.put(q.astype(dtype)), gradient=True)
            exact = dense(gaps, radii, q[1])
            assert_near(solver_backend, [each[1] for each in results], exact, tolerance)


def periodic_sums(x: Any, q: Any, h: Any, cell: Any, pairs: Any) -> list[Any]:
    """At the first 60 points, where no pair is tight. Those that are excluded count half."""
    exact = list(ff.direct_sum(ff.laplace(), x, q, x[:60], period=cell, gradient=True))
    images = np.array(list(itertools.product(range(-2, 3), repeat=3))) @ cell
    gaps = x[:60, None] - x
    gaps = gaps - np.rint(gaps @ np.linalg.inv(cell)) @ cell + images[:, None, None]
    nearest, radii = (gaps**2).sum(3).argmin(0), np.maximum.outer(h[:60], h)
    for index, image in enumerate(gaps):
        weights = np.where(nearest == index, scales_of(len(x), pairs, 0.5)[:60], 1) * q
        for whole, soft, plain in zip(
            exact, dense(image, radii, weights), dense(image, 0, q), strict=True
        ):
            whole += soft - plain
    return exact


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("softens", [False, True])
@pytest.mark.parametrize(("tolerance", "leaf_size"), [(1e-4, 24), (1e-6, 24), (1e-6, None)])
def test_periodic_boxes(
    solver_backend: Backend, tolerance: float, leaf_size: int | None, softens: bool, cell: Any
) -> None:
    """Each point has an excluded twin, which the exact sums see at the same place."""
    x = np.repeat(uniform(1, 150, 3), 2, axis=0)
    q = uniform(2, 300) - uniform(2, 300).mean()
    h = softens * np.r_[1.7, 0, 2.2, 0.4 * uniform(3, 297).clip(0)]
    twins, halved = np.arange(300).reshape(-1, 2), np.c_[np.arange(60), np.arange(100, 160)]
    exact = periodic_sums(x, q, h, cell, halved)
    radii = np.repeat(h[twins].max(1), 2)[:60]
    exact[0] -= 2.8 / np.where(radii > 0, radii, np.inf) * q[twins[:30, ::-1].ravel()]
    x = x + 1e-10 * uniform(4, 300, 3) + np.rint(2 * uniform(5, 300, 3)) @ cell
    fmm = plan(solver_backend, x, "f8", h, period=cell, tolerance=tolerance, leaf_size=leaf_size)
    fmm.set_exclusions(np.r_[twins, halved], np.r_[np.zeros(150), np.full(60, 0.5)])
    results = fmm.apply(solver_backend.put(q), gradient=True)
    assert_near(solver_backend, results, exact, tolerance)


@pytest.mark.parametrize("cell", [None, *CELLS])
def test_each_pair_is_corrected_in_its_own_part(solver_backend: Backend, cell: Any) -> None:
    x, pairs = molecules(200, 1e-3)
    n, get = len(x), solver_backend.get
    pairs = np.r_[pairs, np.c_[np.arange(100), np.arange(300, 400)]]
    h, q = 0.9 * uniform(3, n).clip(0), uniform(4, n) - uniform(4, n).mean()
    fmm = plan(
        solver_backend, x, "f8", h, period=cell, tolerance=1e-5, leaf_size=8, near_radius=0.2
    )
    fmm.set_exclusions(pairs)
    offsets, columns = map(get, fmm.near_pairs())
    is_near = np.zeros((n, n))
    is_near[np.repeat(np.arange(n), np.diff(offsets)), columns] = 1
    gaps = x[:, None] - x
    if cell is not None:
        images = gaps + (np.array(list(np.ndindex(3, 3, 3))) - 1)[:, None, None] @ cell
        gaps = np.take_along_axis(images, (images**2).sum(3).argmin(0)[None, ..., None], 0)[0]
    near = dense(gaps, np.maximum.outer(h, h), is_near * scales_of(n, pairs) * q)[0]
    whole = get(fmm.apply(solver_backend.put(q)))
    assert error(get(fmm.apply(solver_backend.put(q), far_field_only=True)) + near, whole) < 1e-5


@pytest.mark.parametrize("cell", [None, *CELLS])
@pytest.mark.parametrize("softens", [False, True])
def test_the_virial_is_the_slope_of_the_energy(
    solver_backend: Backend, softens: bool, cell: Any
) -> None:
    x, pairs = molecules(400, 0.03)
    pairs, q = np.r_[pairs, [[0, 100], [5, 333]]], uniform(3, 1200) - uniform(3, 1200).mean()
    strain, charges = uniform(5, 3, 3), solver_backend.put(q)
    fmm = ff.Fmm(ff.laplace(), tolerance=1e-6, leaf_size=24)
    fmm.set_exclusions(pairs, 0.25 * (np.arange(len(pairs)) % 7 == 0))

    def energy(step: float) -> float:
        matrix = np.eye(3) + step * strain
        fmm.set_period(None if cell is None else cell @ matrix)
        radii = softens * np.r_[1.5, 0.3 * uniform(4, 1199).clip(0)]
        fmm.set_points(solver_backend.put(x @ matrix), softening=radii)
        return float(q @ solver_backend.get(fmm.apply(charges))) / 2

    energy(0)
    virial = solver_backend.get(fmm.virial(charges))
    slope = (energy(1e-3) - energy(-1e-3)) / 2e-3
    assert abs((virial * strain).sum() + slope) < 1e-4 * np.linalg.norm(virial)
    assert error(virial, virial.T) < 1e-5


def test_host_arrays_pass_through_cuda() -> None:
    load_backend("cupy-cuda")
    x, pairs = molecules(500, 1e-3)
    q, h = uniform(3, len(x)), 0.2 * uniform(4, len(x)).clip(0)
    fmm = ff.Fmm(ff.laplace(), device="cuda", host_arrays=True, tolerance=1e-5, leaf_size=24)
    fmm.set_exclusions(pairs)
    fmm.set_points(x, softening=h)
    assert error(fmm.apply(q)[:300], open_sums(x, q, h, pairs)[0]) < 1e-5


def test_a_cuda_graph_captures_the_corrections() -> None:
    backend = load_backend("cupy-cuda")
    x, pairs = molecules(900, 1e-3)
    q, h = uniform(3, len(x)), np.r_[9, 0.2 * uniform(4, len(x) - 1).clip(0)]
    fmm = plan(backend, x, "f8", h, tolerance=1e-5)
    fmm.set_exclusions(pairs)
    charges = backend.put(2 * q)
    out = fmm.apply(charges)
    with backend.module.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        fmm.apply(charges, out=out)
        graph = stream.end_capture()
        charges /= 2
        graph.launch()
        stream.synchronize()
    assert_near(backend, [out], open_sums(x, q, h, pairs)[:1], 1e-5)


def test_what_is_refused_is_named_and_changes_nothing(solver_backend: Backend) -> None:
    x, q, put = uniform(1, 100, 3), uniform(2, 100), solver_backend.put
    pairs = np.array([[0, 1], [99, 2]])
    fmm = plan(solver_backend, x, "f8", 0.5)
    fmm.set_exclusions(pairs)
    for code, message, call in [
        ("invalid_argument", "exclusion 1 .* 100", lambda: fmm.set_exclusions([(0, 1), (100, 1)])),
        ("invalid_argument", "exclusion 0 .* -1", lambda: fmm.set_exclusions([(0, -1)])),
        ("invalid_argument", r"\(3, 4\)", lambda: fmm.set_exclusions([(3, 4), (4, 3)], [0, 1])),
        ("not_finite", "exclusion 1 is nan", lambda: fmm.set_exclusions(pairs, [0, np.nan])),
        ("not_finite", "scale is inf", lambda: fmm.set_exclusions(pairs, np.inf)),
        ("invalid_argument", "99.* 99 points", lambda: fmm.set_points(put(x[:99]))),
        ("invalid_argument", "exclusions", lambda: fmm.set_points(put(x), put(x))),
        ("invalid_argument", "exclusions", lambda: fmm.set_targets(put(x))),
        ("invalid_argument", r"\[0\] is -1", lambda: fmm.set_points(put(x), softening=-1)),
        (
            "not_finite",
            r"softening\[98\] is inf",
            lambda: fmm.set_points(put(x), softening=np.r_[np.ones(98), np.inf, np.nan]),
        ),
    ]:
        with refused(code, message):
            call()
    assert error(solver_backend.get(fmm.apply(put(q))), open_sums(x, q, 0.5, pairs)[0]) < 1e-4
    for kernel in (ff.yukawa(1), ff.laplace().with_anisotropy(np.diag([1, 2, 3]))):
        with refused("unsupported", "softening is for laplace"):
            plan(solver_backend, x, "f8", 0.5, kernel=kernel)
    with refused("unsupported", "limit is 8"):
        plan(solver_backend, x, "f8", 9, period=(2, 2, 2))
