// The DLPack capsules behind results for JAX.

#include <nanobind/stl/vector.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "binding.hpp"

namespace farfold::python {
namespace {

/// JAX copies memory that is less aligned.
constexpr std::size_t alignment = 64;

/// DLPack's `DLManagedTensor`.
struct ManagedTensor {
  nb::dlpack::dltensor tensor;
  void* context = nullptr;
  void (*deleter)(ManagedTensor*) = nullptr;
};

struct HostArray {
  ManagedTensor managed;
  std::vector<std::int64_t> shape;
  std::unique_ptr<void, decltype(&std::free)> memory{nullptr, std::free};
};

/// A consumer renames the capsule, and then owns the array.
void free_unless_consumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
  auto* managed = static_cast<ManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  managed->deleter(managed);
}

/// A new array for JAX to adopt. `kind` is NumPy's: 'i', 'f' or 'c'. JAX may free it on any thread,
/// also while Python exits, so unlike NumPy's and nanobind's its deleter does not take the GIL.
nb::object host_capsule(std::vector<std::int64_t> shape, char kind, std::size_t item_bytes) {
  using Code = nb::dlpack::dtype_code;
  const Code inexact = kind == 'c' ? Code::Complex : Code::Float;
  std::size_t bytes = item_bytes;
  for (const std::int64_t length : shape) bytes *= static_cast<std::size_t>(length);

  auto array = std::make_unique<HostArray>();
  array->memory.reset(std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment));
  if (!array->memory) throw std::bad_alloc();
  array->shape = std::move(shape);
  nb::dlpack::dltensor& tensor = array->managed.tensor;
  tensor.data = array->memory.get();
  tensor.device = {nb::device::cpu::value, 0};
  tensor.ndim = static_cast<std::int32_t>(array->shape.size());
  tensor.dtype = {static_cast<std::uint8_t>(kind == 'i' ? Code::Int : inexact),
                  static_cast<std::uint8_t>(8 * item_bytes), 1};
  tensor.shape = array->shape.data();
  array->managed.deleter = [](ManagedTensor* self) {
    delete static_cast<HostArray*>(self->context);
  };
  nb::object capsule = nb::steal(PyCapsule_New(&array->managed, "dltensor", free_unless_consumed));
  if (!capsule.is_valid()) throw nb::python_error();
  ManagedTensor& managed = array->managed;
  managed.context = array.release();
  return capsule;
}

/// Memory that the caller keeps alive, on any device, as an argument for one call.
nb::ndarray<std::uint8_t> borrow(std::uintptr_t address, std::size_t bytes) {
  return {to_pointer(address), {bytes}};
}

}  // namespace

void bind_capsules(nb::module_& module) {
  module.def("host_capsule", &host_capsule);
  module.def("borrow", &borrow, nb::rv_policy::reference);
}

}  // namespace farfold::python
