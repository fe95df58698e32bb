#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <pthread.h>

#include <exception>

#include "binding.hpp"
#include "lock.hpp"

namespace farfold::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("farfold._errors").attr("Error");
    const nb::object raised = call_python(type, static_cast<int>(error.code()), error.what());
    PyErr_SetObject(type.ptr(), raised.ptr());
  } catch (const detail::Interrupted& interrupted) {
    try {
      std::rethrow_exception(interrupted.cause);
    } catch (nb::python_error& raised) {
      raised.restore();
    }
  }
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
  using namespace farfold::python;
  const nb::call_guard<WithoutGil> released;
  // Objects that a daemon thread or a traceback still holds at exit are no fault of the user's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  pthread_atfork(nullptr, nullptr, &Lock::count_fork);

  module.attr("version") = FARFOLD_PYTHON_VERSION;
  module.def("cuda_count", &farfold::Device::cuda_count, released);
  module.def("is_capturing", &is_capturing);
  module.def("is_polling", &WithoutGil::is_polling);
  module.def("order_streams", &order_streams);
  module.def("synchronize", &wait_for);
  module.def("library_seconds", &Stopwatch::seconds);

  bind_capsules(module);
  bind_kernels(module);
  bind_loan(module);
  bind_operators(module);
  bind_tree(module);
  bind_m2l(module);
  bind_mpi(module);
  bind_fmm(module);
}
