"""Times derivatives, batches and several right-hand sides of `laplace`, at the default tolerance.

Usage: derivatives.py [CASE ...]. All but `jax` need a GPU.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import farfold as ff
import numpy as np

from cases import parse_cases


def milliseconds(
    work: Callable[[], object], wait: Callable[[], object], repeats: int = 20
) -> float:
    """The median, after a call that warms up."""
    times = []
    for _ in range(repeats + 1):
        wait()
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def relative_error(values: Any, exact: Any) -> float:
    return float((abs(values - exact) ** 2).sum() ** 0.5 / (abs(exact) ** 2).sum() ** 0.5)


def gradient_errors(points: Any, charges: Any, by_points: Any, by_charges: Any) -> str:
    """Of a loss's gradients at some points. The second `charges` are that by the potentials."""
    some = slice(1000)
    u, g = ff.direct_sum(ff.laplace(), points, charges, points[some], gradient=True)
    exact = charges[1, some, None] * g[0] + charges[0, some, None] * g[1]
    found = relative_error(by_points[some], exact), relative_error(by_charges[some], u[1])
    return ", ".join(f"{error:.2g}" for error in found)


def backward_step(count: int) -> tuple[Callable[[], Any], Callable[[], str]]:
    """A step on new points each time, and what measures the last one's errors."""
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    x = torch.rand(count, 3, device="cuda", requires_grad=True)
    q = torch.randn(count, device="cuda", requires_grad=True)
    potentials: list[Any] = []

    def step() -> None:
        with torch.no_grad():
            x.mul_(0.9999)
        x.grad = q.grad = None
        potentials[:] = [ff.evaluate(ff.laplace(), x, q)]
        potentials[0].square().sum().backward()

    def errors() -> str:
        with torch.no_grad():
            charges = torch.stack([q, 2 * potentials[0]]).double()
            return gradient_errors(x.double(), charges, x.grad, q.grad)

    return step, errors


def backward() -> None:
    """PyTorch, f32: `evaluate`, a loss, and `backward` to the points and the charges."""
    cuda = importlib.import_module("torch").cuda
    for count in 10**5, 10**6, 10**7:
        ff.clear_cache()
        cuda.reset_peak_memory_stats()
        step, errors = backward_step(count)
        took = milliseconds(step, cuda.synchronize)
        memory = (ff.cache_bytes() + cuda.max_memory_allocated()) / 1e6
        print(f"backward, {count:,} points: {took:.3g} ms, {memory:.0f} MB; errors {errors()}")


def jax_on_cpu() -> None:
    """JAX under `jit`, f64: the loss with its gradients, over the loss alone."""
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)

    def loss(x: Any, q: Any) -> Any:
        return (ff.evaluate(ff.laplace(), x, q) ** 2).sum()

    def timed(function: Any, count: int) -> float:
        random = np.random.default_rng(0)

        def call() -> None:
            arrays = random.random((count, 3)), random.normal(size=count)
            jax.block_until_ready(function(*jax.device_put(arrays, jax.devices("cpu")[0])))

        return milliseconds(call, lambda: None, 5)

    def errors(count: int) -> str:
        random = np.random.default_rng(0)
        x, q = random.random((count, 3)), random.normal(size=count)
        found = jax.jit(jax.grad(loss, (0, 1)))(*jax.device_put((x, q), jax.devices("cpu")[0]))
        potential = ff.evaluate(ff.laplace(), x, q)
        return gradient_errors(x, np.stack([q, 2 * potential]), *map(np.asarray, found))

    for count in 20_000, 200_000:
        alone, both = (timed(jax.jit(f), count) for f in (loss, jax.value_and_grad(loss, (0, 1))))
        times = f"{both:.3g} ms, {both / alone:.3g} times {alone:.3g} ms"
        print(f"jax, {count:,} points: {times}; errors {errors(count)}")


def batch() -> None:
    """CuPy, f32: oblique cells of 96 atoms, with the gradient and the cells in a NumPy array."""
    cupy = importlib.import_module("cupy")

    def time_cells(count: int) -> None:
        random = np.random.default_rng(0)
        cells = 10 * (np.eye(3) + random.uniform(-0.2, 0.2, (count, 3, 3)))
        x = cupy.asarray((random.random((count, 96, 3)) @ cells).reshape(-1, 3), "float32")
        q, ids = cupy.asarray(random.normal(size=len(x)), "float32"), cupy.arange(len(x)) // 96

        def call() -> Any:
            return ff.evaluate(
                ff.laplace(), x, q, batch=ids, period=cells, neutralise=True, gradient=True
            )

        took = milliseconds(call, cupy.cuda.runtime.deviceSynchronize)
        exact = ff.direct_sum(
            ff.laplace(),
            x[-96:].astype(float),
            q[-96:],
            period=cells[-1],
            neutralise=True,
            gradient=True,
        )
        errors = ", ".join(
            f"{relative_error(got[-96:], want):.2g}"
            for got, want in zip(call(), exact, strict=True)
        )
        print(f"batch, {count:,} cells: {took:.3g} ms; errors of the last {errors}")

    for count in 100, 1000, 10_000:
        time_cells(count)


def sides() -> None:
    """CuPy: `apply` on 16 right-hand sides at a million points, over one."""
    cupy = importlib.import_module("cupy")
    random = np.random.default_rng(0)
    points, charges = random.random((10**6, 3)), random.normal(size=(16, 10**6))

    def measure(dtype: str, tolerance: float, count: int) -> tuple[float, float]:
        fmm = ff.Fmm(ff.laplace(), tolerance=tolerance, right_hand_sides=count)
        x, q = cupy.asarray(points, dtype), cupy.asarray(charges[:count], dtype)
        fmm.set_points(x)
        took = milliseconds(lambda: fmm.apply(q), cupy.cuda.runtime.deviceSynchronize)
        exact = ff.direct_sum(ff.laplace(), x, q.astype(float), x[:1000])
        return took, max(map(relative_error, fmm.apply(q)[:, :1000], exact))

    for dtype, tolerance in ("float32", 1e-4), ("float64", 1e-4), ("float64", 1e-6):
        (one, _), (many, error) = (measure(dtype, tolerance, count) for count in (1, 16))
        times = f"{many:.3g} ms, {many / one:.3g} times {one:.3g} ms"
        print(f"sides, {dtype} at {tolerance:g}: {times}; largest error {error:.2g}")


CASES = {"backward": backward, "jax": jax_on_cpu, "batch": batch, "sides": sides}


def main() -> None:
    for name in parse_cases(argparse.ArgumentParser(description=__doc__), CASES).cases:
        CASES[name]()


if __name__ == "__main__":
    main()
