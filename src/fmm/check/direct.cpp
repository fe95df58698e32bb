#include "fmm/check/direct.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/nvtx_range.hpp"
#include "farfold/detail/error_floor.hpp"
#include "fmm/pairs/corrections.hpp"
#include "fmm/sums/exact_virial.hpp"

namespace farfold::detail {
namespace {

constexpr double pairs_a_core_second = 6e8;
/// Of an H100, beside a host of 16 cores.
constexpr double pairs_a_gpu_second = 5e11;
constexpr double cores_a_gpu = 16;
/// Fewer are summed in the time that pruning them takes.
constexpr double least_pruned = 2e7;
/// It leaves room for a result that is smaller than its estimate.
constexpr double sure_slack = 0.5;
constexpr double few_pairs_share = 0.05;
constexpr double quick_pairs = 1e9;

/// The images that a fixed map left out would not be the same both ways.
double accuracy_for(const Check& check, const Call& call) {
  if (check.against() == Check::Against::terms) return 0;
  return call.geometry.sums_directly ? sure_accuracy(call.fields.is_float(), check.tolerance())
                                     : check.accuracy();
}

}  // namespace

double direct_limit(const Device& device) {
  return 60 * (device.is_cuda() ? pairs_a_gpu_second : pairs_a_core_second * omp_get_max_threads());
}

double core_seconds(const Device& device, double pairs) {
  return pairs / (device.is_cuda() ? pairs_a_gpu_second / cores_a_gpu : pairs_a_core_second);
}

double spare_setup_seconds(const Device& device) {
  return 0.25 * (device.is_cuda() ? cores_a_gpu : 1);
}

double step_cost(const Device& device, double pair_cost, std::int64_t sources, std::int64_t targets,
                 double tolerance) {
  constexpr double pairs_a_point_and_digit = 300;
  const double digits = std::max(-std::log10(tolerance), 3.0);
  return (device.is_cuda() ? 1.5e8 : 2e5) +
         pair_cost * static_cast<double>(sources + targets) / 2 * pairs_a_point_and_digit * digits;
}

double sure_accuracy(bool is_float, double tolerance) {
  return error_floor(is_float, 0, tolerance) / 100;
}

DirectSum::DirectSum(const Device& device, const Check& check, const Call& call,
                     const Finding* found, double slack)
    : check_(check),
      call_(call),
      workspace_(device, call.stream, 0),
      targets_(in_double(workspace_, call.to().points)),
      accuracy_(accuracy_for(check, call)),
      all_pairs_(
          check.summation().cost(problem_of(call, nullptr, call.to().points.size), accuracy_)) {
  if (found == nullptr || call.lattice.is_set() || all_pairs_ < least_pruned) return;
  const auto prune = [&](double factor) {
    std::array<double, field_count> allowed = found->allowed;
    for (double& norm : allowed) norm *= factor;
    pruned_.emplace(workspace_, call, targets_, allowed);
  };
  // Where few pairs matter, the bounds may be tight, and the loss in a band of targets that is too
  // thin for a check. So the bounds themselves keep the promise there.
  prune(sure_slack * slack / first_slack);
  const double cheap = std::max(few_pairs_share * all_pairs_, quick_pairs);
  if (pruned_->cost() > std::min(cheap, direct_limit(device) / 4)) prune(slack);
  if (pruned_->cost() > 0.8 * all_pairs_) pruned_.reset();
}

void DirectSum::run() {
  const NvtxRange range("fmm: direct sums");
  const ProgressPhase phase("direct sums");
  const std::int64_t targets = call_.to().points.size;
  auto* const sums = workspace_.take<double>(targets * call_.values(), "the direct sum");
  DirectProblem problem = problem_of(call_, targets_, targets);
  const Corrections* const corrections = call_.geometry.corrections.get();
  if (corrections != nullptr) {
    corrections->set_cores(workspace_, call_.direction, problem, call_.stream);
  }
  if (pruned_) {
    pruned_->run(workspace_, call_.near, problem.cores, sums);
  } else {
    check_.summation().run(workspace_, problem, accuracy_, sums);
  }
  if (corrections != nullptr) {
    corrections->add_exactly(workspace_, call_.near, problem, {call_.direction}, sums);
  }
  run_stage(call_.device, ScatterFields<double>{targets, 1, sums, call_.fields}, call_.stream);
  if (VirialSum* const virial = call_.virial_sum) {
    start_exact_virial(workspace_, check_.summation(), problem, accuracy_, *virial);
    if (corrections != nullptr)
      corrections->add_exact_virial(workspace_, call_.near, problem, *virial);
    virial->finish(call_.virial, call_.stream);
  }
  workspace_.wait();
}

}  // namespace farfold::detail
