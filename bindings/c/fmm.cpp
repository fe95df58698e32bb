#include <tuple>

#include "farfold/detail/agreement.hpp"
#include "plans.hpp"

using namespace farfold;
using namespace farfold::c;

namespace {

/// Calls `body` with the sources, and the targets if there are any.
template <class Body>
void with_point_sets(const farfold_points& sources, const farfold_points* targets, Body body) {
  const AnyPoints from = any_points("sources", sources);
  if (targets == nullptr) return body(from);
  body(from, any_points("targets", *targets));
}

/// Returns what `read` makes of C's arguments. Any other ranks hear of a refusal.
template <class Read>
auto arguments(const farfold_fmm* fmm, const Read& read) {
  return fmm->ranks ? detail::or_refuse_together(*fmm->ranks, read) : read();
}

farfold_status multiply(farfold_fmm* fmm, bool transposed, const farfold_inputs* inputs,
                        const farfold_outputs* outputs, Stream stream,
                        const farfold_fmm_apply_options* options) {
  return call_plan("fmm", fmm, [&]<class Real>(Fmm<Real>& plan) {
    const auto [in, out, chosen] = arguments(fmm, [&] {
      return std::tuple{inputs_of<Real>(inputs, fmm->is_complex),
                        outputs_of<Real>(outputs, fmm->is_complex), options_of(options)};
    });
    (plan.*(transposed ? &Fmm<Real>::apply_transposed : &Fmm<Real>::apply))(in, out, stream,
                                                                            chosen);
  });
}

/// That of the first array that is not left out.
int precision_of(const farfold_inputs& in, const farfold_outputs& out) {
  for (const int type : {in.charges.type, in.dipoles.type, out.potential.type, out.gradient.type,
                         out.hessian.type, out.virial.type}) {
    if (type != 0) return type == FARFOLD_F32 || type == FARFOLD_C64 ? FARFOLD_F32 : FARFOLD_F64;
  }
  return FARFOLD_F64;
}

Period period_of(const farfold_in& array) {
  require_type("period", array.type, FARFOLD_F64);
  require_contiguous("period", array);
  if (array.size != 3 && array.size != 9)
    refuse("period has the size ", array.size, ", but must have 3 or 9");
  const double* const values = &required("period", static_cast<const double*>(array.data));
  return array.size == 3 ? Period(triple("period", values)) : lattice_vectors(values);
}

}  // namespace

farfold_status farfold_fmm_create(int precision, const farfold_device* device,
                                  const farfold_kernel* kernel, const farfold_fmm_options* options,
                                  farfold_fmm** fmm) {
  return create("fmm", fmm, [&] {
    const Kernel& function = required("kernel", kernel).value;
    return make_plan<Fmm>(precision, function, required("device", device).value, function,
                          options_of(options));
  });
}

farfold_status farfold_fmm_set_points(farfold_fmm* fmm, farfold_points sources,
                                      const farfold_points* targets, farfold_stream stream) {
  return farfold_fmm_set_points_softened(fmm, sources, targets, {}, stream);
}

farfold_status farfold_fmm_set_points_softened(farfold_fmm* fmm, farfold_points sources,
                                               const farfold_points* targets, farfold_in radii,
                                               farfold_stream stream) {
  return call_plan("fmm", fmm, [&](auto& plan) {
    const auto [from, to, softening] = arguments(fmm, [&] {
      return std::tuple{any_points("sources", sources),
                        targets != nullptr ? any_points("targets", *targets) : AnyPoints(),
                        Softening(any_reals("radii", radii))};
    });
    if (targets == nullptr) return plan.set_points(from, softening, stream);
    plan.set_points(from, to, softening, stream);
  });
}

farfold_status farfold_fmm_set_period(farfold_fmm* fmm, farfold_in period) {
  return call_plan("fmm", fmm, [&](auto& plan) {
    plan.set_period(arguments(fmm, [&] { return period_of(period); }));
  });
}

farfold_status farfold_fmm_set_exclusions(farfold_fmm* fmm, farfold_in pairs, int base,
                                          double scale, farfold_in scales, farfold_stream stream) {
  return call_plan("fmm", fmm, [&](auto& plan) {
    const IndexPairs listed = index_pairs(pairs, index_base(base));
    if (is_left_out(scales)) return plan.set_exclusions(listed, scale, stream);
    plan.set_exclusions(listed, any_reals("scales", scales), stream);
  });
}

farfold_status farfold_fmm_set_targets(farfold_fmm* fmm, farfold_points targets,
                                       farfold_stream stream) {
  return call_plan("fmm", fmm, [&](auto& plan) {
    plan.set_targets(arguments(fmm, [&] { return any_points("targets", targets); }), stream);
  });
}

farfold_status farfold_fmm_apply(farfold_fmm* fmm, const farfold_inputs* inputs,
                                 const farfold_outputs* outputs, farfold_stream stream,
                                 const farfold_fmm_apply_options* options) {
  return multiply(fmm, false, inputs, outputs, stream, options);
}

farfold_status farfold_fmm_apply_transposed(farfold_fmm* fmm, const farfold_inputs* inputs,
                                            const farfold_outputs* outputs, farfold_stream stream,
                                            const farfold_fmm_apply_options* options) {
  return multiply(fmm, true, inputs, outputs, stream, options);
}

farfold_status farfold_fmm_abandon(farfold_fmm* fmm, const char* why) {
  return call_plan("fmm", fmm,
                   [&](auto& /*plan*/) { arguments(fmm, [&] { refuse(&required("why", why)); }); });
}

farfold_status farfold_fmm_virial(farfold_fmm* fmm, farfold_in charges, double* virial,
                                  farfold_stream stream, const farfold_fmm_apply_options* options) {
  return call_plan("fmm", fmm, [&]<class Real>(Fmm<Real>& plan) {
    double* next = &required("virial", virial);
    const auto given = numbers<Real>("charges", charges, fmm->is_complex);
    for (const auto& row : plan.virial(given, stream, options_of(options)))
      next = std::ranges::copy(row, next).out;
  });
}

farfold_status farfold_fmm_linear(const farfold_fmm* fmm, farfold_stream stream,
                                  farfold_fmm** linear) {
  return create("linear", linear, [&] {
    const auto copy = [&](const auto& plan) {
      return PlanHandle<Fmm>{plan.linear(stream), fmm->is_complex};
    };
    return std::visit(copy, required("fmm", fmm).value);
  });
}

farfold_status farfold_fmm_measured_error(const farfold_fmm* fmm, farfold_error_estimate* estimate,
                                          int* measured) {
  return call_plan("fmm", fmm, [&](const auto& plan) {
    int& found = required("measured", measured);
    const ErrorEstimate errors = plan.measured_error().value_or(ErrorEstimate{});
    write_struct("estimate", estimate, {0, errors.potential, errors.gradient, errors.hessian});
    found = plan.measured_error() ? 1 : 0;
  });
}

farfold_status farfold_fmm_estimate_error(const farfold_fmm* fmm, const farfold_inputs* inputs,
                                          const farfold_outputs* results, int64_t samples,
                                          farfold_stream stream, farfold_error_estimate* estimate) {
  return call_plan("fmm", fmm, [&]<class Real>(const Fmm<Real>& plan) {
    const ErrorEstimate errors = plan.estimate_error(
        inputs_of<Real>(inputs, fmm->is_complex),
        outputs_of<Real>(&required("results", results), fmm->is_complex), samples, stream);
    write_struct("estimate", estimate, {0, errors.potential, errors.gradient, errors.hessian});
  });
}

farfold_status farfold_fmm_near_pair_count(const farfold_fmm* fmm, farfold_stream stream,
                                           int64_t* count) {
  return call_plan("fmm", fmm, [&](const auto& plan) {
    required("count", count) = plan.near_pair_count(stream);
  });
}

farfold_status farfold_fmm_near_pairs(const farfold_fmm* fmm, farfold_out row_offsets,
                                      farfold_out columns, farfold_stream stream) {
  return call_plan("fmm", fmm, [&](const auto& plan) {
    const auto rows = view<std::int64_t>("row_offsets", row_offsets);
    if (columns.type == FARFOLD_I32) {
      plan.near_pairs(rows, view<std::int32_t>("columns", columns), stream);
    } else {
      plan.near_pairs(rows, view<std::int64_t>("columns", columns), stream);
    }
  });
}

farfold_status farfold_fmm_level_count(const farfold_fmm* fmm, int* count) {
  return level_count("fmm", fmm, count);
}

farfold_status farfold_fmm_level(const farfold_fmm* fmm, int index, farfold_level_report* report) {
  return level_report("fmm", fmm, index, report);
}

void farfold_fmm_destroy(farfold_fmm* fmm) { delete fmm; }

farfold_status farfold_direct_sum(const farfold_device* device, const farfold_kernel* kernel,
                                  farfold_points sources, const farfold_points* targets,
                                  const farfold_inputs* inputs, const farfold_outputs* outputs,
                                  const farfold_direct_sum_options* options) {
  return call([&] {
    const Kernel& function = required("kernel", kernel).value;
    const int precision = precision_of(read_inputs(inputs), read_outputs(outputs));
    with_real("precision", precision, [&]<class Real>(Real) {
      const Inputs<Real> in = inputs_of<Real>(inputs, function.is_complex());
      const Outputs<Real> out = outputs_of<Real>(outputs, function.is_complex());
      with_point_sets(sources, targets, [&](auto... points) {
        direct_sum(required("device", device).value, function, points..., in, out,
                   options_of(options));
      });
    });
  });
}
