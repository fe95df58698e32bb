// The whole solver, and the direct sum.

#include <nanobind/stl/unique_ptr.h>

#include "binding.hpp"
#include "loan.hpp"

namespace farfold::python {
namespace {

class FmmPlan : public Plan<Fmm> {
 public:
  using Plan::Plan;

  /// Of points like the last ones, which change nothing that the package keeps.
  Terms point_terms;
};

void make_fmm(FmmPlan* self, bool single, int device, const Kernel& kernel,
              const FmmOptions& options) {
  const WithoutGil released;
  new (self) FmmPlan(single, device, kernel, options);
}

void set_points(FmmPlan& self, const Input& sources, const std::optional<Input>& targets,
                StreamHandle handle) {
  self.run(handle, [&](auto& plan, Stream stream) {
    if (!targets) return plan.set_points(any_points(sources), stream);
    plan.set_points(any_points(sources), any_points(*targets), stream);
  });
}

/// The terms have a shape for the targets if the last points had targets of their own.
nb::object try_set_points(FmmPlan& self, Maybe sources, Maybe targets, Maybe stream) {
  return Loan::run(self.point_terms, self.turns(), stream, [&](Loan& loan) {
    loan.require(nb::len(self.point_terms.shapes) == (targets ? 2 : 1));
    const AnyPoints first = loan.read_points(sources, 0);
    const AnyPoints second = targets ? loan.read_points(targets, 1) : AnyPoints();
    if (!loan.begin()) return;
    self.run(loan.stream(), [&](auto& plan, Stream on) {
      if (!targets) return plan.set_points(first, on);
      plan.set_points(first, second, on);
    });
  });
}

void set_targets(FmmPlan& self, const Input& targets, StreamHandle handle) {
  self.run(handle,
           [&](auto& plan, Stream stream) { plan.set_targets(any_points(targets), stream); });
}

template <class In, class Out>
void apply(FmmPlan& self, const In& inputs, const Out& outputs, StreamHandle handle,
           bool transposed, bool far_field_only, bool check) {
  self.run(handle, [&]<class Real>(Fmm<Real>& plan, Stream stream) {
    const auto product = transposed ? &Fmm<Real>::apply_transposed : &Fmm<Real>::apply;
    (plan.*product)(to_inputs<Real>(inputs), to_outputs<Real>(outputs), stream,
                    {.far_field_only = far_field_only, .check = check});
  });
}

/// The terms' shapes are those at the sources and at the targets.
template <bool transposed>
nb::object try_apply(FmmPlan& self, Maybe charges, Maybe dipoles, Maybe gradient, Maybe hessian,
                     Maybe far_field_only, Maybe check, Maybe out, Maybe stream) {
  const bool far_only = truth(far_field_only);
  const bool checks = truth(check);
  return Loan::run(self.terms, self.turns(), stream, [&](Loan& loan) {
    const InputMemory inputs = loan.read_fields(charges, dipoles, transposed ? 1 : 0);
    const OutputMemory outputs = loan.write_fields(out, gradient, hessian, transposed ? 0 : 1);
    if (loan.begin()) apply(self, inputs, outputs, loan.stream(), transposed, far_only, checks);
  });
}

std::unique_ptr<FmmPlan> linear(FmmPlan& self, StreamHandle handle) {
  std::unique_ptr<FmmPlan> made;
  self.run(handle, [&](auto& plan, Stream stream) {
    made = std::make_unique<FmmPlan>(plan.linear(stream), self.turns().device());
  });
  return made;
}

std::optional<std::array<double, 3>> measured_error(const FmmPlan& self) {
  const auto error = self.read([](const auto& plan) { return plan.measured_error(); });
  if (!error) return std::nullopt;
  return std::array{error->potential, error->gradient, error->hessian};
}

std::array<double, 3> estimate_error(FmmPlan& self, const InputFields& inputs,
                                     const OutputFields& results, std::int64_t samples,
                                     StreamHandle handle) {
  ErrorEstimate error{};
  self.run(handle, [&]<class Real>(Fmm<Real>& plan, Stream stream) {
    error =
        plan.estimate_error(to_inputs<Real>(inputs), to_outputs<Real>(results), samples, stream);
  });
  return {error.potential, error.gradient, error.hessian};
}

std::int64_t near_pair_count(FmmPlan& self, StreamHandle handle) {
  std::int64_t count = 0;
  self.run(handle, [&](auto& plan, Stream stream) { count = plan.near_pair_count(stream); });
  return count;
}

void near_pairs(FmmPlan& self, const Output& row_offsets, const Output& columns,
                StreamHandle handle) {
  self.run(handle, [&](auto& plan, Stream stream) {
    const auto offsets = view<std::int64_t>(row_offsets);
    if (columns.itemsize() == 4)
      return plan.near_pairs(offsets, view<std::int32_t>(columns), stream);
    plan.near_pairs(offsets, view<std::int64_t>(columns), stream);
  });
}

void sum_directly(int index, const Kernel& kernel, const Input& sources,
                  const std::optional<Input>& targets, const InputFields& inputs,
                  const OutputFields& outputs, bool exclude_self, std::array<double, 3> period,
                  bool neutralise, StreamHandle stream) {
  const WithoutGil released;
  with_real(sources, [&]<class Real>(Real) {
    const auto sum = [&](auto... points) {
      direct_sum(to_device(index), kernel, points..., to_inputs<Real>(inputs),
                 to_outputs<Real>(outputs), {exclude_self, to_stream(stream), period, neutralise});
    };
    if (!targets) return sum(any_points(sources));
    sum(any_points(sources), any_points(*targets));
  });
}

}  // namespace

void bind_fmm(nb::module_& module) {
  nb::class_<FmmOptions>(module, "FmmOptions")
      .def(nb::init<>())
      .def(nb::init<const FmmOptions&>())
      .def_rw("tolerance", &FmmOptions::tolerance)
      .def_rw("derivatives", &FmmOptions::derivatives)
      .def_rw("exclude_self", &FmmOptions::exclude_self)
      .def_rw("near_radius", &FmmOptions::near_radius)
      .def_rw("reduced_precision", &FmmOptions::reduced_precision)
      .def_rw("host_arrays", &FmmOptions::host_arrays)
      .def_rw("period", &FmmOptions::period)
      .def_rw("neutralise", &FmmOptions::neutralise)
      .def_rw("right_hand_sides", &FmmOptions::right_hand_sides)
      .def_rw("order", &FmmOptions::order)
      .def_rw("rank", &FmmOptions::rank)
      .def_rw("leaf_size", &FmmOptions::leaf_size);

  nb::class_<FmmPlan>(module, "Fmm")
      .def("__init__", &make_fmm)
      .def_rw("terms", &FmmPlan::terms)
      .def_rw("point_terms", &FmmPlan::point_terms)
      .def("set_points", &set_points)
      .def("try_set_points", &try_set_points)
      .def("set_targets", &set_targets)
      .def("apply", &apply<InputFields, OutputFields>)
      .def("try_apply", &try_apply<false>)
      .def("try_apply_transposed", &try_apply<true>)
      .def("linear", &linear)
      .def("measured_error", &measured_error)
      .def("estimate_error", &estimate_error)
      .def("near_pair_count", &near_pair_count)
      .def("near_pairs", &near_pairs)
      .def("levels", [](const FmmPlan& self) {
        return self.read([](const auto& plan) { return to_python(plan.levels()); });
      });

  module.def("direct_sum", &sum_directly);
}

}  // namespace farfold::python
