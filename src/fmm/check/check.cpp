#include "fmm/check/check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "fmm/arrays/scratch.hpp"
#include "fmm/check/array_steps.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A sample of so many targets passes a result whose error is estimated at this share of the bound.
struct Round {
  int targets;
  double share;
};
constexpr std::array<Round, 4> rounds = {{{32, 0.33}, {64, 0.42}, {128, 0.5}, {512, 0.67}}};
/// The rounds before this one only ever come first.
constexpr int first_later_round = 2;
/// Under this share of the bound, the smallest round is all but sure to pass.
constexpr double safe_share = 0.2;
constexpr int most_wary_checks = 16;
/// The share for a sample of all targets, which leaves room for the rounding of the exact sums.
constexpr double exhaustive_share = 0.9;

/// Exact sums of so many pairs hardly lengthen a call, and of so many they lengthen it too much to
/// be taken in every one.
struct Budget {
  double free, dear;
};
constexpr Budget on_a_cpu = {1e6, 2e7};
constexpr Budget on_a_gpu = {2e7, 1e8};

/// The share of the terms that is always allowed.
template <class Real>
double floor_of(int derivatives, double tolerance) {
  if (sizeof(Real) == sizeof(float)) return derivatives < 2 ? 1e-6 : 1e-5;
  if (derivatives < 2) return std::clamp(tolerance, derivatives == 0 ? 1e-12 : 1e-10, 1e-9);
  return derivatives == 2 ? 1e-8 : 1e-7;
}

/// The estimated norm of one field over all targets, from `value(index)` of the sample's values.
template <class Value>
double norm_of(const Sample& sample, int field, const Value& value) {
  const int outputs = sample.problem.shape.outputs();
  const std::size_t values = sample.problem.values;
  Norm norm;
  for (std::size_t first = 0; first < sample.exact.size(); first += outputs) {
    for (int i = field_begin(field); i < field_begin(field + 1); ++i) {
      norm.add(sample.factors[first / values] * value(first + i));
    }
  }
  return norm.value();
}

template <class Real>
std::vector<double> terms_of(Workspace& workspace, const Sum<Real>& sum, const Sample& sample) {
  std::vector<double> terms(sample.exact.size());
  auto* const on_device = workspace.take<double>(std::ssize(terms), "the check");
  combine_all_pairs(workspace, sum.call.near, sample.problem, sum.sources, sum.call.period,
                    Combination::root_sum_square, on_device);
  copy_bytes(workspace.device(), terms.data(), on_device, terms.size() * sizeof(double),
             workspace.stream());
  return terms;
}

template <class Real>
bool is_finite(Workspace& workspace, const Strided<const Real>& array, std::int64_t points) {
  if (array.first == nullptr) return true;
  auto* const found = workspace.take_filled<int>(1, 0, "the check");
  for_each_row(workspace.device(), points * array.item_step,
               FindNotFinite<Real>{array.first, found}, workspace.stream());
  return workspace.read(found) == 0;
}

/// No vector shrinks by more under the transpose of the map: its determinant over its cofactors.
double least_stretch(const PointMap& map) {
  if (!map.is_set) return 1;
  const auto& a = map.matrix;
  double determinant = 0;
  Norm cofactors;
  for (int entry = 0; entry < 9; ++entry) {
    const int i = entry / 3;
    const int j = entry % 3;
    const double cofactor = a[(i + 1) % 3][(j + 1) % 3] * a[(i + 2) % 3][(j + 2) % 3] -
                            a[(i + 1) % 3][(j + 2) % 3] * a[(i + 2) % 3][(j + 1) % 3];
    cofactors.add(cofactor);
    if (i == 0) determinant += a[i][j] * cofactor;
  }
  return std::abs(determinant) / cofactors.value();
}

}  // namespace

void Check::reserve(const Device& device, const Kernel& kernel, const Geometry& geometry,
                    std::int64_t nrhs) {
  constexpr std::size_t padding = 1 << 14;
  const KernelShape& shape = KernelAccess::shape(kernel);
  const int values = shape.targets * field_values(1);
  const std::int64_t targets = geometry.targets->points.size;
  const int count = Sampler::most_picks(targets, rounds.back().targets);
  const std::size_t bytes =
      padding + Sampler::bytes(count, values) +
      all_pairs_bytes(device, geometry.sources->points, shape.sources, count, values);
  detail::reserve(scratch_, device, static_cast<std::int64_t>(bytes), "the check");
  detail::reserve(far_sizes_, device, std::min(nrhs, most_rhs) * targets * shape.targets,
                  "the check");
  samplers_[0].reserve(device, targets);
}

Strided<RoughSize> Check::far_sizes(const Device& device, const Call& call, int components,
                                    std::int64_t nrhs) {
  if (!call.geometry.has_far_pairs()) return {};
  const std::int64_t length = call.to().points.size * components;
  detail::reserve(far_sizes_, device, nrhs * length, "the check");
  return Strided<RoughSize>::dense(far_sizes_.data(), {components}, 1, length);
}

template <class Real>
Verdict Check::judge(Workspace& workspace, const Sum<Real>& sum, int count, int round,
                     double share) {
  const Workspace::Frame frame(workspace);
  const Call& call = sum.call;
  Sampler& sampler = samplers_[static_cast<int>(call.direction)];
  const Sample sample = sampler.draw(workspace, summation_, sum, count, round, accuracy_);
  Verdict verdict;
  std::vector<double> terms;
  for (int field = 0; field < field_count; ++field) {
    if (sum.field(field).first == nullptr) continue;
    const double computed = sample.norms[field];
    const double exact = norm_of(sample, field, [&](std::size_t i) { return sample.exact[i]; });
    double error = norm_of(sample, field, [&](std::size_t i) {
      const double difference = sample.computed[i] - sample.exact[i];
      return std::abs(difference) < std::numeric_limits<Real>::min() ? 0 : difference;
    });
    if (!std::isfinite(computed) || !std::isfinite(error)) error = infinity;
    // The result's norm is known to within the error, which says little once that is as large.
    const double result = error < computed / 2 ? computed - error : exact;
    double allowed = against_ == Against::result ? tolerance_ * result : 0;
    if (std::isfinite(exact) && error > share * allowed) {
      if (terms.empty()) terms = terms_of(workspace, sum, sample);
      const double size = norm_of(sample, field, [&](std::size_t i) { return terms[i]; }) *
                          std::pow(least_stretch(sum.fields.map), field);
      const int derivatives = field + (sum.shape.dipoles ? 1 : 0);
      const double floor = floor_of<Real>(derivatives, tolerance_);
      allowed =
          std::max({allowed, floor * size, against_ == Against::terms ? tolerance_ * size : 0});
      // The images that a periodic sum leaves out must not pass for the result's error.
      if (call.period != Point{} && 20 * accuracy_ * size > allowed) {
        accuracy_ = allowed / size / 100;
        return judge(workspace, sum, count, round, share);
      }
    }
    verdict.errors[field] = error;
    verdict.results[field] = result;
    verdict.allowed[field] = allowed;
    verdict.exists = verdict.exists && std::isfinite(exact);
    if (error != 0)
      verdict.excess = std::max(verdict.excess, verdict.exists ? error / allowed : infinity);
  }
  verdict.holds = verdict.excess <= share;
  return verdict;
}

template <class Real>
Verdict Check::run(const Device& device, const Sum<Real>& sum) {
  const Call& call = sum.call;
  const std::int64_t sources = call.from().points.size;
  const std::int64_t targets = call.to().points.size;
  if (sources == 0 || targets == 0) return {};
  Workspace workspace(device, call.stream, std::span(scratch_.data(), scratch_.size()));
  const Budget budget = device.is_cuda() ? on_a_gpu : on_a_cpu;
  const auto cost = [&](const Round& round) {
    return summation_.cost(sum.at(nullptr, std::min<std::int64_t>(round.targets, targets)),
                           accuracy_);
  };
  int first = wary_checks_ > 0 ? 1 : 0;
  while (call.geometry.has_far_pairs() && first + 1 < std::ssize(rounds) &&
         cost(rounds[first + 1]) <= budget.free) {
    ++first;
  }
  Verdict verdict;
  double ample = infinity;
  for (int index = first; index < std::ssize(rounds);
       index = std::max(index + 1, first_later_round)) {
    const Round& round = rounds[index];
    const bool exhaustive = targets <= round.targets;
    const double share = exhaustive ? exhaustive_share : round.share;
    if (index != first) {
      // A dear round must not become the rule. After the smallest, a larger first round will do.
      ample = cost(round) <= budget.dear ? share : first == 0 ? rounds[0].share : safe_share;
      wary_checks_ = most_wary_checks;
    }
    verdict = judge(workspace, sum, round.targets, index - first, share);
    if (verdict.holds || exhaustive || verdict.excess > 1.5) break;
  }
  verdict.ample = verdict.holds && verdict.excess <= ample;
  if (verdict.excess <= safe_share && wary_checks_ > 0) --wary_checks_;
  if (!verdict.ample) wary_checks_ = 0;
  if (std::isfinite(verdict.excess) || (is_finite(workspace, sum.sources.charges, sources) &&
                                        is_finite(workspace, sum.sources.dipoles, sources))) {
    return verdict;
  }
  Verdict passed;
  for (int field = 0; field < field_count; ++field) {
    if (sum.field(field).first != nullptr) passed.errors[field] = NAN;
  }
  return passed;
}

template Verdict Check::run(const Device&, const Sum<float>&);
template Verdict Check::run(const Device&, const Sum<double>&);

}  // namespace farfold::detail
