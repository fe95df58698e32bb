#include "fmm/sums/estimate_error.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "core/fail.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/sums/summation.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

/// One target from each of `count` equal stretches of the curve.
std::vector<std::int32_t> pick_targets(std::int64_t targets, std::int64_t count) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): estimates repeat
  std::vector<std::int32_t> picks(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t first = targets * i / count;
    const std::int64_t stretch = targets * (i + 1) / count - first;
    picks[i] = static_cast<std::int32_t>(first + static_cast<std::int64_t>(random()) % stretch);
  }
  return picks;
}

/// The first right-hand side of `array`, on the workspace's device.
template <class T>
const T* on_device(Workspace& workspace, const Strided<T>& array, std::int64_t points) {
  if (array.first == nullptr) return nullptr;
  const std::int64_t bytes = points * array.item_step * std::int64_t{sizeof(T)};
  return static_cast<const T*>(stage(workspace, array.first, bytes, "the copies of host arrays"));
}

/// One output at the samples, beside its direct sums.
template <class Real>
class Comparison {
 public:
  Comparison(const Device& device, const Strided<Real>& results, std::int64_t targets,
             std::int64_t samples)
      : results_(results),
        targets_(targets),
        samples_(samples),
        exact_(device, samples * results.item_step, "samples"),
        sampled_(device, exact_.size(), "samples") {}

  /// Where the direct sums go. It's left out if the results are.
  [[nodiscard]] Strided<double> exact() {
    return {exact_.data(), 0, results_.item_step, results_.component_step, results_.value_step};
  }

  /// Adds one right-hand side. `places` has the caller's index of each sample.
  void add(Workspace& workspace, std::int64_t rhs, const std::int32_t* places) {
    if (results_.first == nullptr) return;
    // All values of a target pass as if they were a source's components.
    const Components values{results_.item_step};
    const Real* given = on_device(workspace, results_.from_rhs(rhs), targets_);
    const SourceValues<Real> rows{
        values.count, Strided<const Real>::dense(given, values, 1), {}, places};
    run_stage(workspace.device(), GatherSources<Real, double>{samples_, 1, rows, sampled_.data()},
              workspace.stream());
    const std::vector<double> sampled = sampled_.to_host(workspace.stream());
    const std::vector<double> exact = exact_.to_host(workspace.stream());
    for (std::size_t i = 0; i < exact.size(); ++i) {
      error_ = std::hypot(error_, sampled[i] - exact[i]);
      norm_ = std::hypot(norm_, exact[i]);
    }
  }

  [[nodiscard]] double relative_error() const { return error_ == 0 ? 0 : error_ / norm_; }

 private:
  Strided<Real> results_;
  std::int64_t targets_, samples_;
  Buffer<double> exact_, sampled_;
  double error_ = 0;
  double norm_ = 0;
};

}  // namespace

template <class Real>
ErrorEstimate estimate_error(const PointProblem& problem, const MappedKernel& kernel,
                             const Summation& summation, Inputs<Real> inputs, Outputs<Real> results,
                             std::int64_t samples, Stream stream) {
  if (samples < 1) {
    fail(ErrorCode::invalid_argument, "samples is ", samples, ", but must be at least 1");
  }
  const Device& device = problem.device;
  const DeviceScope scope(device);
  const PointTree& sources = *problem.geometry.sources;
  const PointTree& targets = *problem.geometry.targets;
  const CheckedInputs<Real> in(problem.arrays_device, inputs,
                               source_end(kernel.base, sources.points.size));
  const CheckedOutputs<Real> out(problem.arrays_device, in, results,
                                 target_end(kernel.base, targets.points.size));
  samples = std::min(samples, targets.points.size);

  const Buffer<std::int32_t> picks(device, pick_targets(targets.points.size, samples), "samples",
                                   stream);
  std::vector<std::int32_t> indices = picks.to_host(stream);
  const std::vector<std::int32_t> order = targets.order.to_host(stream);
  for (std::int32_t& index : indices) index = order[index];
  const Buffer<std::int32_t> places(device, indices, "samples", stream);
  Comparison<Real> potential(device, out.values.potential, targets.points.size, samples);
  Comparison<Real> gradient(device, out.values.gradient, targets.points.size, samples);
  Comparison<Real> hessian(device, out.values.hessian, targets.points.size, samples);
  const FieldValues<double> exact{out.values.components, potential.exact(), gradient.exact(),
                                  hessian.exact(),       nullptr,           kernel.map};

  Workspace workspace(device, stream, 0);
  const DirectShape shape = shape_of(in.values, out.values);
  const DirectProblem pairs{sources.points,
                            in_double(workspace, targets.points, picks.data(), samples),
                            samples,
                            shape,
                            exact.components * shape.outputs(),
                            problem.exclude_self,
                            picks.data()};
  auto* const sums = workspace.take<double>(samples * pairs.values, "samples");
  for (std::int64_t rhs = 0; rhs < out.nrhs; ++rhs) {
    const Workspace::Frame frame(workspace);
    SourceValues<Real> given = in.values.from_rhs(rhs);
    given.charges.first = on_device(workspace, given.charges, sources.points.size);
    given.dipoles.first = on_device(workspace, given.dipoles, sources.points.size);
    given.order = sources.order.data();
    given.map = kernel.map;
    summation.run(workspace, pairs, given, 0, sums);
    run_stage(device, ScatterFields<double, double>{samples, 1, sums, exact}, stream);
    for (Comparison<Real>* output : {&potential, &gradient, &hessian}) {
      output->add(workspace, rhs, places.data());
    }
  }
  return {potential.relative_error(), gradient.relative_error(), hessian.relative_error()};
}

template ErrorEstimate estimate_error(const PointProblem&, const MappedKernel&, const Summation&,
                                      Inputs<float>, Outputs<float>, std::int64_t, Stream);
template ErrorEstimate estimate_error(const PointProblem&, const MappedKernel&, const Summation&,
                                      Inputs<double>, Outputs<double>, std::int64_t, Stream);

}  // namespace farfold::detail
