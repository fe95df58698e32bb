"""JAX's arrays. A call on them is one `ffi_call`, traced or not.

XLA converts the operands and allocates the results. Its handler (src/ffi.cpp) then comes back here,
and the call goes on as any other, with XLA's buffers as its arrays and XLA's stream as their
current one.
"""

import _thread
import contextlib
import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from farfold import _core
from farfold._arguments import FLOAT32, FLOAT64, HOST, TRACED, DType
from farfold._call import Form, Given, one_or_all, run
from farfold._errors import Error, ErrorCode, unsupported
from farfold._libraries import NUMPY, Array, Library, Shape

if not hasattr(_core, "ffi_handlers"):
    raise unsupported("farfold was built without jaxlib, so it cannot take JAX's arrays")
for _platform, _handler in _core.ffi_handlers.items():
    jax.ffi.register_ffi_target("farfold", _handler, _platform)


class Slot(NamedTuple):
    """An array of a call that is an operand of the `ffi_call`, a result, or both."""

    position: int
    name: str
    shape: Shape
    form: Form
    read: bool
    written: bool


class Job:
    """What the handler does for the `ffi_call`s that carry its number."""

    perform: Callable[[int, int, list[int]], object] | None = None

    def __init__(self) -> None:
        self.number = next(_NUMBERS)
        _JOBS[self.number] = self

    def __call__(self, place: int, stream: int, addresses: list[int]) -> None:
        if self.perform is None:
            raise unsupported("the call that started this work has been interrupted")
        self.perform(place, stream, addresses)

    def program(self) -> Any:
        """A function of the slots and the operands. It and all that is compiled keep the job."""
        call = jax.custom_jvp(lambda slots, *operands: self.call(slots, operands), (0,))
        call.defjvp(_refuse_derivatives)
        return jax.jit(lambda slots, *operands: call(slots, *operands), static_argnums=0)

    def call(self, slots: tuple[Slot, ...], operands: Sequence[Array]) -> Sequence[Array]:
        reads, writes = [s for s in slots if s.read], [s for s in slots if s.written]
        converted = [x.astype(s.form.dtype) for s, x in zip(reads, operands, strict=False)]
        # One more result keeps XLA from dropping a call whose others are empty.
        shapes = [(slot.shape, slot.form.dtype) for slot in writes] + [((), np.int8)]
        results = jax.ffi.ffi_call(
            "farfold",
            [jax.ShapeDtypeStruct(*shape) for shape in shapes],
            vmap_method="sequential",
            input_output_aliases={i: writes.index(s) for i, s in enumerate(reads) if s.written},
        )(*converted, *operands[len(reads) :], job=np.int32(self.number))
        return _KEEP.bind(*results, job=self)


_NUMBERS = itertools.count()
_JOBS: weakref.WeakValueDictionary[int, Job] = weakref.WeakValueDictionary()


def _refuse_derivatives(*_: object) -> NoReturn:
    raise unsupported(
        "this call of farfold cannot be differentiated: stop the gradient of its inputs, or use "
        "evaluate"
    )


def _lower_keep(context: Any, *values: Any, job: Job) -> Sequence[Any]:
    context.module_context.add_host_callback(job)
    return values


# The identity. It declares a job as a callback of the executable, which then keeps the job alive
# while it exists or runs, and on the CPU runs in its caller's thread, where Ctrl-C can reach it.
_KEEP = Primitive("farfold_keep")
_KEEP.multiple_results = True
_KEEP.def_impl(lambda *values, job: values)
_KEEP.def_abstract_eval(lambda *values, job: values)
mlir.register_lowering(_KEEP, _lower_keep)
batching.primitive_batchers[_KEEP] = lambda values, axes, job: (_KEEP.bind(*values, job=job), axes)


def execute(number: int, place: int, stream: int, addresses: list[int]) -> str | None:
    """Called by the handler, on any thread. Returns the message of a failure."""
    try:
        _JOBS[number](place, stream, addresses)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            _thread.interrupt_main()
        return f"farfold: {error.code.name}: {error}" if isinstance(error, Error) else repr(error)
    return None


class Buffers(Library):
    """XLA's buffers during a call of the handler. Each is its address."""

    def __init__(self, stream: int) -> None:
        self.stream = stream

    def is_dense(self, array: Array) -> bool:
        return True

    def address(self, array: Array) -> int:
        return array

    def current_stream(self, place: int) -> int:
        return self.stream


@functools.cache
def _place(sharding: Any) -> int | None:
    device, *others = sharding.device_set
    if others or device.platform not in ("cpu", "gpu"):
        return None
    if device.platform == "cpu":
        return HOST
    return device.local_hardware_id if sharding.memory_kind in (None, "device") else None


@functools.cache
def _device(place: int) -> Any:
    if place == HOST:
        return jax.local_devices(backend="cpu")[0]
    return next(d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == place)


class Jax(Library):
    immutable = True

    def __init__(self) -> None:
        self.idle: list[tuple[Job, Any]] = []  # eager calls share jobs, and so what is compiled

    def admit(self, name: str, value: Any) -> tuple[Array, DType, int]:
        place = TRACED if isinstance(value, jax.core.Tracer) else _place(value.sharding)
        if place is None:
            message = f"{name} has {value.sharding}, but must be in one CPU's or GPU's own memory"
            raise Error(ErrorCode.wrong_memory, message)
        is_bfloat = value.dtype == jax.dtypes.bfloat16
        return value, np.dtype(np.float16) if is_bfloat else value.dtype, place

    def is_dense(self, array: Array) -> bool:
        return True  # XLA copies from any other layout

    def open_for_writing(self, value: Any) -> bool:
        return False

    def from_numpy(self, array: Array, place: int) -> Array:
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return jax.device_put(array, _device(place))

    def widest_real(self) -> DType:
        return FLOAT64 if jax.config.jax_enable_x64 else FLOAT32

    def require_type(self, dtype: DType) -> None:
        """For a result."""
        if dtype.char in "dD" and self.widest_real() is FLOAT32:
            raise unsupported(
                f"the result is {dtype}, which JAX would round: pass dtype='float32', or set "
                "jax_enable_x64"
            )

    def run(
        self,
        work: Callable[..., Any],
        device: int,
        stream: object,
        arrays: Sequence[Given | None],
        others: Sequence[object],
        plan: Any,
    ) -> Any:
        """As the package's `run`, for a call that has some of JAX's arrays."""
        own = [given for given in arrays if given is not None and given.library is self]
        place = max(own, key=lambda g: (g.place == TRACED, g.written, g.place == device)).place
        slots, operands, rest = self.divide(arrays, place)
        has_results = any(given is not None and given.written for given in arrays)
        # An earlier call on the plan may be ahead in XLA's queue, and need a turn.
        turn = contextlib.nullcontext if plan is None else plan._pause(has_results, place == TRACED)

        def perform(actual: int, xla_stream: int, addresses: list[int]) -> Any:
            buffers, passed = Buffers(xla_stream), list(rest)
            first_result = len(addresses) - 1 - sum(slot.written for slot in slots)
            reads, writes = iter(addresses), iter(addresses[first_result:])
            for slot in slots:
                passed[slot.position] = given = Given.new(slot.name, buffers, slot.shape, slot.form)
                given.array = next(reads) if slot.read else None
                given.array = next(writes) if slot.written else given.array
                given.place, given.written = actual, False
                given.fit(slot.shape, slot.form)
            with turn():
                return run(work, actual if device == TRACED else device, stream, passed, *others)

        if place == TRACED:
            job = Job()
            job.perform = perform
            with jax.enable_x64(True):
                return one_or_all(job.program()(slots, *operands)[:-1])
        value, results = self.run_now(perform, place, slots, operands)
        return one_or_all(results) if results else value

    def divide(
        self, arrays: Sequence[Given | None], place: int
    ) -> tuple[tuple[Slot, ...], list[Array], list[Given | None]]:
        """The slots and operands of an `ffi_call` in `place`, and the arrays that go around it."""
        slots, operands, rest = [], [], list(arrays)
        for position, given in enumerate(arrays):
            if given is None or (given.library is not self and place != TRACED):
                continue
            name, array, shape, form = given.name, given.array, given.shape, given.form
            rest[position] = None
            if array is None:
                self.require_type(form.dtype)
            elif given.library is self and place in (TRACED, given.place):
                operands.append(array)
            elif given.library is self:  # set-up may read from a second device
                rest[position] = Given(name, np.asarray(array, form.dtype)).fit(shape, form)
                continue
            elif given.library is NUMPY and not given.written:
                operands.append(np.array(array, form.dtype))
            else:
                raise unsupported(f"{name} must be an input of JAX or NumPy, as others are traced")
            slots.append(Slot(position, name, shape, form, array is not None, given.written))
        return tuple(slots), operands, rest

    def run_now(
        self,
        perform: Callable[..., Any],
        place: int,
        slots: tuple[Slot, ...],
        operands: list[Array],
    ) -> tuple[Any, Sequence[Array]]:
        """Waits for the call, and raises what it raised. Returns its value and its results."""
        try:
            job, program = self.idle.pop()
        except IndexError:
            job = Job()
            program = job.program()
        values: list[Any] = []
        errors: list[BaseException] = []

        def perform_quietly(*arguments: Any) -> None:
            try:
                values.append(perform(*arguments))
            except BaseException as error:
                errors.append(error)

        job.perform = perform_quietly
        try:
            # A call without operands would be evaluated while it is traced.
            operands = jax.block_until_ready(operands) or [np.zeros(1)]
            with jax.enable_x64(True), jax.default_device(_device(place)):
                with jax.ensure_compile_time_eval():
                    results = program(slots, *operands)
                results[-1].block_until_ready()
        finally:
            job.perform = None
        self.idle.append((job, program))  # not after an interrupt, as the call may still come
        if errors:
            raise errors.pop()
        return values[0], results[:-1]
