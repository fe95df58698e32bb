#include "plans.hpp"

using namespace farfold;
using namespace farfold::c;

struct farfold_m2l : PlanHandle<M2L> {};  // NOLINT(readability-identifier-naming): C's name

namespace {

static_assert(FARFOLD_METHOD_FOLDED == static_cast<int>(Method::folded));

/// Calls `product` with the plan and its arguments: arrays of values, or tables of pointers.
template <class Product>
farfold_status multiply(farfold_m2l* m2l, std::string_view in_name, farfold_in in,
                        std::string_view out_name, farfold_out out, Stream stream,
                        const farfold_m2l_apply_options* given, Product product) {
  return call_plan("m2l", m2l, [&]<class Real>(M2L<Real>& plan) {
    const auto chosen = read_struct("options", given, FARFOLD_M2L_APPLY_OPTIONS_INIT);
    const M2LApplyOptions options{
        .scale = chosen.scale, .overwrite = chosen.overwrite != 0, .check = chosen.skip_check == 0};
    if (in.type == FARFOLD_F32_POINTERS || in.type == FARFOLD_F64_POINTERS) {
      const auto input = view<const Real* const>(in_name, in);
      product(plan, input, view<Real* const>(out_name, out), stream, options);
    } else {
      const auto input = numbers<Real>(in_name, in, m2l->is_complex);
      product(plan, input, numbers<Real>(out_name, out, m2l->is_complex), stream, options);
    }
  });
}

}  // namespace

farfold_status farfold_m2l_create(int precision, const farfold_device* device,
                                  const farfold_operators* operators,
                                  const farfold_interactions* interactions,
                                  const farfold_m2l_options* options, farfold_m2l** m2l) {
  return create("m2l", m2l, [&] {
    const auto chosen = read_struct("options", options, FARFOLD_M2L_OPTIONS_INIT);
    const Operators& set = required("operators", operators).value;
    return make_plan<M2L>(precision, set.kernel(), required("device", device).value, set,
                          required("interactions", interactions).value,
                          M2LOptions{.method = enumerator("method", chosen.method, Method::folded),
                                     .reduced_precision = chosen.reduced_precision != 0,
                                     .host_arrays = chosen.host_arrays != 0});
  });
}

farfold_status farfold_m2l_apply(farfold_m2l* m2l, farfold_in multipoles, farfold_out locals,
                                 farfold_stream stream, const farfold_m2l_apply_options* options) {
  return multiply(m2l, "multipoles", multipoles, "locals", locals, stream, options,
                  [](auto& plan, auto... arguments) { plan.apply(arguments...); });
}

farfold_status farfold_m2l_apply_transposed(farfold_m2l* m2l, farfold_in at_targets,
                                            farfold_out at_sources, farfold_stream stream,
                                            const farfold_m2l_apply_options* options) {
  return multiply(m2l, "at_targets", at_targets, "at_sources", at_sources, stream, options,
                  [](auto& plan, auto... arguments) { plan.apply_transposed(arguments...); });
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
