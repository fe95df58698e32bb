#include "fmm/check/direct.hpp"

#include <omp.h>

namespace farfold::detail {
namespace {

constexpr double pairs_a_core_second = 6e8;
/// Of an H100, beside a host of 16 cores.
constexpr double pairs_a_gpu_second = 5e11;
constexpr double cores_a_gpu = 16;
/// Fewer are summed in the time that pruning them takes.
constexpr double least_pruned = 2e7;

}  // namespace

double direct_limit(const Device& device) {
  return 60 * (device.is_cuda() ? pairs_a_gpu_second : pairs_a_core_second * omp_get_max_threads());
}

double core_seconds(const Device& device, double pairs) {
  return pairs / (device.is_cuda() ? pairs_a_gpu_second / cores_a_gpu : pairs_a_core_second);
}

template <class Real>
DirectSum<Real>::DirectSum(const Device& device, const Check& check, const Sum<Real>& sum,
                           const Verdict* verdict, double slack)
    : check_(check),
      sum_(sum),
      workspace_(device, sum.call.stream, 0),
      targets_(in_double(workspace_, sum.call.to().points)),
      all_pairs_(
          check.summation().cost(sum.at(nullptr, sum.call.to().points.size), check.accuracy())) {
  if (verdict == nullptr || sum.call.period != Point{} || all_pairs_ < least_pruned) return;
  std::array<double, field_count> allowed = verdict->allowed;
  for (double& norm : allowed) norm *= slack;
  pruned_.emplace(workspace_, sum, targets_, allowed);
  if (pruned_->cost() > 0.8 * all_pairs_) pruned_.reset();
}

template <class Real>
void DirectSum<Real>::run() {
  const Call& call = sum_.call;
  const std::int64_t targets = call.to().points.size;
  auto* const sums = workspace_.take<double>(targets * sum_.values(), "the direct sum");
  if (pruned_) {
    pruned_->run(workspace_, call.near, sums);
  } else {
    check_.summation().run(workspace_, sum_.at(targets_, targets), sum_.sources, check_.accuracy(),
                           sums);
  }
  run_stage(call.device, ScatterFields<double, Real>{targets, 1, sums, sum_.fields}, call.stream);
  workspace_.wait();
}

template class DirectSum<float>;
template class DirectSum<double>;

}  // namespace farfold::detail
