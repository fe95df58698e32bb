#include "plans.hpp"

using namespace farfold;
using namespace farfold::c;

struct farfold_m2l : PlanHandle<M2L> {};  // NOLINT(readability-identifier-naming): C's name

namespace {

farfold_status multiply(farfold_m2l* m2l, bool transposed, farfold_in in, farfold_out out,
                        Stream stream, const farfold_m2l_apply_options* given) {
  return call_plan("m2l", m2l, [&]<class Real>(M2L<Real>& plan) {
    const M2LApplyOptions options = options_of(given);
    const auto apply = [&](const auto& arrays) {
      transposed ? plan.apply_transposed(arrays.first, arrays.second, stream, options)
                 : plan.apply(arrays.first, arrays.second, stream, options);
    };
    std::visit(apply, expansions<Real>(transposed, in, out, m2l->is_complex));
  });
}

}  // namespace

farfold_status farfold_m2l_create(int precision, const farfold_device* device,
                                  const farfold_operators* operators,
                                  const farfold_interactions* interactions,
                                  const farfold_m2l_options* options, farfold_m2l** m2l) {
  return create("m2l", m2l, [&] {
    const Operators& set = required("operators", operators).value;
    return make_plan<M2L>(precision, set.kernel(), required("device", device).value, set,
                          required("interactions", interactions).value, options_of(options));
  });
}

farfold_status farfold_m2l_apply(farfold_m2l* m2l, farfold_in multipoles, farfold_out locals,
                                 farfold_stream stream, const farfold_m2l_apply_options* options) {
  return multiply(m2l, false, multipoles, locals, stream, options);
}

farfold_status farfold_m2l_apply_transposed(farfold_m2l* m2l, farfold_in at_targets,
                                            farfold_out at_sources, farfold_stream stream,
                                            const farfold_m2l_apply_options* options) {
  return multiply(m2l, true, at_targets, at_sources, stream, options);
}

farfold_status farfold_m2l_set_interactions(farfold_m2l* m2l,
                                            const farfold_interactions* interactions,
                                            farfold_stream stream) {
  return call_plan("m2l", m2l, [&](auto& plan) {
    plan.set_interactions(required("interactions", interactions).value, stream);
  });
}

farfold_status farfold_m2l_level_count(const farfold_m2l* m2l, int* count) {
  return level_count("m2l", m2l, count);
}

farfold_status farfold_m2l_level(const farfold_m2l* m2l, int index, farfold_level_report* report) {
  return level_report("m2l", m2l, index, report);
}

void farfold_m2l_destroy(farfold_m2l* m2l) { delete m2l; }
