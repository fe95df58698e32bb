"""Ordering on the GPU. Streams here do not block on the default one, so a missing wait shows."""

from typing import Any

import farfold as ff
import numpy as np
import pytest
from support import CUDA, Backend, coulomb, error, load_backend, refused, uniform

POINTS, CHARGES = uniform(1, 2000, 3), uniform(2, 2000)
CYCLES = 300_000_000
SPIN = """extern "C" __global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


class Rig:
    """A solver on CuPy's or PyTorch's arrays, and work that holds a stream up."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.cuda = backend, backend.module.cuda
        self.is_cupy = backend.library == "cupy"
        self.spin = backend.module.RawKernel(SPIN, "spin") if self.is_cupy else None
        self.fmm = ff.Fmm(ff.laplace(), leaf_size=24)
        self.fmm.set_points(backend.put(POINTS))
        self.charges = backend.put(CHARGES)
        self.exact = coulomb(POINTS, POINTS) @ CHARGES
        # The first launch of a kernel loads it, and that may wait for the device.
        for strided in (False, True):
            self.fmm.apply(self.fill(self.blank(strided), 0.0)) * 1
        self.settle()

    def stream(self) -> Any:
        return self.cuda.Stream(non_blocking=True) if self.is_cupy else self.cuda.Stream()

    def default(self) -> Any:
        return self.cuda.Stream.null if self.is_cupy else self.cuda.default_stream()

    def on(self, stream: Any) -> Any:
        return stream if self.is_cupy else self.cuda.stream(stream)

    def handle(self, stream: Any) -> int:
        return int(stream.ptr if self.is_cupy else stream.cuda_stream)

    def is_busy(self, stream: Any) -> bool:
        return not (stream.done if self.is_cupy else stream.query())

    def settle(self) -> None:
        (self.cuda.Device() if self.is_cupy else self.cuda).synchronize()

    def blank(self, strided: bool = False) -> Any:
        zeros = self.backend.put(np.zeros(len(CHARGES) * (1 + strided)))
        self.settle()
        return zeros[::2] if strided else zeros

    def fill(self, array: Any, factor: float = 1.0) -> Any:
        """Writes charges on the current stream, about 0.15 s from now."""
        if self.spin is None:
            self.cuda._sleep(CYCLES)
        else:
            self.spin((1,), (1,), (np.int64(CYCLES),))
        self.backend.module.multiply(self.charges, factor, out=array)
        return array

    def check(self, potential: Any, factor: float = 1.0) -> None:
        self.settle()
        assert error(self.backend.get(potential), factor * self.exact) < 1e-4


@pytest.fixture(scope="module", params=["cupy-cuda", "torch-cuda"])
def rig(request: pytest.FixtureRequest) -> Rig:
    return Rig(load_backend(request.param))


@pytest.mark.parametrize("strided", [False, True])
def test_work_follows_the_current_stream(rig: Rig, strided: bool) -> None:
    stream, charges = rig.stream(), rig.blank(strided)
    with rig.on(stream):
        potential = rig.fmm.apply(rig.fill(charges, 2.0)) * 1
    rig.check(potential, 2)


@pytest.mark.parametrize("check", [False, True])
def test_apply_waits_only_for_its_check(rig: Rig, check: bool) -> None:
    stream, charges, out = rig.stream(), rig.blank(), rig.blank()
    with rig.on(stream):
        rig.fmm.apply(rig.fill(charges), out=out, check=check)
    assert rig.is_busy(stream) != check
    rig.check(out)


@pytest.mark.parametrize("strided", [False, True])
@pytest.mark.parametrize("producer", ["given", "current"])
@pytest.mark.parametrize("consumer", ["given", "current"])
def test_a_given_stream_is_ordered_with_the_current_one(
    rig: Rig, strided: bool, producer: str, consumer: str
) -> None:
    streams, charges = {"given": rig.stream(), "current": rig.stream()}, rig.blank(strided)
    factor = 3.0 + strided + 2 * len(producer) + 20 * len(consumer)  # no stale result fits
    given = rig.handle(streams["given"]) if strided else streams["given"]
    with rig.on(streams[producer]):
        rig.fill(charges, factor)
    with rig.on(streams["current"]):
        potential = rig.fmm.apply(charges, stream=given)
    with rig.on(streams[consumer]):
        copy = potential * 1
    rig.check(copy, factor)


def test_inputs_may_be_freed_while_the_work_is_queued(rig: Rig) -> None:
    stream, spare = rig.stream(), rig.blank()
    with rig.on(stream):
        rig.fill(spare)
    potential = rig.fmm.apply(rig.charges * 5, stream=stream)
    litter = [rig.charges * 0 for _ in range(8)]
    rig.check(potential + sum(litter), 5)


@pytest.mark.parametrize("default", ["neither", "slow", "fast"])
def test_calls_on_two_streams_take_turns(rig: Rig, default: str) -> None:
    slow, fast = (rig.default() if default == name else rig.stream() for name in ("slow", "fast"))
    charges, first, second = (rig.blank() for _ in "123")
    with rig.on(slow):
        rig.fmm.apply(rig.fill(charges, 7.0), out=first)
    with rig.on(fast):
        rig.fmm.apply(rig.charges, out=second)
    fast.synchronize()
    assert not rig.is_busy(slow)
    rig.check(first, 7)
    rig.check(second)


def test_set_points_reads_in_the_streams_order(rig: Rig) -> None:
    stream, spare, points = rig.stream(), rig.blank(), rig.backend.put(POINTS)
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(points)
    rig.settle()
    with rig.on(stream):
        rig.fill(spare)
        points *= 2
        fmm.set_points(points)
        potential = fmm.apply(rig.charges)
    rig.check(potential, 0.5)


def test_a_graph_captures_apply(rig: Rig) -> None:
    stream, charges, out = rig.stream(), rig.blank(), rig.blank()
    if rig.is_cupy:
        with stream:
            stream.begin_capture()
            rig.fmm.apply(charges, out=out)
            replay = stream.end_capture().launch
    else:
        graph = rig.cuda.CUDAGraph()
        with rig.cuda.graph(graph):
            rig.fmm.apply(charges, out=out)
        replay = graph.replay
    rig.fill(charges, 9.0)
    rig.settle()
    replay()
    rig.check(out, 9)
    rig.check(rig.fmm.apply(rig.charges))


def test_libraries_may_mix_in_one_call() -> None:
    cupy, torch = Rig(load_backend("cupy-cuda")), Rig(load_backend("torch-cuda"))
    charges, out = cupy.blank(), torch.blank()
    streams = cupy.stream(), torch.stream()
    for stream, factor in ((None, 2.0), (torch.stream(), 3.0)):
        with cupy.on(streams[0]), torch.on(streams[1]):
            copy = cupy.fmm.apply(cupy.fill(charges, factor), out=out, stream=stream) * 1
        torch.check(copy, factor)


@pytest.mark.parametrize("own_stream", [False, True])
def test_jax_waits_for_its_producer(own_stream: bool) -> None:
    backend = load_backend("jax-cuda")
    jax, fmm = backend.module, ff.Fmm(ff.laplace())
    stream = load_backend("cupy-cuda").module.cuda.Stream(non_blocking=True) if own_stream else None
    fmm.set_points(backend.put(POINTS))

    def slowly(charges: Any, matrix: Any) -> Any:
        for _ in range(20):
            matrix = matrix @ matrix
        return charges * matrix[0, 0]

    produce, identity = jax.jit(slowly), backend.put(np.eye(4096))
    for factor in (1, 2, 3):
        potential = fmm.apply(produce(backend.put(factor * CHARGES), identity), stream=stream)
        assert error(backend.get(potential * 1), factor * coulomb(POINTS, POINTS) @ CHARGES) < 1e-4


@pytest.mark.parametrize("name", CUDA)
def test_arrays_in_the_wrong_place_are_refused(name: str) -> None:
    backend = load_backend(name)
    on_host, on_gpu = ff.Fmm(ff.laplace(), device="cpu"), ff.Fmm(ff.laplace(), device="cuda")
    on_host.set_points(backend.put(POINTS))
    on_gpu.set_points(POINTS)
    with refused("wrong_memory", "charges is on cuda:0, but must be on cpu"):
        on_host.apply(backend.put(CHARGES))
    with refused("wrong_memory", "charges is on cpu, but must be on cuda:0.*host_arrays"):
        on_gpu.apply(CHARGES)
    with refused("wrong_memory", "out is on cpu"):
        on_gpu.apply(backend.put(CHARGES), out=np.empty(len(CHARGES)))
    assert error(backend.get(on_gpu.apply(backend.put(CHARGES))), on_host.apply(CHARGES)) < 2e-4
