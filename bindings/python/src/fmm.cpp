// The whole solver, and the sums in one call.

#include <nanobind/stl/unique_ptr.h>

#include "binding.hpp"

namespace farfold::python {
namespace {

using FmmPlan = Plan<Fmm>;

void make_fmm(FmmPlan* self, Queue queue, bool single, const Kernel& kernel,
              const FmmOptions& options) {
  new (self) FmmPlan(single, queue.device(), kernel, options);
}

void set_points(FmmPlan& self, Queue queue, Memory sources, Memory targets, Memory radii) {
  self.run(queue, [&](auto& plan, Stream stream) {
    const auto set = [&](auto... points) {
      if (!radii) return plan.set_points(any_points(points)..., stream);
      plan.set_points(any_points(points)..., Softening(any_reals(radii)), stream);
    };
    targets ? set(sources, targets) : set(sources);
  });
}

void set_period(FmmPlan& self, Queue queue, const Period& period) {
  self.run(queue, [&](auto& plan, Stream /*stream*/) { plan.set_period(period); });
}

void set_exclusions(FmmPlan& self, Queue queue, Memory pairs, Memory scales, double scale) {
  const IndexPairs listed = pairs.item_bytes == 4
                                ? IndexPairs(view<const std::array<std::int32_t, 2>>(pairs))
                                : IndexPairs(view<const std::array<std::int64_t, 2>>(pairs));
  self.run(queue, [&](auto& plan, Stream stream) {
    if (!scales) return plan.set_exclusions(listed, scale, stream);
    plan.set_exclusions(listed, any_reals(scales), stream);
  });
}

void set_targets(FmmPlan& self, Queue queue, Memory targets) {
  self.run(queue, [&](auto& plan, Stream on) { plan.set_targets(any_points(targets), on); });
}

void apply(FmmPlan& self, Queue queue, Memory charges, Memory dipoles, Memory potential,
           Memory gradient, Memory hessian, Memory virial, bool transposed,
           const FmmApplyOptions& options) {
  self.run(queue, [&]<class Real>(Fmm<Real>& plan, Stream stream) {
    const auto product = transposed ? &Fmm<Real>::apply_transposed : &Fmm<Real>::apply;
    (plan.*product)(to_inputs<Real>(charges, dipoles),
                    to_outputs<Real>(potential, gradient, hessian, virial), stream, options);
  });
}

std::unique_ptr<FmmPlan> linear(FmmPlan& self, Queue queue) {
  std::unique_ptr<FmmPlan> made;
  self.run(queue, [&](auto& plan, Stream stream) {
    made = std::make_unique<FmmPlan>(plan.linear(stream), queue.index);
  });
  return made;
}

std::optional<std::array<double, 3>> measured_error(const FmmPlan& self) {
  const auto error = self.read([](const auto& plan) { return plan.measured_error(); });
  if (!error) return std::nullopt;
  return std::array{error->potential, error->gradient, error->hessian};
}

std::array<double, 3> estimate_error(FmmPlan& self, Queue queue, Memory charges, Memory dipoles,
                                     Memory potential, Memory gradient, Memory hessian,
                                     std::int64_t samples) {
  ErrorEstimate error{};
  self.run(queue, [&]<class Real>(Fmm<Real>& plan, Stream stream) {
    error = plan.estimate_error(to_inputs<Real>(charges, dipoles),
                                to_outputs<Real>(potential, gradient, hessian), samples, stream);
  });
  return {error.potential, error.gradient, error.hessian};
}

std::int64_t near_pair_count(FmmPlan& self, Queue queue) {
  std::int64_t count = 0;
  self.run(queue, [&](auto& plan, Stream stream) { count = plan.near_pair_count(stream); });
  return count;
}

void near_pairs(FmmPlan& self, Queue queue, Memory row_offsets, Memory columns) {
  self.run(queue, [&](auto& plan, Stream on) {
    const auto offsets = view<std::int64_t>(row_offsets);
    if (columns.item_bytes == 4) return plan.near_pairs(offsets, view<std::int32_t>(columns), on);
    plan.near_pairs(offsets, view<std::int64_t>(columns), on);
  });
}

void sum_directly(Queue queue, Memory charges, Memory dipoles, Memory potential, Memory gradient,
                  Memory hessian, Memory virial, Memory sources, Memory targets,
                  const Kernel& kernel, DirectSumOptions options) {
  options.stream = queue.stream();
  with_real(sources, [&]<class Real>(Real) {
    const auto sum = [&](auto... points) {
      direct_sum(queue.device(), kernel, any_points(points)..., to_inputs<Real>(charges, dipoles),
                 to_outputs<Real>(potential, gradient, hessian, virial), options);
    };
    targets ? sum(sources, targets) : sum(sources);
  });
}

/// Each of `cells` is nine doubles on the host.
void sum_once(Queue queue, Memory sources, Memory targets, Memory radii, Memory ids,
              Memory target_ids, Memory charges, Memory dipoles, Memory potential, Memory gradient,
              Memory hessian, Memory virial, Memory cells, const Kernel& kernel, bool single,
              const FmmOptions& options, const FmmApplyOptions& applying, bool transposed,
              bool is_derivative, bool keeps_tree) {
  detail::Request request{queue.device(),
                          kernel,
                          any_points(sources),
                          {},
                          {},
                          options,
                          queue.stream(),
                          applying,
                          Softening(any_reals(radii)),
                          transposed,
                          is_derivative,
                          keeps_tree};
  if (targets) request.targets = any_points(targets);
  const auto rows = view<const std::array<Period::Vector, 3>>(cells);
  const std::vector<Period> periods(rows.data(), rows.data() + rows.size());
  if (ids)
    request.batch =
        Batch{index_view(ids), target_ids ? std::optional(index_view(target_ids)) : std::nullopt,
              periods};
  const auto sum_in = [&]<class Real>(Real) {
    detail::evaluate(request, to_inputs<Real>(charges, dipoles),
                     to_outputs<Real>(potential, gradient, hessian, virial));
  };
  single ? sum_in(float{}) : sum_in(double{});
}

}  // namespace

void bind_fmm(nb::module_& module) {
  nb::class_<FmmPlan>(module, "Fmm")
      .def("__init__", &make_fmm, without_gil)
      .def("set_points", &set_points)
      .def("set_targets", &set_targets)
      .def("set_period", &set_period)
      .def("set_exclusions", &set_exclusions)
      .def("apply", &apply)
      .def("linear", &linear)
      .def("measured_error", &measured_error)
      .def("estimate_error", &estimate_error)
      .def("near_pair_count", &near_pair_count)
      .def("near_pairs", &near_pairs)
      .def("levels", [](const FmmPlan& self) {
        return self.read([](const auto& plan) { return to_python(plan.levels()); });
      });

  module.def("direct_sum", &sum_directly, without_gil);
  module.def("evaluate", &sum_once, without_gil);
  module.def("cache_bytes", &cache_bytes);
  module.def("cache_limit", &cache_limit);
  module.def("set_cache_limit", &set_cache_limit, without_gil);
  module.def("clear_cache", &clear_cache, without_gil);
}

}  // namespace farfold::python
