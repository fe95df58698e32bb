// Operators.

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "binding.hpp"

namespace farfold::python {
namespace {

Operators from_matrices(Queue /*host*/, Memory matrices, Memory offsets, Memory factors,
                        const OperatorOptions& options) {
  return with_real(matrices, [&]<class Real>(Real) {
    return Operators::from_matrices(view<const Real>(matrices), view<const Offset>(offsets),
                                    view<const double>(factors), options);
  });
}

void matrix(const Operators& operators, Queue /*host*/, Memory out, int level,
            std::array<int, 3> offset) {
  std::ranges::copy(operators.matrix(level, {offset[0], offset[1], offset[2]}),
                    view<double>(out).data());
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<Operators>(module, "Operators")
      .def(nb::init<const Kernel&, double, OperatorOptions>(), without_gil)
      .def_static("from_matrices", &from_matrices, without_gil)
      .def("matrix", &matrix, without_gil)
      .def_prop_ro("kernel", [](const Operators& operators) { return operators.kernel(); })
      .def_prop_ro("root_width", &Operators::root_width)
      .def_prop_ro("order", &Operators::order)
      .def_prop_ro("tolerance", &Operators::tolerance)
      .def_prop_ro("nodes", &Operators::nodes);

  module.def("chebyshev_nodes", &chebyshev_nodes);
}

}  // namespace farfold::python
