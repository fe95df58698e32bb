#include "distributed/fmm/check.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "farfold/detail/agreement.hpp"
#include "farfold/detail/error_floor.hpp"
#include "fmm/arrays/scramble.hpp"
#include "fmm/check/check.hpp"
#include "fmm/pairs/steps.hpp"
#include "fmm/sums/whole_sum.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the check";
constexpr std::int64_t blocks = 256;
/// At random, on all ranks together, and on each at least.
constexpr int draws = 24;
constexpr int least_draws = 2;
/// A result that a few targets dominate has its error at some of them. So on each rank, up to so
/// many are picked whose remote part is over this share of a field's norm.
constexpr int most_peaks = 16;
constexpr double least_peak = 1.0 / 300;
/// True errors are at most so many times their estimates.
constexpr double solver_margin = 3;
constexpr double proxy_margin = 3;

using ByField = std::array<double, field_count>;

/// Collective. Replaces each of a rank's norms with that over all, in the same bits on all ranks.
/// One that is not finite on any rank becomes infinite.
template <std::size_t count>
void join_norms(Ranks& ranks, std::array<double, count>& norms) {
  std::array<double, count> scales{};
  for (std::size_t i = 0; i < count; ++i) scales[i] = std::isnan(norms[i]) ? -INFINITY : -norms[i];
  ranks.minimum(scales);
  for (std::size_t i = 0; i < count; ++i) {
    norms[i] = std::isnormal(scales[i]) ? std::pow(norms[i] / scales[i], 2) : 0;
  }
  ranks.sum(norms);
  ranks.minimum(norms);
  for (std::size_t i = 0; i < count; ++i) {
    norms[i] = -scales[i] * (std::isnormal(scales[i]) ? std::sqrt(norms[i]) : 1);
  }
}

class Checker {
 public:
  explicit Checker(const RankCheck& task)
      : task_(task),
        count_(std::ssize(task.receivers)),
        draws_(std::max(draws / task.ranks.size(), least_draws)),
        picks_(draws_ + most_peaks * static_cast<int>(std::ranges::count(task.fields.has, true))),
        form_{task.fields.components, task.fields.has, false} {}

  void measure_parts() {
    Workspace workspace(task_.device, task_.stream, 0);
    for (int field = 0; field < field_count && count_ != 0; ++field) {
      if (!form_.has[field]) continue;
      std::vector<PartNorms>& found = blocks_[field];
      found.resize(blocks);
      const auto flat = [&](const LocalSum& sum) -> ValueArray {
        const ValueArray& array = sum.fields.arrays[field];
        return {Strided<void>{array.first, 0, 1, 1}, array.is_float};
      };
      const std::int64_t size = count_ * width(field);
      const MeasureParts step{flat(task_.own), flat(task_.remote), size, ceil_div(size, blocks),
                              workspace.take<PartNorms>(blocks, what)};
      for_each_row(task_.device, blocks, step, task_.stream);
      copy_bytes(task_.device, found.data(), step.norms, blocks * sizeof(PartNorms), task_.stream);
      const bool is_float = task_.fields.is_float;
      if (std::ranges::max(found, {}, &PartNorms::largest_sum).largest_sum >
          (is_float ? FLT_MAX : DBL_MAX)) {
        fail(is_float ? ErrorCode::unreachable_tolerance : ErrorCode::not_finite,
             "the result overflows ", is_float ? "float" : "double");
      }
      PartNorms& all = parts[field] = std::ranges::max(found, {}, &PartNorms::peak);
      for (const auto norm : {&PartNorms::own, &PartNorms::remote, &PartNorms::whole}) {
        all.*norm = 0;
        for (const PartNorms& block : found) all.*norm = std::hypot(all.*norm, block.*norm);
      }
    }
  }

  /// Some at random, and the peaks of each field. `norms` are over all ranks.
  void pick(const ByField& norms) {
    for (int i = 0; i < draws_ && count_ != 0; ++i) {
      own_picks_.push_back(task_.receivers[scramble(task_.ranks.rank() * draws + i) % count_].x);
    }
    for (int field = 0; field < field_count && count_ != 0; ++field) {
      first_peaks_[field] = static_cast<int>(own_picks_.size());
      if (!form_.has[field] || !task_.has_proxies) continue;
      for (const std::int64_t target : find_peaks(field, least_peak * norms[field]))
        own_picks_.push_back(task_.receivers[target].x);
    }
    first_peaks_[field_count] = static_cast<int>(own_picks_.size());
    // Each has a last coordinate that tells whether it's there.
    if (task_.has_proxies) all_picks_.resize(std::size_t{4} * picks_ * task_.ranks.size());
    for (std::size_t i = 0; i < own_picks_.size() && task_.has_proxies; ++i) {
      const auto [x, y, z] = own_picks_[i];
      std::ranges::copy(std::array{x, y, z, 1.0}, &all_picks_[4 * (first_pick() + i)]);
    }
  }

  /// Collective. The sums of the other ranks' points at the picks, less those of their ghosts.
  ByField proxy_errors() {
    task_.ranks.sum(all_picks_);
    std::vector<double> misses, of_ghosts;
    const std::size_t reals = form_.reals();
    together(task_.ranks, [&] {
      std::vector<Point> points;
      std::vector<std::size_t> places;
      for (std::size_t i = 0; i < all_picks_.size() / 4; ++i) {
        if (all_picks_[4 * i + 3] == 0 || i / picks_ == first_pick() / picks_) continue;
        points.push_back({all_picks_[4 * i], all_picks_[4 * i + 1], all_picks_[4 * i + 2]});
        places.push_back(i);
      }
      const std::vector<double> exact = sums(task_.own, points, false);
      of_ghosts = sums(task_.remote, own_picks_, false);
      misses.resize(all_picks_.size() / 4 * reals);
      for (std::size_t i = 0; i < places.size(); ++i) {
        std::copy_n(&exact[i * reals], reals, &misses[places[i] * reals]);
      }
    });
    task_.ranks.sum(misses);
    // The ghosts that are points cancel to rounding, which is much where two are close.
    for (std::size_t i = 0; i < of_ghosts.size(); ++i) {
      of_ghosts[i] = std::max(std::abs(misses[first_pick() * reals + i] - of_ghosts[i]) -
                                  64 * DBL_EPSILON * std::abs(of_ghosts[i]),
                              0.0);
    }
    ByField errors = estimate(of_ghosts);
    for (int field = 0; field < field_count && count_ != 0; ++field) {
      if (parts[field].peak == 0) continue;
      double at_peaks = 0;
      for (int pick = first_peaks_[field]; pick < first_peaks_[field + 1]; ++pick)
        at_peaks = std::hypot(at_peaks, norm_at(of_ghosts, pick, field));
      // In a kernel's tail, all targets err as the highest peak does.
      const double relative = norm_at(of_ghosts, first_peaks_[field], field) / parts[field].peak;
      errors[field] = std::max({errors[field], at_peaks, relative * parts[field].remote});
    }
    return errors;
  }

  /// Random signs give the root sum of squares.
  [[nodiscard]] ByField terms() const {
    const ByField own = estimate(sums(task_.own, own_picks_, true));
    ByField both = estimate(sums(task_.remote, own_picks_, true));
    for (int field = 0; field < field_count; ++field)
      both[field] = std::hypot(both[field], own[field]);
    return both;
  }

  std::array<PartNorms, field_count> parts{};

 private:
  [[nodiscard]] int width(int field) const { return form_.components * BundleForm::values(field); }
  [[nodiscard]] std::size_t first_pick() const {
    return std::size_t{1} * picks_ * task_.ranks.rank();
  }

  /// The target whose remote part is the largest, and then those of the next values over `least`.
  [[nodiscard]] std::vector<std::int64_t> find_peaks(int field, double least) {
    const ValueArray& array = task_.remote.fields.arrays[field];
    const std::int64_t bytes = array.is_float ? 4 : 8;
    const std::int64_t size = count_ * width(field);
    const std::int64_t block = ceil_div(size, blocks);
    std::ranges::stable_sort(blocks_[field], std::greater(), &PartNorms::peak);
    std::vector<std::pair<double, std::int64_t>> values;
    for (const PartNorms& norms : std::span(blocks_[field]).first(most_peaks)) {
      if (norms.peak <= least) break;
      const std::int64_t first = norms.peak_place / block * block;
      std::vector<double> copy(std::min(block, size - first));
      copy_bytes(task_.device, copy.data(),
                 static_cast<const std::byte*>(array.first) + first * bytes, copy.size() * bytes,
                 task_.stream);
      const ValueArray on_host{Strided<void>{copy.data(), 0, 1, 1}, array.is_float};
      for (std::int64_t i = 0; i < std::ssize(copy); ++i) {
        const double value = std::abs(on_host.read(i, 0));
        if (value > least) values.emplace_back(value, (first + i) / width(field));
      }
    }
    std::ranges::sort(values, std::greater());
    std::vector<std::int64_t> targets = {parts[field].peak_place / width(field)};
    for (const auto& [value, target] : values) {
      if (targets.size() < most_peaks && std::ranges::count(targets, target) == 0)
        targets.push_back(target);
    }
    return targets;
  }

  /// Exact, without softening, and packed.
  [[nodiscard]] std::vector<double> sums(const LocalSum& sum, std::span<const Point> points,
                                         bool random_signs) const {
    std::vector<double> values(points.size() * form_.reals());
    if (values.empty() || sum.points.size == 0) return values;
    Workspace workspace(task_.device, task_.stream, 0);
    const std::int64_t senders = sum.points.size;
    auto* const fields = workspace.take<double>(std::ssize(values), what);
    CallArrays arrays = sum.inputs.into(form_.packed(fields), task_.space.map());
    if (random_signs) {
      const bool dipoles = arrays.sources.dipoles.first != nullptr;
      const int each = arrays.sources.components * (dipoles ? 4 : 1);
      auto* const inputs = workspace.take<double>(senders * each, what);
      run_stage(task_.device, GatherSources<double>{senders, 1, arrays.sources, inputs},
                task_.stream);
      for_each_row(task_.device, senders * each, FlipSigns{inputs, each, 0}, task_.stream);
      arrays.sources = SourceValues::packed(inputs, arrays.sources.components, dipoles);
    }
    WholeSum(workspace, task_.space.map(), task_.space.lattice(), sum.points,
             PointArray{points.data(), false, std::ssize(points)})
        .run(workspace, task_.summation, arrays, false, task_.tolerance / 1000, task_.transposed);
    copy_bytes(task_.device, values.data(), fields, values.size() * sizeof(double), task_.stream);
    return values;
  }

  [[nodiscard]] double norm_at(std::span<const double> values, int pick, int field) const {
    std::size_t first = std::size_t{1} * pick * form_.reals();
    for (int before = 0; before < field; ++before) first += form_.has[before] ? width(before) : 0;
    double norm = 0;
    for (const double value : values.subspan(first, form_.has[field] ? width(field) : 0)) {
      norm = std::hypot(norm, value);
    }
    return norm;
  }

  /// The norms over this rank's targets, from the values at the random picks.
  [[nodiscard]] ByField estimate(std::span<const double> values) const {
    ByField norms{};
    for (int i = 0; i < field_count * draws_ && count_ != 0; ++i) {
      double& norm = norms[i / draws_];
      norm = std::hypot(norm, norm_at(values, i % draws_, i / draws_) *
                                  std::sqrt(static_cast<double>(count_) / draws_));
    }
    return norms;
  }

  const RankCheck& task_;
  std::int64_t count_;
  int draws_, picks_;
  BundleForm form_;
  std::array<std::vector<PartNorms>, field_count> blocks_;
  std::vector<Point> own_picks_;
  std::array<int, field_count + 1> first_peaks_{};  ///< among those
  std::vector<double> all_picks_;
};

/// Collective. Of all ranks.
bool has_finite_inputs(const RankCheck& task) {
  std::array are_finite = {1.0};
  together(task.ranks, [&] {
    Workspace workspace(task.device, task.stream, 0);
    const SourceValues inputs = task.own.inputs.into({}, task.space.map()).sources;
    are_finite[0] = are_all_finite(workspace, inputs, task.own.points.size) ? 1 : 0;
  });
  task.ranks.minimum(are_finite);
  return are_finite[0] != 0;
}

}  // namespace

RankCheck::Verdict RankCheck::run() const {
  const NvtxRange range("distributed: check");
  Checker checker(*this);
  together(ranks, [&] { checker.measure_parts(); });
  ByField wholes{};
  std::ranges::transform(checker.parts, wholes.begin(), &PartNorms::whole);
  join_norms(ranks, wholes);
  if (!std::isfinite(std::ranges::max(wholes))) {
    const auto error = [&](int field) { return fields.has[field] ? NAN : 0; };
    return {{error(0), error(1), error(2)}, 0, 0, has_finite_inputs(*this)};
  }
  together(ranks, [&] { checker.pick(wholes); });
  const ByField of_proxies = has_proxies ? checker.proxy_errors() : ByField{};

  enum Slot : std::size_t { solver_error, solver_bound, proxy_error, kinds };
  std::array<double, kinds * field_count> norms{};
  for (std::size_t field = 0; field < field_count; ++field) {
    const PartNorms& parts = checker.parts[field];
    double* const of_field = &norms[kinds * field];
    of_field[proxy_error] = of_proxies[field];
    for (const auto& [sum, size] : {std::pair{&own, parts.own}, {&remote, parts.remote}}) {
      const auto [potential, gradient, hessian] = sum->measured;
      // A solver has made sure of its tolerance, or of its floor.
      const double error = size == 0 ? 0 : size * std::array{potential, gradient, hessian}[field];
      const double bound = std::min(solver_margin * error, std::max(error, local_tolerance * size));
      of_field[solver_error] = std::hypot(of_field[solver_error], error);
      of_field[solver_bound] = std::hypot(of_field[solver_bound], bound);
    }
  }
  join_norms(ranks, norms);

  const auto judge = [&](const ByField& terms) {
    Verdict verdict{};
    ByField errors{};
    for (std::size_t field = 0; field < field_count; ++field) {
      const double* const of_field = &norms[kinds * field];
      const double error = std::hypot(of_field[solver_error], of_field[proxy_error]);
      errors[field] = error == 0 ? 0 : error / wholes[field];
      const double floor =
          error_floor(fields.is_float, static_cast<int>(field) + (has_dipoles ? 1 : 0), tolerance);
      const double allowed = std::max({tolerance * wholes[field], floor * terms[field],
                                       fields.is_float ? double{FLT_MIN} : DBL_MIN});
      const double solvers = of_field[solver_bound] / allowed;
      const double proxies = proxy_margin * of_field[proxy_error] / allowed;
      if (std::hypot(solvers, proxies) <= 1 + 1e-9) continue;
      verdict.of_solvers = std::max(verdict.of_solvers, solvers / 0.85);
      verdict.of_proxies = std::max(verdict.of_proxies, proxies / 0.5);
    }
    verdict.errors = {errors[0], errors[1], errors[2]};
    return verdict;
  };
  if (const Verdict verdict = judge({}); verdict.holds()) return verdict;
  ByField terms{};
  together(ranks, [&] { terms = checker.terms(); });
  join_norms(ranks, terms);
  return judge(terms);
}

}  // namespace farfold::detail
