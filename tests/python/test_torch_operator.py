"""`evaluate` under PyTorch's autograd, `torch.func` and `torch.compile`."""

import copy
from typing import Any

import farfold as ff
import numpy as np
import pytest
from derivative_cases import CASES, CELL, IDS, Q, X, Y, dense_coulomb, dense_matern
from support import Backend, error, load_backend, lopsided_kernel, refused, uniform

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


# Their second derivatives by the cell take 81 kernels, or differences of differences.
SLOW_SECOND_ORDER = ("waves in a cell", "screened cell", "fixed anisotropy")


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def on(request: pytest.FixtureRequest) -> Backend:
    return load_backend(request.param)


def leaves(on: Backend, *arrays: Any) -> list[Any]:
    return [on.put(np.array(array)).requires_grad_() for array in arrays]


def expect_close(found: Any, exact: Any, tolerance: float) -> None:
    for got, want in zip(found, exact, strict=True):
        assert error(got.detach().cpu().numpy(), want.detach().cpu().numpy()) <= tolerance


@pytest.mark.parametrize("name", CASES)
def test_gradcheck(on: Backend, name: str) -> None:
    torch, case = on.module, CASES[name]
    arguments = leaves(on, *case.arguments)
    options = {"fast_mode": True, "rtol": 1e-5, "atol": 1e-6, "nondet_tol": 1e-12}
    torch.manual_seed(0)

    def function(*given: Any) -> Any:
        with torch.device(on.device):  # for the case's own arrays
            return case.function(*given)

    assert torch.autograd.gradcheck(function, arguments, check_forward_ad=True, **options)
    if name not in SLOW_SECOND_ORDER:
        assert torch.autograd.gradgradcheck(function, arguments, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_training_on_forces_through_the_far_field(on: Backend, dtype: str) -> None:
    torch = on.module
    points, charges = uniform(1, 1500, 3).astype(dtype), uniform(2, 1500).astype(dtype)
    weights = on.put(uniform(3, 1500, 3).astype(dtype))

    def gradients(potential: Any, x: Any, q: Any) -> Any:
        (forces,) = torch.autograd.grad((q * potential(x, q)).sum(), x, create_graph=True)
        return forces, *torch.autograd.grad((weights * forces).sum(), (x, q))

    found = gradients(
        lambda x, q: ff.evaluate(ff.laplace(), x, q, leaf_size=8), *leaves(on, points, charges)
    )
    exact = gradients(
        lambda x, q: dense_coulomb(torch, x, q)[0],
        *leaves(on, points.astype(float), charges.astype(float)),
    )
    expect_close(found, exact, 1e-4)


def test_a_length_is_learned_through_the_far_field(on: Backend) -> None:
    torch = on.module
    x, q, y, length = arguments = leaves(
        on, uniform(1, 1500, 3), uniform(2, 1500), uniform(3, 900, 3), 0.4
    )
    loss = (ff.evaluate(ff.matern(1.5, length), x, q, y, leaf_size=16) ** 2).sum()
    # Other calls, also on as many points, come between the two passes.
    for shift in range(5):
        ff.evaluate(ff.matern(1.5, length), x + shift / 8, q, y + 0.1, leaf_size=16)
    exact = ((dense_matern(torch, x, y, length) @ q) ** 2).sum()
    expect_close(torch.autograd.grad(loss, arguments), torch.autograd.grad(exact, arguments), 2e-4)


@pytest.mark.parametrize("periods", [3, 2, 1])
def test_a_cell_is_differentiated_through_the_far_field(on: Backend, periods: int) -> None:
    # The wire's points spread so far that its images come in supercells.
    points, charges = uniform(1, 600, 3) * (2 if periods == 1 else 0.5), uniform(2, 600)
    x, q, cell = arguments = leaves(
        on, points, charges - charges.mean(), CELL * (np.arange(3) < periods)[:, None]
    )
    weights = on.put(1 + uniform(3, 600))

    def gradients(**options: Any) -> Any:
        potential = ff.evaluate(ff.laplace(), x, q, period=cell, **options)
        return on.module.autograd.grad((weights * potential).sum(), arguments)

    # Unchecked, so that direct sums cannot stand in for the plan.
    expect_close(
        gradients(tolerance=1e-3, leaf_size=32, derivatives=True, check=False),
        gradients(tolerance=1e-9),
        1e-3,
    )


def test_the_cells_gradient_gives_the_virial(on: Backend) -> None:
    x, cells = leaves(on, X, np.stack([CELL, CELL, 2 * CELL.T]))
    options = {"batch": IDS, "neutralise": True, "tolerance": 1e-9}
    potential, virials = ff.evaluate(
        ff.laplace(), x, on.put(Q), period=cells, virial=True, **options
    )
    by_points, by_cells = on.module.autograd.grad(on.put(Q) @ potential / 2, (x, cells))
    plain = ff.evaluate(ff.laplace(), X, Q, period=on.get(cells.detach()), virial=True, **options)[
        1
    ]
    stress = (x.T @ by_points + (cells.mT @ by_cells).sum(0)).detach()
    assert error(-on.get(stress), plain.sum(0)) < 1e-8
    assert error(on.get(virials.detach()), plain) < 1e-8


def test_a_kept_tree_changes_no_bit(on: Backend) -> None:
    x, q = leaves(on, uniform(1, 40_000, 3), uniform(2, 40_000))
    loss = ff.evaluate(ff.laplace(), x, q).square().sum()
    found = on.module.autograd.grad(loss, (x, q), retain_graph=True)
    ff.clear_cache()
    assert all(map(on.module.equal, found, on.module.autograd.grad(loss, (x, q))))


@pytest.mark.parametrize(
    "make", [ff.yukawa, ff.gaussian, lambda s: ff.matern(0.5, s), lambda s: ff.matern(1.5, s)]
)
def test_coincident_points_give_no_nan(on: Backend, make: Any) -> None:
    x, q, value = arguments = leaves(on, np.concatenate([X, X[:2]]), uniform(1, 7), 0.5)
    first = on.module.autograd.grad(
        ff.evaluate(make(value), x, q).square().sum(), arguments, create_graph=True
    )
    second = on.module.autograd.grad(sum(each.square().sum() for each in first), arguments)
    assert all(each.isfinite().all() and each.any() for each in first + second)


def test_transforms(on: Backend) -> None:
    torch = on.module
    x, q, y, length = (on.put(np.array(array)) for array in (X, Q, Y, 0.7))

    def fast(x: Any, q: Any, length: Any) -> Any:
        return ff.evaluate(ff.matern(1.5, length), x, q, y)

    def dense(x: Any, q: Any, length: Any) -> Any:
        return dense_matern(torch, x, y, length) @ q

    func, all_three = torch.func, (0, 1, 2)
    several = torch.stack([x, 2 * x]), torch.stack([q, q * q], 1), torch.stack([length, 2 * length])
    transforms = [
        lambda f: func.jacrev(f, all_three)(x, q, length),
        lambda f: func.jacfwd(f, all_three)(x, q, length),
        lambda f: func.hessian(lambda *a: f(*a).sum(), (0, 2))(x, q, length)[1],
        lambda f: [func.jacrev(func.jacfwd(f))(x, q, length)],
        lambda f: func.jacfwd(func.jacfwd(lambda *a: f(*a).square().sum(), 2), all_three)(
            x, q, length
        ),
        lambda f: [func.jacfwd(func.hessian(lambda s: f(x, q, s).sum()))(length)],
        lambda f: [func.jacfwd(lambda v: func.jvp(lambda x: f(x, q, length), (x,), (v,))[1])(x)],
        lambda f: func.jvp(func.vmap(f, (0, 1, 0)), several, several),
        lambda f: [func.vmap(func.jacfwd(f), (0, 1, 0))(*several)],
        lambda f: [func.vmap(func.vmap(f, (None, 1, None)), (0, None, 0))(*several)],
        lambda f: [func.linearize(lambda s: f(x, q, s), length)[1](length)],
        lambda f: [func.vmap(f, (None, 1, None))(x, several[1], length)],
        lambda f: func.vmap(func.grad(lambda *a: f(*a).sum(), all_three), (0, 1, 0))(*several),
        lambda f: torch.autograd.functional.jacobian(f, (x, q, length), vectorize=True),
    ]
    for transform in transforms:
        expect_close(transform(fast), transform(dense), 1e-9)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_without_a_graph_break(on: Backend, dynamic: bool) -> None:
    torch = on.module
    outside = ff.radial_kernel(lambda r: np.exp(-r * r)).with_anisotropy(CELL)

    def loss(x: Any, q: Any, cell: Any, length: Any) -> Any:
        u, g = ff.evaluate(ff.laplace(), x, q, period=cell, neutralise=True, gradient=True)
        own = ff.radial_kernel(lambda r, a: 1 / (a + r * r), parameters=(length,))
        for kernel in ff.matern(1.5, length), ff.yukawa(2), outside, own:
            u = u + ff.evaluate(kernel, x, q, tolerance=1e-8)
        return (u * u).sum() + (g * g).sum()

    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for count, length in (5, 0.7), (4, 0.3):
        arguments = leaves(on, X[:count], Q[:count], CELL, length)
        found, exact = (function(*arguments) for function in (compiled, loss))
        expect_close(
            [found, *torch.autograd.grad(found, arguments)],
            [exact, *torch.autograd.grad(exact, arguments)],
            1e-12,
        )


def test_a_compiled_formula_sees_its_values_change(on: Backend) -> None:
    x, q, rate = on.put(X), on.put(Q), 0.0

    def closed(x: Any) -> Any:
        return ff.evaluate(ff.radial_kernel(lambda r: np.exp(-rate * r)), x, q)

    def given(x: Any, value: float) -> Any:
        return ff.evaluate(ff.radial_kernel(lambda r, a: np.exp(-a * r), parameters=(value,)), x, q)

    on.module.compiler.reset()
    first = on.module.compile(closed, backend="aot_eager")
    second = on.module.compile(given, backend="aot_eager", fullgraph=True)
    for rate in 1.0, 2.0, 3.0:
        expect_close([first(x), second(x, rate)], [closed(x)] * 2, 1e-14)


def test_a_kept_kernel_trains(on: Backend) -> None:
    torch, x, q = on.module, on.put(X), on.put(Q)
    sigma = torch.nn.Parameter(on.put(np.array(0.5)), requires_grad=False)
    (pair,) = leaves(on, [1.0, 2.0])

    def make() -> list[ff.Kernel]:
        return [
            ff.gaussian(sigma),
            ff.radial_kernel(lambda r, a, b: a * np.exp(-b * r), parameters=pair),
        ]

    def gradients(kernels: list[ff.Kernel]) -> Any:
        return torch.autograd.grad(sum(q @ ff.evaluate(k, x, q) for k in kernels), (sigma, pair))

    with torch.no_grad():
        kept = make()
        sigma *= 2
        pair += 1
    sigma.requires_grad_()
    expect_close(gradients(kept), gradients(make()), 1e-14)


def test_a_long_list_of_cells(on: Backend) -> None:
    cells = leaves(on, *[CELL] * 20)
    ff.evaluate(
        ff.laplace(), *map(on.put, (X, Q)), batch=9 * IDS, period=cells, neutralise=True
    ).square().sum().backward()
    assert [index for index, cell in enumerate(cells) if cell.grad.any()] == [0, 18]


def test_opcheck(on: Backend) -> None:
    torch, calls = on.module, []

    from torch.utils._python_dispatch import TorchDispatchMode

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(
            self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            if function.namespace == "farfold":
                calls.append((function, arguments))
            return function(*arguments, **(keywords or {}))

    for name in "targets", "helmholtz", "batch":
        with Recording():
            CASES[name].function(*leaves(on, *CASES[name].arguments))
    assert len(calls) == 3
    for function, arguments in calls:
        assert set(torch.library.opcheck(function, arguments).values()) == {"SUCCESS"}


def test_a_kernel_follows_its_parameter(on: Backend) -> None:
    (sigma,) = leaves(on, 0.5)
    kernel, x, q = ff.gaussian(sigma), on.put(X), on.put(Q)
    with on.module.no_grad():
        sigma *= 2
        assert (
            error(on.get(ff.direct_sum(kernel, x, q)), ff.direct_sum(ff.gaussian(1), X, Q)) < 1e-14
        )
    assert (
        error(on.get(ff.evaluate(kernel, x, q).detach()), ff.direct_sum(ff.gaussian(1), X, Q))
        < 1e-14
    )
    assert (kernel.name, kernel.source_components, kernel.is_complex) == ("gaussian", 1, False)


def test_what_cannot_be_differentiated_is_named(on: Backend) -> None:
    x, q, value, cell = leaves(on, X, Q, 0.5, CELL)
    fixed, laplace = (on.put(X), on.put(Q)), ff.laplace()
    periodic = {"period": cell, "neutralise": True}
    calls = {
        "softening": lambda: ff.evaluate(laplace, *fixed, softening=value),
        "out is given": lambda: ff.evaluate(laplace, x, q, out=on.put(Q)),
        "tolerance requires grad": lambda: ff.evaluate(laplace, *fixed, tolerance=value),
        "nu requires grad": lambda: ff.matern(value, 1),
        "parameter that requires grad": lambda: ff.Fmm(ff.gaussian(value)),
        "period requires grad": lambda: ff.direct_sum(laplace, *fixed, **periodic),
        "cannot be copied": lambda: copy.deepcopy(ff.gaussian(value)),
        "far_field_only": lambda: ff.evaluate(laplace, x, q, far_field_only=True).sum().backward(),
        "period, or of the virial": lambda: (
            ff.evaluate(laplace, *fixed, softening=0.1, **periodic).sum().backward()
        ),
        "fourth derivative": lambda: (
            ff.evaluate(laplace, x, dipoles=x, hessian=True, **periodic)[1].sum().backward()
        ),
    }
    for message, call in calls.items():
        with refused("unsupported", message):
            call()
    with refused("invalid_argument", "parameters="):
        ff.radial_kernel(lambda r: np.exp(-r * value))
    with refused("invalid_argument", "net charge"):
        ff.evaluate(laplace, x, q, period=cell)
    with refused("invalid_argument", r"charges has shape \(4,\)"):
        ff.evaluate(laplace, x, q[1:])


def test_a_plain_callable_is_differentiated_by_its_charges() -> None:
    on = load_backend("torch-cpu")
    x, q = leaves(on, X, Q)
    assert on.module.autograd.gradcheck(lambda q: ff.evaluate(lopsided_kernel(), X, q, Y), q)
    with refused("unsupported", "plain callable"):
        ff.evaluate(lopsided_kernel(), x, q)
