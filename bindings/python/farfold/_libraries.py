"""What farfold needs from each array library. None is imported until one of its arrays arrives."""

import functools
import importlib
import sys
from typing import Any, TypeAlias

import numpy as np

from farfold import _core
from farfold._arguments import FLOAT64, HOST, DType
from farfold._errors import Error, ErrorCode, invalid, unsupported
from farfold._tracking import is_transformed

Array: TypeAlias = Any
"""An array of NumPy, CuPy, PyTorch or JAX. As an input, also whatever NumPy makes an array of."""

Shape: TypeAlias = tuple[int, ...]


class Library:
    """NumPy, which also takes lists and unknown types. The other libraries override it."""

    immutable = False
    """It gives out no addresses. A call reaches its arrays through its method `run`."""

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
        return flags.c_contiguous and flags.aligned

    def open_for_writing(self, value: Any) -> bool:
        """Tells the library that farfold will write to an array. False if it may not."""
        return isinstance(value, np.ndarray) and value.flags.writeable

    def address(self, array: Array) -> int:
        return _core.address(array)

    def copy(self, array: Array, dtype: DType) -> Array:
        return np.array(array, dtype, order="C")

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        return np.empty(shape, dtype)

    def from_numpy(self, array: Array, place: int) -> Array:
        return array

    def current_stream(self, place: int) -> int:
        return 0

    def widest_real(self) -> DType:
        return FLOAT64


class CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self.cupy, self.device = cupy, cupy.cuda.Device

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        return value, value.dtype, value.data.device_id

    def is_dense(self, array: Array) -> bool:
        return array.flags.c_contiguous

    def open_for_writing(self, value: Any) -> bool:
        return True

    def address(self, array: Array) -> int:
        return array.data.ptr

    def copy(self, array: Array, dtype: DType) -> Array:
        with array.device:
            return array.astype(dtype, order="C")

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        with self.device(place):
            return self.cupy.ndarray(shape, dtype)

    def from_numpy(self, array: Array, place: int) -> Array:
        with self.device(place):
            return self.cupy.asarray(array, blocking=True)

    def current_stream(self, place: int) -> int:
        return self.cupy.cuda.get_current_stream(place).ptr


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

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        if value.requires_grad and self.torch.is_grad_enabled():
            raise unsupported(
                f"{name} requires grad, but this call records no graph: detach it, or use evaluate"
            )
        if is_transformed(self.torch, value):
            raise unsupported(
                f"{name} has a tangent or is traced, but this call needs its plain values: use "
                "evaluate"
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

    def open_for_writing(self, value: Any) -> bool:
        self.torch.autograd.graph.increment_version(value)
        return True

    def address(self, array: Array) -> int:
        return array.data_ptr()

    def copy(self, array: Array, dtype: DType) -> Array:
        return array.new_empty(array.shape, dtype=self.types[dtype]).copy_(array)

    def empty(self, shape: Shape, dtype: DType, place: int) -> Array:
        return self.torch.empty(*shape, dtype=self.types[dtype], device=self.device(place))

    def from_numpy(self, array: Array, place: int) -> Array:
        return self.torch.from_numpy(array).to(self.device(place))

    def current_stream(self, place: int) -> int:
        return self.torch.cuda.current_stream(place).cuda_stream


def _load_jax(jax: Any) -> Library:
    least = (0, 8)
    if tuple(map(int, jax.__version__.split(".")[:2])) < least:
        raise unsupported(f"JAX is {jax.__version__}, but must be {least[0]}.{least[1]} or newer")
    return importlib.import_module("farfold._jax").Jax()


NUMPY = Library()
_FOREIGN = {"cupy": (CuPy, "ndarray"), "torch": (PyTorch, "Tensor"), "jax": (_load_jax, "Array")}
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
