// Operators.

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "binding.hpp"

namespace farfold::python {
namespace {

Operators from_matrices(const Input& matrices, const Input& offsets, const Input& factors,
                        int order, double tolerance) {
  const WithoutGil released;
  return with_real(matrices, [&]<class Real>(Real) {
    return Operators::from_matrices(view<const Real>(matrices), view<const Offset>(offsets),
                                    view<const double>(factors), {order, tolerance});
  });
}

void matrix(const Operators& operators, int level, std::array<int, 3> offset, const Output& out) {
  const WithoutGil released;
  std::ranges::copy(operators.matrix(level, {offset[0], offset[1], offset[2]}),
                    view<double>(out).data());
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<Operators>(module, "Operators")
      .def("__init__",
           [](Operators* self, const Kernel& kernel, double width, int order, double tolerance) {
             const WithoutGil released;
             new (self) Operators(kernel, width, {order, tolerance});
           })
      .def_static("from_matrices", &from_matrices)
      .def("matrix", &matrix)
      .def_prop_ro("kernel", [](const Operators& operators) { return operators.kernel(); })
      .def_prop_ro("root_width", &Operators::root_width)
      .def_prop_ro("order", &Operators::order)
      .def_prop_ro("tolerance", &Operators::tolerance)
      .def_prop_ro("nodes", &Operators::nodes);

  module.def("chebyshev_nodes", &chebyshev_nodes);
}

}  // namespace farfold::python
