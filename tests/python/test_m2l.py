import itertools
from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import (
    Backend,
    cell_nodes,
    coulomb,
    coulomb_gradient,
    error,
    far_field,
    full_level,
    inverse_distance,
    lopsided,
    lopsided_kernel,
    need_gpu,
    operator,
    refused,
    standard_pairs,
    uniform,
)

ORDER, NODES = 3, 27
CELLS = full_level(2)
OTHERS = np.concatenate([full_level(3)[::37], CELLS[::3]])
MULTIPOLES = uniform(1, len(CELLS), NODES)
LOCALS = far_field(inverse_distance, ORDER, CELLS, CELLS, MULTIPOLES)
# So tight that compression keeps every mode.
OPERATORS = ff.Operators(ff.laplace(), root_width=1.0, order=ORDER, tolerance=1e-12)


def plan(backend: Backend, **options: Any) -> ff.M2L:
    return ff.M2L(OPERATORS, ff.Interactions.from_cells(backend.put(CELLS)), **options)


def test_m2l_matches_plain_loops_in_the_callers_arrays(backend: Backend) -> None:
    m2l = plan(backend)
    locals_ = m2l.apply(backend.put(MULTIPOLES))
    assert m2l.device.startswith(backend.device)
    assert backend.holds(locals_)
    assert error(backend.get(locals_), LOCALS) < 1e-11
    both = m2l.apply(backend.put(np.stack([MULTIPOLES, -2 * MULTIPOLES])), scale=3)
    assert error(backend.get(both), np.stack([3 * LOCALS, -6 * LOCALS])) < 1e-11


def test_sizes_count_reals() -> None:
    for kernel, reals in ((ff.stresslet(), (9, 3)), (ff.helmholtz(1), (2, 2))):
        operators = ff.Operators(kernel, 1.0, order=2)
        assert (operators.multipole_size, operators.local_size) == (8 * reals[0], 8 * reals[1])


def test_a_period_of_none_is_open_space() -> None:
    lists = ff.Interactions.from_cells(CELLS, period=None)
    assert lists.pair_count == len(standard_pairs(CELLS, CELLS)[0])


@pytest.mark.parametrize("method", ["reference", "gemv", "gemv_batched", "gemm", "folded"])
def test_each_method_is_the_one_that_runs(method: Any) -> None:
    operators = ff.Operators(ff.laplace(), 1.0, order=ORDER, tolerance=1e-4)
    m2l = ff.M2L(operators, ff.Interactions.from_cells(CELLS), dtype="float32", method=method)
    (report,) = m2l.levels
    pairs = len(standard_pairs(CELLS, CELLS)[0])
    assert (report.level, report.cells, report.pairs) == (2, 64, pairs)
    assert (report.method, report.order, not report.why_not_folded) == (
        method,
        3,
        method == "folded",
    )
    locals_ = m2l.apply(MULTIPOLES)
    assert locals_.dtype == np.float32
    assert error(locals_, LOCALS) < 1e-3  # random nodal values are rougher than charges give


@pytest.mark.parametrize("name", ["apply", "apply_transposed"])
def test_the_first_checked_product_refines_the_plan(backend: Backend, name: str) -> None:
    tail = ff.Operators(ff.gaussian(0.06), 1.0, order=ORDER, tolerance=1e-3)
    lists = ff.Interactions.from_cells(backend.put(np.array([[2, 0, 0, 0], [2, 3, 2, 0]])))
    values = backend.put(MULTIPOLES[:2])
    wanted = backend.get(getattr(ff.M2L(tail, lists, method="reference"), name)(values))
    product = getattr(ff.M2L(tail, lists), name)
    for _ in range(2):
        assert error(backend.get(product(values, check=False)), wanted) > 1e-3
    assert error(backend.get(product(values)), wanted) < 1e-3


def test_out_is_added_to_unless_overwritten(mutable: Backend) -> None:
    m2l, multipoles, out = plan(mutable), mutable.put(MULTIPOLES), mutable.put(LOCALS)
    assert m2l.apply(multipoles, out=out) is out
    assert error(mutable.get(out), 2 * LOCALS) < 1e-11
    m2l.apply(multipoles, out=out, overwrite=True)
    assert error(mutable.get(out), LOCALS) < 1e-11


@pytest.mark.parametrize(("dtype", "base"), [(np.int32, 0), (np.int64, 1), (np.int16, 1)])
def test_pairs_and_slots_give_the_standard_lists(backend: Backend, dtype: Any, base: int) -> None:
    rows, columns = standard_pairs(CELLS, OTHERS)
    table = np.full((len(OTHERS), 216), -1)
    table[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = columns
    rows, columns, table = (backend.put((x + base).astype(dtype)) for x in (rows, columns, table))
    sources, targets = backend.put(CELLS.astype(dtype)), backend.put(OTHERS)
    exact = far_field(inverse_distance, ORDER, CELLS, OTHERS, MULTIPOLES)
    m2l = plan(backend)
    for lists in (
        ff.Interactions.from_cells(sources, targets),
        ff.Interactions.from_slots(sources, table, target_cells=targets, base=base),
        ff.Interactions.from_pairs(sources, rows, columns, target_cells=targets, base=base),
    ):
        assert (lists.source_count, lists.target_count) == (len(CELLS), len(OTHERS))
        assert lists.pair_count == len(rows)
        m2l.set_interactions(lists)
        assert error(backend.get(m2l.apply(backend.put(MULTIPOLES))), exact) < 1e-11


def lopsided_table() -> tuple[Any, Any]:
    """Operators for cells of width 1, with each octant's slots in reverse."""
    slots = np.array(list(itertools.product(range(6), repeat=3)))[::-1]
    offsets = slots - 2 - np.array(list(itertools.product(range(2), repeat=3)))[:, None]
    matrices = np.zeros((8, 216, NODES, NODES))
    for place in zip(*np.nonzero(np.abs(offsets).max(axis=2) > 1), strict=True):
        matrices[place] = operator(lopsided, ORDER, 1, offsets[place])
    return matrices, offsets


@pytest.fixture(scope="module", params=["function", "matrices"])
def lopsided_operators(request: pytest.FixtureRequest) -> ff.Operators:
    if request.param == "function":
        return ff.Operators(lopsided_kernel(), 1.0, order=ORDER, tolerance=1e-12)
    return ff.Operators.from_matrices(*lopsided_table(), [1, 2, 4, 8], tolerance=1e-12)


def test_transpose_is_the_adjoint(backend: Backend, lopsided_operators: ff.Operators) -> None:
    lists = ff.Interactions.from_cells(CELLS, OTHERS)
    m2l = ff.M2L(lopsided_operators, lists, device=backend.device)
    y = uniform(2, len(OTHERS), NODES)
    forward = backend.get(m2l.apply(backend.put(MULTIPOLES)))
    backward = backend.get(m2l.apply_transposed(backend.put(y)))
    assert error(forward, far_field(lopsided, ORDER, CELLS, OTHERS, MULTIPOLES)) < 1e-11
    assert np.vdot(forward, y) == pytest.approx(np.vdot(MULTIPOLES, backward), rel=1e-10)


def test_operators_follow_the_conventions() -> None:
    operators = ff.Operators(lopsided_kernel(), 2.0, order=ORDER)
    assert error(operators.matrix(3, (2, -3, 0)), operator(lopsided, 3, 0.25, (2, -3, 0))) < 1e-14
    assert ff.chebyshev_nodes(5) == pytest.approx(2 * cell_nodes(5)[:5, 2])
    assert (operators.order, operators.nodes, operators.root_width) == (ORDER, NODES, 2.0)
    assert operators.kernel.name == "lopsided"


def test_cells_from_centres() -> None:
    widths = 4.0 / 2 ** OTHERS[:, 0]
    centres = (OTHERS[:, 1:] + 0.5) * widths[:, None] + (1, -2, 3)
    assert (ff.cells_from_centres(centres, widths, (1, -2, 3), 4) == OTHERS).all()
    with refused("invalid_argument", "centre"):
        ff.cells_from_centres(centres + 0.2, widths, (1, -2, 3), 4)


def test_octree_and_stages_make_a_far_field(backend: Backend) -> None:
    points, charges = uniform(3, 1500, 3), uniform(4, 1500)
    tree = ff.Octree(backend.put(points), leaf_size=80)
    assert backend.holds(tree.cells)
    cells, order = backend.get(tree.cells), backend.get(tree.point_order)
    leaves = np.flatnonzero(backend.get(tree.child_count) == 0)
    assert (cells[leaves, 0] == 2).all()
    assert backend.get(tree.first_child)[0] == 1
    owners = np.empty(len(points), np.int64)
    assert (np.diff(backend.get(tree.first_point)[leaves]) > 0).all()
    owners[order] = np.repeat(leaves, backend.get(tree.point_count)[leaves])

    # The points sit one level deeper than M2L runs, so that M2M and L2L carry everything.
    deep = ((points - tree.origin) / tree.root_width * 8).astype(np.int64)
    assert (deep // 2 == cells[owners, 1:]).all()
    all_cells = np.concatenate([cells, full_level(3)])
    lists = ff.Interactions.from_pairs(all_cells, *standard_pairs(cells, cells))
    operators = ff.Operators(ff.laplace(), tree.root_width, order=6, tolerance=1e-5)
    m2l = ff.M2L(operators, lists, device=backend.device)
    stages = ff.Stages(operators, tree.origin, backend.put(all_cells))
    stages.set_points(backend.put(points), backend.put(len(cells) + deep @ (64, 8, 1) + 1), base=1)
    multipoles = stages.m2m(stages.p2m(backend.put(charges)))
    potential, gradient = stages.l2p(stages.l2l(m2l.apply(multipoles)), gradient=True)

    far = np.abs(cells[owners][:, None] - cells[owners]).max(axis=2) > 1
    assert error(backend.get(potential), (coulomb(points, points) * far) @ charges) < 1e-4
    assert error(backend.get(gradient), coulomb_gradient(points, points, far * charges)) < 1e-2


def test_host_arrays_run_on_cuda() -> None:
    need_gpu()
    m2l = ff.M2L(OPERATORS, ff.Interactions.from_cells(CELLS), host_arrays=True)
    assert m2l.device == "cuda:0"
    assert error(m2l.apply(MULTIPOLES.tolist(), out=LOCALS.copy()), 2 * LOCALS) < 1e-11
