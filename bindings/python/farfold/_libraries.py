"""What farfold needs from each array library. None is imported until one of its arrays arrives."""

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from farfold import _core
from farfold._arguments import COMPLEX128, FLOAT32, FLOAT64, HOST, DType
from farfold._errors import Error, ErrorCode, invalid, unsupported

Array: TypeAlias = Any
"""An array of NumPy, CuPy, PyTorch or JAX. As an input, also whatever NumPy makes an array of."""

Shape: TypeAlias = tuple[int, ...]


class Library:
    """NumPy, which also takes lists and unknown types. The other libraries override it."""

    immutable = False
    """Its arrays are never written once the caller has them, and it has no current stream."""

    address: Callable[[Array], int]
    """Of an array's first element. Only a library that makes an `offer` needs it."""

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        """The array for `value`, with its type and place."""
        if type(value) is not np.ndarray:
            if np.ma.is_masked(value):
                raise invalid(f"{name} has masked entries: fill them, or leave them out")
            try:
                value = np.asarray(value)
            except (TypeError, ValueError) as error:
                raise invalid(f"{name} is not an array of numbers: {error}") from error
        return value, value.dtype, HOST

    def is_dense(self, array: Array) -> bool:
        """Whether its memory holds the values as they are, in C order."""
        flags = array.flags
        return flags.c_contiguous and flags.aligned  # type: ignore[no-any-return]

    def is_writable(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and value.flags.writeable

    def mark_written(self, array: Array) -> None:
        """Tells the library that farfold writes to an array of the caller's."""

    def copy(self, array: Array, dtype: DType) -> Array:
        return np.array(array, dtype, order="C")

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        return np.empty(shape, dtype)

    def from_numpy(self, array: Array, place: int) -> Array:
        return array

    def export(self, array: Array, place: int, stream: int) -> object:
        """A DLPack capsule or a buffer, for one use on `stream`."""
        return array

    def offer(self, array: Array, place: int, stream: int) -> object | None:
        """As `export`, for a value that the extension will check in place of `admit`.

        None or an exception declines, as it must if the result would not show a fault. The
        extension reads NumPy's own arrays itself.
        """
        return None

    def current_stream(self, place: int) -> int:
        return 0

    def widest_real(self) -> DType:
        return FLOAT64


class CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self.device = cupy.cuda.Device
        self.current_place = cupy.cuda.runtime.getDevice
        self.stream = cupy.cuda.get_current_stream
        self.address = operator.attrgetter("data.ptr")

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        return value, value.dtype, value.data.device_id

    def is_dense(self, array: Array) -> bool:
        return array.flags.c_contiguous  # type: ignore[no-any-return]

    def is_writable(self, value: Any) -> bool:
        return True

    def copy(self, array: Array, dtype: DType) -> Array:
        with array.device:
            return array.astype(dtype, order="C")

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        if self.current_place() == place:
            return self.cupy.ndarray(shape, dtype)
        with self.device(place):
            return self.cupy.ndarray(shape, dtype)

    def from_numpy(self, array: Array, place: int) -> Array:
        with self.device(place):
            return self.cupy.asarray(array, blocking=True)

    def export(self, array: Array, place: int, stream: int) -> object:
        return array.__dlpack__(stream=-1)  # farfold orders the streams

    offer = export

    def current_stream(self, place: int) -> int:
        return self.stream(place).ptr  # type: ignore[no-any-return]


@functools.lru_cache(256)
def _strides(shape: Shape) -> Shape:
    """In C order, counted in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class PyTorch(Library):
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        names = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64"
        names += " complex64 complex128"
        self.types = {np.dtype(name): getattr(torch, name) for name in names.split()}
        self.dtypes = {kind: dtype for dtype, kind in self.types.items()}
        self.dtypes[torch.bfloat16] = np.dtype(np.float16)  # both become float32
        self.device = functools.cache(
            lambda place: torch.device("cpu") if place == HOST else torch.device("cuda", place)
        )
        self.to_dlpack = torch.utils.dlpack.to_dlpack  # unlike `__dlpack__`, it ignores streams
        self.address = torch.Tensor.data_ptr
        # What PyTorch's own compiler allocates with, in a third of the time of `torch.empty`.
        self.empty_here = torch._C._dynamo.guards._empty_strided_cuda

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        if value.requires_grad and self.torch.is_grad_enabled():
            raise unsupported(
                f"{name} requires grad, but farfold records no graph: detach it, or call farfold "
                "in a torch.autograd.Function whose backward uses apply_transposed"
            )
        dtype = self.dtypes.get(value.dtype)
        if dtype is None or value.layout is not self.torch.strided:
            raise unsupported(f"{name} is a tensor of {value.dtype} with layout {value.layout}")
        if value.is_cuda:
            return value, dtype, value.get_device()
        if value.is_cpu:
            return value, dtype, HOST
        raise Error(ErrorCode.wrong_memory, f"{name} is on {value.device}, not on cpu or cuda")

    def is_dense(self, array: Array) -> bool:
        return array.is_contiguous() and not (array.is_neg() or array.is_conj())

    def is_writable(self, value: Any) -> bool:
        return True

    def mark_written(self, array: Array) -> None:
        self.torch.autograd.graph.increment_version(array)

    def copy(self, array: Array, dtype: DType) -> Array:
        return array.new_empty(array.shape, dtype=self.types[dtype]).copy_(array)

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        if place != HOST and place == self.torch._C._cuda_getDevice():
            return self.empty_here(shape, _strides(shape), self.types[dtype])
        return self.torch.empty(shape, dtype=self.types[dtype], device=self.device(place))

    def from_numpy(self, array: Array, place: int) -> Array:
        return self.torch.from_numpy(array).to(self.device(place))

    def export(self, array: Array, place: int, stream: int) -> object:
        return self.to_dlpack(array)

    def offer(self, array: Array, place: int, stream: int) -> object | None:
        if array.requires_grad and self.torch.is_grad_enabled():
            return None
        return None if array.is_neg() or array.is_conj() else self.to_dlpack(array)

    def current_stream(self, place: int) -> int:
        # What PyTorch's own compiler calls. `torch.cuda.current_stream` takes microseconds.
        return self.torch._C._cuda_getCurrentRawStream(place)  # type: ignore[no-any-return]


class Jax(Library):
    immutable = True

    def __init__(self, jax: Any) -> None:
        self.jax = jax
        self.bfloat16 = np.dtype(jax.numpy.bfloat16).type
        self.tracer = jax.core.Tracer
        self.address = operator.methodcaller("unsafe_buffer_pointer")
        self.place = functools.cache(self._place)
        self.device = functools.cache(self._device)
        self.program = functools.lru_cache(256)(self._program)
        # What `__dlpack__` and `from_dlpack` call, in a half and a sixth of their times.
        inner = sys.modules.get("jaxlib._jax")
        self.to_dlpack = getattr(
            inner,
            "buffer_to_dlpack_managed_tensor",
            lambda array, stream: array.__dlpack__(stream=stream),
        )
        self.from_dlpack = getattr(inner, "dlpack_managed_tensor_to_buffer", None)

    def _place(self, sharding: Any) -> int | None:
        device, *others = sharding.device_set
        if others or device.platform not in ("cpu", "gpu"):
            return None
        if device.platform == "cpu":
            return HOST
        return device.local_hardware_id if sharding.memory_kind in (None, "device") else None

    def _device(self, place: int) -> Any:
        if place == HOST:
            return self.jax.local_devices(backend="cpu")[0]
        devices = self.jax.local_devices(backend="gpu")
        return next(device for device in devices if device.local_hardware_id == place)

    def _program(self, shape: Shape, dtype: DType, place: int, count: int) -> Any:
        jax = self.jax
        make = jax.lax.empty if math.prod(shape) else jax.numpy.zeros
        sharding = jax.sharding.SingleDeviceSharding(self.device(place))
        with jax.enable_x64(True):
            batch = jax.jit(
                lambda: [make(shape, dtype) for _ in range(count)], out_shardings=sharding
            )
            return batch.lower().compile()

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        if isinstance(value, self.tracer):
            raise unsupported(
                f"{name} is traced by jit, grad or vmap: call farfold outside them, or through "
                "jax.pure_callback"
            )
        place = self.place(value.sharding)
        if place is None:
            message = f"{name} has {value.sharding}, but must be in one CPU's or GPU's own memory"
            raise Error(ErrorCode.wrong_memory, message)
        dtype = value.dtype
        return value, np.dtype(np.float16) if dtype.type is self.bfloat16 else dtype, place

    def is_dense(self, array: Array) -> bool:
        return True

    def is_writable(self, value: Any) -> bool:
        return False

    def copy(self, array: Array, dtype: DType) -> Array:
        with self.jax.enable_x64(True), self.jax.ensure_compile_time_eval():
            return self.jax.numpy.array(array, dtype, copy=True)

    def require_type(self, dtype: DType) -> None:
        if (dtype is FLOAT64 or dtype is COMPLEX128) and self.widest_real() is FLOAT32:
            raise unsupported(
                f"the result is {dtype}, which JAX would round: pass dtype='float32', or set "
                "jax_enable_x64"
            )

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        self.require_type(dtype)
        return self.batch(shape, dtype, place, 1)[0]

    def batch(self, shape: Shape, dtype: DType, place: int, count: int) -> list[Array]:
        """New arrays, for farfold to fill before anything else can see them."""
        if place != HOST or self.from_dlpack is None:
            return self.program(shape, dtype, place, count)()  # type: ignore[no-any-return]
        # On the host a program would write zeros.
        device, layout = self.device(HOST), (shape, dtype.kind, dtype.itemsize)
        return [self.from_dlpack(_core.host_capsule(*layout), device, None) for _ in range(count)]

    def free_bytes(self, place: int) -> int:
        """0 with an allocator that does not say."""
        stats: dict[str, int] = self.device(place).memory_stats() or {}
        return stats.get("bytes_limit", 0) - stats.get("bytes_in_use", 0)

    def from_numpy(self, array: Array, place: int) -> Array:
        with self.jax.enable_x64(True):
            return self.jax.device_put(array, self.device(place))

    def export(self, array: Array, place: int, stream: int) -> object:
        if place == HOST:
            return memoryview(array)
        return self.to_dlpack(array, stream=stream or 1)  # makes `stream` wait for the values

    offer = export

    def widest_real(self) -> DType:
        return FLOAT64 if self.jax.config.jax_enable_x64 else FLOAT32


NUMPY = Library()
_FOREIGN = {"cupy": (CuPy, "ndarray"), "torch": (PyTorch, "Tensor"), "jax": (Jax, "Array")}
_by_type: dict[type, Library] = {}


@functools.cache
def library_named(name: str) -> Library:
    """For a library that has been imported."""
    return _FOREIGN[name][0](sys.modules[name])


def library_of(value: object) -> Library:
    library = _by_type.get(type(value))
    if library is None:
        library = NUMPY
        for name, (_, array_type) in _FOREIGN.items():
            if isinstance(value, getattr(sys.modules.get(name), array_type, ())):
                library = library_named(name)
        _by_type[type(value)] = library
    return library
