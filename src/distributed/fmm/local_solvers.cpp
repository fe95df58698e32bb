#include "distributed/fmm/local_solvers.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr double least_float_tolerance = 1e-5;

template <class Real>
Buffer<std::byte> upload(const Device& device, const Sites& sites, Stream stream) {
  std::vector<Real> coordinates;
  coordinates.reserve(3 * sites.size());
  for (const PointSite& site : sites) {
    for (const double x : site.x) coordinates.push_back(static_cast<Real>(x));
  }
  return {device, std::as_bytes(std::span(coordinates)), "the points", stream};
}

}  // namespace

DevicePoints::DevicePoints(const Device& device, const Sites& sites, bool as_float, Digits digits,
                           Stream stream)
    : storage_((as_float ? upload<float> : upload<double>)(device, sites, stream)),
      view_{.first = storage_.data(),
            .is_float = as_float,
            .size = std::ssize(sites),
            .digits = digits} {}

LocalSolvers::LocalSolvers(Device device, Kernel kernel, bool is_float)
    : device_(std::move(device)), kernel_(std::move(kernel)), is_float_(is_float) {}

std::unique_ptr<Solver> LocalSolvers::make(const Setup& setup, FmmOptions options,
                                           const LocalProblem& problem, Stream stream) {
  const Sites* const targets = problem.targets;
  if (problem.sources.empty() || (targets != nullptr && targets->empty())) return nullptr;
  options.host_arrays = false;
  options.right_hand_sides = 1;
  options.exclude_self = options.exclude_self && targets == nullptr;
  // Only a call whose fields are doubles too is scaled into float's range.
  if (problem.has_double_inputs) options.reduced_precision = false;
  // A part may need more digits than the whole, and then takes a plan in double.
  const bool widens =
      is_float_ && (options.tolerance < least_float_tolerance || problem.has_double_inputs);
  AccuracyMemo* const memo = KernelAccess::shape(kernel_).formula != nullptr ? &memo_ : nullptr;
  auto solver = std::make_unique<Solver>(
      Setup(widens ? Setup(device_, kernel_, options, false) : setup, options, true, memo));

  std::vector<double> radii;
  const auto is_soft = [](const Sites* sites) {
    return sites != nullptr &&
           std::ranges::any_of(*sites, [](const PointSite& site) { return site.radius != 0; });
  };
  const bool softens_targets = is_soft(targets);
  if (softens_targets || is_soft(&problem.sources)) {
    for (const PointSite& site : problem.sources) radii.push_back(site.radius);
    for (std::size_t i = 0; softens_targets && i < targets->size(); ++i)
      radii.push_back((*targets)[i].radius);
  }
  solver->set_points(problem.source_points,
                     targets != nullptr ? std::optional(problem.target_points) : std::nullopt,
                     stream, radii, std::nullopt, softens_targets);
  return solver;
}

}  // namespace farfold::detail
