#include "options.hpp"
#include "views.hpp"

using namespace farfold;
using namespace farfold::c;

static_assert(sizeof(farfold_offset) == sizeof(Offset));

farfold_status farfold_chebyshev_nodes(int order, double* nodes) {
  return call([&] {
    const std::vector<double> roots = chebyshev_nodes(order);
    std::ranges::copy(roots, &required("nodes", nodes));
  });
}

farfold_status farfold_operators_create(const farfold_kernel* kernel, double root_width,
                                        const farfold_operator_options* options,
                                        farfold_operators** operators) {
  return create("operators", operators, [&] {
    return Operators(required("kernel", kernel).value, root_width, options_of(options));
  });
}

farfold_status farfold_operators_from_matrices(farfold_in matrices, const farfold_offset* offsets,
                                               int64_t offsets_size, const double* factors,
                                               int64_t factors_size,
                                               const farfold_operator_options* options,
                                               farfold_operators** operators) {
  return create("operators", operators, [&] {
    return with_real("matrices", matrices.type, [&]<class Real>(Real) {
      return Operators::from_matrices(view<const Real>("matrices", matrices),
                                      {reinterpret_cast<const Offset*>(offsets), offsets_size},
                                      {factors, factors_size}, options_of(options));
    });
  });
}

farfold_status farfold_operators_nodes(const farfold_operators* operators, int64_t* nodes) {
  return call([&] { required("nodes", nodes) = required("operators", operators).value.nodes(); });
}

farfold_status farfold_operators_multipole_size(const farfold_operators* operators, int64_t* size) {
  return call(
      [&] { required("size", size) = required("operators", operators).value.multipole_size(); });
}

farfold_status farfold_operators_local_size(const farfold_operators* operators, int64_t* size) {
  return call(
      [&] { required("size", size) = required("operators", operators).value.local_size(); });
}

farfold_status farfold_operators_matrix(const farfold_operators* operators, int level,
                                        farfold_offset offset, double* matrix, int64_t size) {
  return call([&] {
    const std::vector<double> values =
        required("operators", operators).value.matrix(level, {offset.x, offset.y, offset.z});
    if (size != std::ssize(values)) {
      refuse("matrix has ", size, " values, but must have ", values.size());
    }
    std::ranges::copy(values, &required("matrix", matrix));
  });
}

void farfold_operators_destroy(farfold_operators* operators) { delete operators; }
