#include "fmm/check/check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/nvtx_range.hpp"
#include "farfold/detail/error_floor.hpp"
#include "fmm/arrays/scratch.hpp"
#include "fmm/check/array_steps.hpp"
#include "fmm/check/sampled_virial.hpp"
#include "fmm/pairs/corrections.hpp"
#include "fmm/sums/layers.hpp"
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
/// Below these, float lacks the digits or the range for rough sums.
constexpr double least_rough_tolerance = 1e-5;
constexpr double least_rough_value = 1e-20;
/// The share for a sample of all targets, which leaves room for the rounding of the exact sums.
constexpr double exhaustive_share = 0.9;

/// Exact sums of so many pairs hardly lengthen a call.
constexpr double free_pairs = 1e6;
/// Those of so many lengthen it too much to be taken in every one.
double dear_pairs(const Device& device) { return device.is_cuda() ? 1e8 : 2e7; }

/// A far field that a few targets dominate has its error at a few too, and draws keep meeting the
/// same ones. Its estimate falls short by so much more (docs/accuracy.md).
double doubt(const Sample& sample) { return 1 + 4 * std::min(sample.dominance, 0.5); }

std::vector<double> plain_terms(Workspace& workspace, const Call& call,
                                const DirectProblem& problem, const Lattice& lattice) {
  std::vector<double> terms(problem.target_count * problem.values);
  auto* const on_device = workspace.take<double>(std::ssize(terms), "the check");
  combine_all_pairs(workspace, call.near, problem, lattice, Combination::root_sum_square,
                    on_device);
  copy_bytes(call.device, terms.data(), on_device, terms.size() * sizeof(double), call.stream);
  return terms;
}

std::vector<double> terms_of(Workspace& workspace, const Call& call, const Sample& sample) {
  if (const auto& corrections = call.geometry.corrections) {
    return corrections->terms(workspace, call.near, sample.problem, call.direction);
  }
  return plain_terms(workspace, call, sample.problem, call.lattice);
}

/// Those of the sources one period away. They stand in where the nearest images add nothing, as
/// in a cell of one atom.
std::vector<double> terms_of_next_image(Workspace& workspace, const Call& call,
                                        DirectProblem problem) {
  std::vector<Point> targets(problem.target_count);
  const std::size_t bytes = std::span(targets).size_bytes();
  copy_bytes(call.device, targets.data(), problem.targets, bytes, call.stream);
  const Point shift = Layers(call.lattice).vector(0);
  for (Point& x : targets) x = {x[0] + shift[0], x[1] + shift[1], x[2] + shift[2]};
  problem.targets = stage(workspace, std::span(targets), "the check");
  problem.exclude_self = false;
  problem.cores = nullptr;
  return plain_terms(workspace, call, problem, {});
}

bool has_finite_fields(Workspace& workspace, const Call& call) {
  auto* const found = workspace.take_result<int>();
  *found = 0;
  find_not_finite(workspace, call.fields, call.to().points.size, found);
  workspace.wait();
  return *found == 0;
}

/// Whether a product sums over all pairs as the exact sums do. Heaps are summed otherwise, and
/// softened pairs have other cores.
bool is_all_pairs(const Call& call) {
  if (call.geometry.sums_directly) return true;
  if (call.geometry.corrections && call.geometry.corrections->radii()) return false;
  return !call.geometry.has_far_pairs() && !call.lattice.is_set() && call.from().copies() == 0;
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

bool are_all_finite(Workspace& workspace, const SourceValues& inputs, std::int64_t sources) {
  auto* const found = workspace.take_result<int>();
  *found = 0;
  for_each_row(workspace.device(), sources, FindNotFinite{inputs, found}, workspace.stream());
  workspace.wait();
  return *found == 0;
}

void find_not_finite(const Workspace& workspace, const FieldValues& fields, std::int64_t targets,
                     int* found) {  // NOLINT(readability-non-const-parameter): the step writes it
  for (const ValueArray& field : fields.arrays) {
    const SourceValues values{1, {Strided<void>::dense(field.first, {}, 1), field.is_float}, {}};
    for_each_row(workspace.device(), field.size(targets), FindNotFinite{values, found},
                 workspace.stream());
  }
}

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

Strided<RoughSize> Check::far_sizes(const Device& device, const Call& call) {
  if (!call.geometry.has_far_pairs()) return {};
  const std::int64_t length = call.to().points.size * call.fields.components;
  detail::reserve(far_sizes_, device, call.nrhs * length, "the check");
  return Strided<RoughSize>::dense(far_sizes_.data(), {call.fields.components}, 1, length);
}

/// Between points in float, rough sums round a near pair as the product does, and so hide that
/// error. It is a fifth of the floor of float arrays. Other points share no rounding.
bool Check::may_be_rough(const Call& call) const {
  if (call.geometry.corrections && call.geometry.corrections->has_tight_exclusions()) return false;
  return against_ == Against::result && tolerance_ >= least_rough_tolerance &&
         summation_.has_rough(problem_of(call, nullptr, 0)) &&
         (call.fields.is_float() || !call.from().points.is_float);
}

/// Rough sums can only pass a result. The same targets have exact sums before it fails.
Finding Check::judge_roughly(Workspace& workspace, const Call& call, int count, double share) {
  Finding found = judge(workspace, call, count, 0, share, true);
  const double least = least_rough_value * std::sqrt(static_cast<double>(call.to().points.size));
  for (int field = 0; field < field_count; ++field) {
    if (call.fields.arrays[field].first != nullptr && found.results[field] < least)
      found.holds = false;
  }
  if (found.holds && found.exists) return found;
  found = judge(workspace, call, count, 0, share);
  if (found.holds) exact_checks_ = most_wary_checks;
  return found;
}

Finding Check::judge(Workspace& workspace, const Call& call, int count, int round, double share,
                     bool rough) {
  const Workspace::Frame frame(workspace);
  Sampler& sampler = samplers_[static_cast<int>(call.direction)];
  const Sample sample = sampler.draw(workspace, summation_, call, count, round,
                                     rough ? tolerance_ / 10 : accuracy_, rough);
  Finding found;
  std::vector<double> terms;
  const double least = call.fields.least_normal();
  for (int field = 0; field < field_count; ++field) {
    if (call.fields.arrays[field].first == nullptr) continue;
    const double computed = sample.norms[field];
    const double exact = sample.norm_of(field, [&](std::size_t i) { return sample.exact[i]; });
    double error = sample.norm_of(field, [&](std::size_t i) {
      const double difference = sample.computed[i] - sample.exact[i];
      return std::abs(difference) < least ? 0 : difference;
    });
    if (!std::isfinite(computed) || !std::isfinite(error)) error = infinity;
    // The result's norm is known to within the error, which says little once that is as large.
    const double result = error < computed / 2 ? computed - error : exact;
    double allowed = against_ == Against::result ? tolerance_ * result : 0;
    if (!rough && std::isfinite(exact) && error > share * allowed) {
      if (terms.empty()) terms = terms_of(workspace, call, sample);
      const auto norm_of = [&](const std::vector<double>& values) {
        return sample.norm_of(field, [&](std::size_t i) { return values[i]; });
      };
      double size = norm_of(terms) * std::pow(least_stretch(call.fields.map), field);
      if (size == 0 && call.lattice.is_set())
        size = norm_of(terms_of_next_image(workspace, call, sample.problem));
      const int derivatives = field + (call.shape().dipoles ? 1 : 0);
      const double floor = error_floor(call.fields.is_float(), derivatives, tolerance_);
      allowed =
          std::max({allowed, floor * size, against_ == Against::terms ? tolerance_ * size : 0});
      // The images that a periodic sum leaves out must not pass for the result's error.
      if (call.lattice.is_set() && 20 * accuracy_ * size > allowed) {
        accuracy_ = allowed / size / 100;
        return judge(workspace, call, count, round, share);
      }
    }
    found.errors[field] = error;
    found.results[field] = result;
    found.allowed[field] = allowed;
    found.exists = found.exists && std::isfinite(exact);
    if (error == 0) continue;
    found.excess =
        std::max(found.excess, found.exists ? doubt(sample) * error / allowed : infinity);
  }
  if (call.virial_sum != nullptr) {
    const SampledVirial virial(call, sample, tolerance_);
    if (!rough && call.lattice.is_set() && virial.allowed > 0 &&
        virial.error > share * virial.allowed) {
      if (terms.empty()) terms = terms_of(workspace, call, sample);
      const double size = virial.moment_of([&](std::size_t i, int /*axis*/) { return terms[i]; });
      if (20 * accuracy_ * size > virial.allowed) {
        accuracy_ = virial.allowed / size / 100;
        return judge(workspace, call, count, round, share);
      }
    }
    if (virial.error != 0) {
      found.virial_error = virial.error / virial.norm;
      // No sample tells how the errors of the forces add up, so a larger one earns no larger share.
      found.virial_excess = virial.error / virial.allowed * share / rounds[0].share;
      found.excess = std::max(found.excess, found.virial_excess);
    }
  }
  found.holds = found.excess <= share;
  return found;
}

Finding Check::run(const Device& device, const Call& call, bool in_double) {
  const std::int64_t sources = call.from().points.size;
  const std::int64_t targets = call.to().points.size;
  if (sources == 0 || targets == 0) return {};
  const NvtxRange range("fmm: check");
  Workspace workspace(device, call.stream, std::span(scratch_.data(), scratch_.size()));
  if (in_double && is_all_pairs(call) && call.virial_sum == nullptr &&
      has_finite_fields(workspace, call)) {
    return {};
  }
  const auto cost = [&](const Round& round) {
    return summation_.cost(
        problem_of(call, nullptr, std::min<std::int64_t>(round.targets, targets)), accuracy_);
  };
  int first = wary_checks_ > 0 ? 1 : 0;
  while (call.geometry.has_far_pairs() && first + 1 < std::ssize(rounds) &&
         cost(rounds[first + 1]) <= free_pairs) {
    ++first;
  }
  const bool rough = exact_checks_ == 0 && may_be_rough(call);
  if (exact_checks_ > 0) --exact_checks_;
  Finding found;
  double ample = infinity;
  for (int index = first; index < std::ssize(rounds);
       index = std::max(index + 1, first_later_round)) {
    const Round& round = rounds[index];
    const bool exhaustive = targets <= round.targets;
    const double share = exhaustive ? exhaustive_share : round.share;
    if (index != first) {
      // A dear round must not become the rule. After the smallest, a larger first round will do.
      ample = cost(round) <= dear_pairs(device) ? share : first == 0 ? rounds[0].share : safe_share;
      wary_checks_ = most_wary_checks;
    }
    found = rough && index < first_later_round && !exhaustive
                ? judge_roughly(workspace, call, round.targets, share)
                : judge(workspace, call, round.targets, index - first, share);
    if (found.holds || exhaustive || found.excess > 1.5) break;
  }
  found.ample = found.holds && found.excess <= ample;
  if (found.excess <= safe_share && wary_checks_ > 0) --wary_checks_;
  if (!found.ample) wary_checks_ = 0;
  if (std::isfinite(found.excess) || are_all_finite(workspace, call.sources, sources)) return found;
  Finding passed;
  for (int field = 0; field < field_count; ++field) {
    if (call.fields.arrays[field].first != nullptr) passed.errors[field] = NAN;
  }
  return passed;
}

}  // namespace farfold::detail
