#include "farfold/direct_sum.hpp"

#include <optional>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/geometry/geometry.hpp"
#include "fmm/geometry/placing.hpp"
#include "fmm/sums/exact_virial.hpp"
#include "fmm/sums/net_charge.hpp"
#include "fmm/sums/summation.hpp"
#include "fmm/sums/whole_sum.hpp"
#include "lattice/sums.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace detail {
namespace {

/// A loose one, so that whatever has a periodic sum in some `Fmm` has one here.
constexpr double probing_tolerance = 0.1;

template <class Real>
void check_and_sum(const Device& device, const Kernel& given_kernel, AnyPoints source_view,
                   std::optional<AnyPoints> target_view, Inputs<Real> inputs, Outputs<Real> outputs,
                   const DirectSumOptions& options) {
  guarded("the direct sum", [&] {
    const PointArray sources = check_points("sources", source_view);
    const PointArray targets = target_view ? check_points("targets", *target_view) : sources;
    check_exclude_self(options.exclude_self, target_view.has_value());
    check_virial(given_kernel, inputs, outputs, target_view.has_value());
    const MappedKernel kernel(given_kernel);
    const Lattice lattice(options.period);
    check_period(lattice, options.neutralise, kernel);
    if (lattice.is_set()) require_lattice_sum(kernel.base, lattice, probing_tolerance);
    const auto arrays =
        CallArrays::check(device, inputs, source_end(kernel.base, sources.size), outputs,
                          target_end(kernel.base, targets.size), kernel.map);
    const DeviceScope scope(device);
    const NearField near(device, kernel.base);
    const DirectShape shape = arrays.shape(false);
    near.require(shape, Precision::full);
    const Summation summation(device, kernel.base, near, lattice);
    if (lattice.is_set() && needs_neutral_charges(kernel.base) && !options.neutralise) {
      NetChargeCheck(device).run(arrays.sources.charges, sources.size, arrays.nrhs, options.stream);
    }

    Workspace workspace(device, options.stream, 0);
    const WholeSum sum(workspace, kernel.map, lattice, sources,
                       target_view ? std::optional(targets) : std::nullopt);
    const ProgressPhase phase("direct sums");
    for (std::int64_t rhs = 0; rhs < arrays.nrhs; ++rhs) {
      const ProgressPart part(rhs, 1, arrays.nrhs);
      sum.run(workspace, summation, arrays.rhs(rhs), options.exclude_self, 0);
    }
    workspace.wait();
  });
}

}  // namespace

WholeSum::WholeSum(Workspace& workspace, const PointMap& map, const Lattice& lattice,
                   PointArray sources, std::optional<PointArray> targets) {
  const auto place = [&](PointArray points, std::string_view name) {
    points = place_points(workspace, points, map, name);
    const Box box = admit(workspace, points, name);
    return GivenPoints{points, box};
  };
  const bool periodic = lattice.is_set();
  const Point period = lattice.lengths();
  // Around 0, where wrapping is exact.
  const Wrapping wrapping{lattice, {period[0] / 2, period[1] / 2, period[2] / 2}};
  const GivenPoints given = place(sources, "sources");
  box_ = given.box;
  sources_ = periodic ? wrapping.sources(workspace, given) : given.points;
  PointArray to = sources_;
  if (targets) {
    const GivenPoints others = place(*targets, "targets");
    box_ = join(box_, others.box);
    to = periodic ? wrapping.targets(workspace, others, given, [&] { return sources_; })
                  : others.points;
  }
  targets_ = in_double(workspace, to);
  target_count_ = to.size;
}

void WholeSum::run(Workspace& workspace, const Summation& summation, const CallArrays& arrays,
                   bool exclude_self, double accuracy, bool transposed) const {
  const Workspace::Frame frame(workspace);
  const DirectShape shape = arrays.shape(transposed);
  const int values = arrays.fields.components * shape.outputs();
  const DirectProblem problem{sources_, arrays.sources, targets_,    target_count_,
                              shape,    values,         exclude_self};
  if (arrays.virial.first != nullptr) {
    VirialSum virial;
    start_exact_virial(workspace, summation, problem, accuracy, virial);
    virial.finish(arrays.virial, workspace.stream());
    workspace.wait();
  }
  if (arrays.fields.arrays[shape.derivatives].first == nullptr) return;
  auto* const sums = workspace.take<double>(target_count_ * values, "the direct sum");
  summation.run(workspace, problem, accuracy, sums);
  run_stage(workspace.device(), ScatterFields<double>{target_count_, 1, sums, arrays.fields},
            workspace.stream());
}

}  // namespace detail

void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
                Inputs<double> inputs, Outputs<double> outputs, const DirectSumOptions& options) {
  detail::check_and_sum<double>(device, kernel, sources, targets, inputs, outputs, options);
}

void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
                Inputs<float> inputs, Outputs<float> outputs, const DirectSumOptions& options) {
  detail::check_and_sum<float>(device, kernel, sources, targets, inputs, outputs, options);
}

void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources,
                Inputs<double> inputs, Outputs<double> outputs, const DirectSumOptions& options) {
  detail::check_and_sum<double>(device, kernel, sources, std::nullopt, inputs, outputs, options);
}

void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<float> inputs,
                Outputs<float> outputs, const DirectSumOptions& options) {
  detail::check_and_sum<float>(device, kernel, sources, std::nullopt, inputs, outputs, options);
}

}  // namespace farfold
