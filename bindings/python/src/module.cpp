#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <pthread.h>

#include <exception>

#include "binding.hpp"
#include "farfold/mpi_types.hpp"
#include "lock.hpp"

namespace farfold::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("farfold._errors").attr("Error");
    const nb::object raised = call_python(type, static_cast<int>(error.code()), error.what());
    if (dynamic_cast<const detail::FloatOverflow*>(&error) != nullptr)
      raised.attr("_overflows") = true;
    PyErr_SetObject(type.ptr(), raised.ptr());
  } catch (const Interrupted& interrupted) {
    try {
      std::rethrow_exception(interrupted.cause);
    } catch (nb::python_error& raised) {
      raised.restore();
    }
  }
}

/// Of a dense buffer. NumPy's own `ctypes.data` takes ten times as long.
std::uintptr_t address(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const auto start = reinterpret_cast<std::uintptr_t>(buffer.buf);
  PyBuffer_Release(&buffer);
  return start;
}

/// A copy of finished data.
nb::bytearray to_host(Memory array, int place) {
  const ArrayView<const std::byte> from = view<const std::byte>(array);
  nb::bytearray bytes(nullptr, from.size());
  copy_to_host(place, bytes.data(), from.data(), from.size());
  return bytes;
}

}  // namespace

nb::list to_python(std::span<const LevelReport> levels) {
  nb::list rows;
  for (const LevelReport& row : levels) {
    rows.append(nb::make_tuple(row.level, row.cells, row.pairs, to_string(row.method), row.order,
                               row.rank, row.full_precision_rank, row.why_not_folded));
  }
  return rows;
}

}  // namespace farfold::python

NB_MODULE(_core, module) {
  using namespace farfold;
  using namespace farfold::python;
  // Objects that a daemon thread or a traceback still holds at exit are no fault of the user's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  pthread_atfork(nullptr, nullptr, &Lock::count_fork);

  module.attr("version") = FARFOLD_PYTHON_VERSION;
  module.def("cuda_count", &Device::cuda_count, without_gil);
  module.def("address", &address);
  module.def("is_polling", &WithoutGil::is_polling);
  module.def("report_to", &WithoutGil::report_to, nb::arg().none());
  module.def("library_seconds", &Stopwatch::seconds);

  nb::class_<Memory>(module, "Memory")
      .def(nb::init<std::uintptr_t, std::size_t, std::size_t, std::size_t>())
      .def("to_host", &to_host);
  nb::class_<Queue>(module, "Queue")
      .def(nb::init<int, std::uintptr_t>())
      .def_ro("place", &Queue::index)
      .def("is_capturing", &is_capturing)
      .def("wait_for", &wait_for)
      .def("synchronize", &synchronize, without_gil);
  nb::class_<Lock>(module, "Lock")
      .def(nb::init<>())
      .def("release", &Lock::unlock)
      .def("__enter__", &Lock::lock)
      .def("__exit__", [](Lock& self, const nb::args&) { self.unlock(); });

  nb::enum_<Method> methods(module, "Method");
  for (int index = 0; index <= static_cast<int>(Method::folded); ++index)
    methods.value(std::string(to_string(Method{index})).c_str(), Method{index});
  module.attr("OperatorOptions") = describe_options<OperatorOptions>();
  module.attr("InteractionOptions") = describe_options<InteractionOptions>();
  module.attr("OctreeOptions") = describe_options<OctreeOptions>();
  module.attr("M2LOptions") = describe_options<M2LOptions>();
  module.attr("M2LApplyOptions") = describe_options<M2LApplyOptions>();
  module.attr("DistributedM2LOptions") = describe_options<DistributedM2LOptions>();
  module.attr("FmmOptions") = describe_options<FmmOptions>();
  module.attr("FmmApplyOptions") = describe_options<FmmApplyOptions>();
  module.attr("DirectSumOptions") = describe_options<DirectSumOptions>();

#ifdef FARFOLD_WITH_XLA
  bind_ffi(module);
#endif
  bind_kernels(module);
  bind_operators(module);
  bind_tree(module);
  bind_m2l(module);
  bind_mpi(module);
  bind_fmm(module);
  bind_fmm3d(module);
}
