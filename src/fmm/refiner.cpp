#include "fmm/refiner.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "core/fail.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/check/array_steps.hpp"
#include "fmm/check/direct.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr std::array<const char*, field_count> field_names = {"potential", "gradient", "Hessian"};

/// New operators may always take this long, and otherwise as long as so many direct sums. A fixed
/// map serves more calls.
constexpr double quick_setup_seconds = 2;
constexpr double calls_a_plan = 10;
constexpr double calls_a_map = 300;

int order_of(std::span<const LevelReport> levels) { return levels.empty() ? 0 : levels[0].order; }

int worst_field(const Verdict& verdict) {
  return std::ranges::max(std::array{0, 1, 2}, {}, [&](int field) {
    return verdict.errors[field] == 0 ? 0 : verdict.errors[field] / verdict.allowed[field];
  });
}

template <class... Parts>
[[noreturn]] void refuse(double tolerance, const Verdict& verdict, const Parts&... why) {
  const int field = worst_field(verdict);
  fail(ErrorCode::unreachable_tolerance, "tolerance is ", tolerance, ", but the error of the ",
       field_names[field], " is ", verdict.relative_error(field), why...);
}

FmmOptions in_full_precision(FmmOptions options) {
  options.reduced_precision = false;
  return options;
}

}  // namespace

template <class Real>
Refiner<Real>::Refiner(SharedPool& pool, Accuracy first_guess, Summation summation,
                       const FmmOptions& options)
    : pool_(pool),
      options_(options),
      first_guess_(std::move(first_guess)),
      check_(std::move(summation), options.tolerance, Check::Against::result),
      evaluator_(Evaluator<Real>::make(pool.device(), first_guess_, options)) {}

template <class Real>
Refiner<Real>::Refiner(SharedPool& pool, const Refiner& other)
    : pool_(pool),
      options_(in_full_precision(other.options_)),
      first_guess_(other.first_guess_),
      check_(other.check_.summation(), options_.tolerance, Check::Against::terms),
      evaluator_(Evaluator<Real>::make(pool.device(), other.evaluator_->accuracy(), options_)),
      needs_double_(other.needs_double_),
      map_(Map::fixed_unchecked) {}

template <class Real>
bool Refiner<Real>::checks(const FmmApplyOptions& options, Stream stream) const {
  return options.check && has_promise() && !is_capturing(pool_.device(), stream);
}

template <class Real>
bool Refiner<Real>::was_easy() const noexcept {
  const double coarser = first_guess_.aim() / evaluator_->accuracy().aim();
  return coarser > 1 && worst_ && *worst_ * coarser < 0.5;
}

template <class Real>
const Accuracy& Refiner<Real>::next_accuracy() const noexcept {
  return was_easy() && easy_rounds_ + 1 >= patience_ ? first_guess_ : evaluator_->accuracy();
}

template <class Real>
void Refiner<Real>::bind(const Geometry& geometry, Stream stream) {
  const Accuracy& next = next_accuracy();
  const bool comes_down = &next == &first_guess_;
  const bool easy = was_easy();
  const bool in_float =
      std::same_as<Real, float> && (comes_down || !needs_double_) && geometry.suits_float();
  if (has_promise())
    check_.reserve(pool_.device(), next.kernel(), geometry, options_.right_hand_sides);
  if (comes_down || in_float != next.in_float()) {
    auto evaluator = Evaluator<Real>::make(pool_.device(), next.with_float(in_float), options_);
    evaluator->bind(geometry, true, stream);
    evaluator_ = std::move(evaluator);
  } else {
    evaluator_->bind(geometry, true, stream);
  }
  if (worst_) easy_rounds_ = easy && !comes_down ? easy_rounds_ + 1 : 0;
  if (worst_ || comes_down) came_down_ = comes_down;
  if (comes_down) needs_double_ = false;
  worst_.reset();
  captured_ = false;
  retired_.clear();
  check_.forget();
  if (map_ != Map::checked_each_call) map_ = Map::fixed_unchecked;
}

/// Calls `body(sources, fields, sides)` with arrays on the device, for all right-hand sides in
/// turn.
template <class Real>
template <class Body>
void Refiner<Real>::on_device(const Call& call, const CallArrays<Real>& arrays, const Body& body) {
  if (!arrays.on_host) return body(arrays.sources, arrays.fields, arrays.nrhs);
  const Device& device = pool_.device();
  const std::int64_t from = call.from().points.size;
  const std::int64_t to = call.to().points.size;
  const FieldValues<Real> staged = copies_.make_room(device, arrays.fields, to);
  for (std::int64_t rhs = 0; rhs < arrays.nrhs; ++rhs) {
    body(copies_.upload(device, arrays.sources.from_rhs(rhs), from, call.stream), staged, 1);
    copies_.download(device, arrays.fields.from_rhs(rhs), to, call.stream);
  }
}

template <class Real>
void Refiner<Real>::run(const Call& call, const CallArrays<Real>& arrays,
                        const FmmApplyOptions& options) {
  captured_ = captured_ || is_capturing(call.device, call.stream);
  on_device(call, arrays, [&](const auto& sources, const auto& fields, std::int64_t nrhs) {
    evaluator_->run(call, sources, fields, nrhs, options);
  });
}

template <class Real>
void Refiner<Real>::apply(const Call& call, const CallArrays<Real>& arrays,
                          FmmApplyOptions options) {
  const bool fixed = map_ != Map::checked_each_call;
  if (map_ != Map::fixed_direct && (fixed || !checks(options, call.stream))) {
    return run(call, arrays, options);
  }
  if (is_capturing(call.device, call.stream)) {
    fail(ErrorCode::unsupported, "this linear map needs direct sums, which a graph cannot capture");
  }
  std::vector<Finding> findings(arrays.nrhs, {.verdict = {.holds = false}});
  if (!fixed) {
    findings = converge(call, arrays, {.seconds = options.seconds});
    note(findings);
    require_direct(findings);
    if (options.far_field_only) run(call, arrays, options);
  }
  for (std::int64_t rhs = 0; rhs < arrays.nrhs; ++rhs) {
    Verdict& verdict = findings[rhs].verdict;
    if (verdict.holds) continue;
    on_device(call, arrays.rhs(rhs), [&](const auto& sources, const auto& fields, std::int64_t) {
      const Sum<Real> sum(call, sources, fields);
      if (fixed) {
        DirectSum<Real>(pool_.device(), check_, sum, nullptr).run();
      } else {
        verdict = sum_directly(sum, verdict);
      }
      if (options.far_field_only) subtract_near(call, sources, fields);
    });
  }
  if (!fixed) note(findings);
}

template <class Real>
void Refiner<Real>::certify(const Call& forward) {
  const Kernel& kernel = first_guess_.kernel();
  const End from = source_end(kernel, forward.from().points.size);
  const End to = target_end(kernel, forward.to().points.size);
  const std::int64_t inputs = from.points * from.components.count;
  const std::int64_t outputs = to.points * to.components.count;
  // The transpose has the same entries, and so the same error on random charges.
  const int nrhs = inputs == 0 || outputs == 0 ? 0 : 2;
  const bool gradient = options_.derivatives && KernelAccess::direct(kernel) != nullptr;
  Workspace workspace(pool_.device(), forward.stream, 0);
  const auto array = [&](const End& end, std::int64_t length, int values) {
    Real* const first = workspace.take<Real>(nrhs * length * values, "the random charges");
    return Strided<Real>::dense(first, end.components, values, length * values);
  };
  const Strided<Real> charges = array(from, inputs, 1);
  for_each_row(forward.device, nrhs * inputs, FillRandomly<Real>{charges.first}, forward.stream);
  const CallArrays<Real> arrays{
      {from.components.count, charges.read_only(), {}},
      {to.components.count, array(to, outputs, 1), array(to, outputs, gradient ? 3 : 0), {}},
      nrhs,
      false};
  std::vector<Finding> findings = converge(forward, arrays, {});
  require_direct(findings);
  const bool holds =
      std::ranges::all_of(findings, [](const Finding& found) { return found.verdict.holds; });
  if (!holds) findings.clear();
  note(findings);
  map_ = holds ? Map::fixed : Map::fixed_direct;
}

/// Runs the plan as it is, and appends a finding for each right-hand side.
template <class Real>
void Refiner<Real>::measure(const Call& call, const SourceValues<Real>& sources,
                            FieldValues<Real> fields, std::int64_t nrhs,
                            const FmmApplyOptions& options, std::vector<Finding>& findings) {
  // Pruning depends on the charges, and a power of r does not decay enough.
  const bool prunes = map_ == Map::checked_each_call && !first_guess_.kernel().traits().homogeneity;
  fields.far_sizes = check_.far_sizes(pool_.device(), call, fields.components, nrhs);
  evaluator_->run(call, sources, fields, nrhs, options);
  for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
    Sum<Real> sum(call, sources.from_rhs(rhs), fields.from_rhs(rhs));
    if (nrhs == 1) sum.gathered = evaluator_->gathered(call, sources);
    Finding& found = findings.emplace_back(Finding{check_.run(pool_.device(), sum)});
    if (!found.verdict.exists) {
      fail(ErrorCode::not_finite, "the sums of kernel '", first_guess_.kernel().traits().name,
           "' over these finite points and charges are NaN or Inf, even in double");
    }
    if (found.verdict.ample) continue;
    const DirectSum<Real> direct(pool_.device(), check_, sum, prunes ? &found.verdict : nullptr);
    found.direct_cost = direct.cost();
    found.direct_share = direct.share_of_all_pairs();
  }
}

/// Leaves the whole sums of the finest plan that it tried in the arrays.
template <class Real>
auto Refiner<Real>::converge(const Call& call, const CallArrays<Real>& arrays,
                             const FmmApplyOptions& options) -> std::vector<Finding> {
  double excess_before = 0;
  int order_before = 0;
  for (bool again = false;; again = true) {
    std::vector<Finding> findings;
    on_device(call, arrays, [&](const auto& sources, const auto& fields, std::int64_t nrhs) {
      for (std::int64_t first = 0; first < nrhs; first += Check::most_rhs) {
        measure(call, sources.from_rhs(first), fields.from_rhs(first),
                std::min(nrhs - first, Check::most_rhs), options, findings);
      }
    });

    std::vector<Finding> worst_first = findings;
    std::ranges::stable_sort(worst_first, std::greater(),
                             [](const Finding& found) { return found.verdict.excess; });
    const double excess = findings.empty() ? 0 : worst_first[0].verdict.excess;
    const int order = order_of(levels());
    const bool stalled = again && order > order_before && excess > excess_before / 2;
    const bool refined = std::ranges::any_of(worst_first, [&](const Finding& found) {
      std::optional<Accuracy> accuracy = finer(call, found, again, stalled);
      return accuracy && adopt(std::move(*accuracy), call);
    });
    if (!refined) {
      for (const Finding& found : findings) {
        worst_ = std::max(worst_.value_or(0), found.verdict.holds ? found.verdict.excess : 0);
      }
      return findings;
    }
    excess_before = excess;
    order_before = order;
  }
}

/// The one rule for refining: a lower aim, else double, else nothing but direct sums.
template <class Real>
std::optional<Accuracy> Refiner<Real>::finer(const Call& call, const Finding& found, bool again,
                                             bool stalled) const {
  const Verdict& verdict = found.verdict;
  if (verdict.ample) return std::nullopt;
  // A higher order hardly helps targets that see only a kernel's tail, and few pairs matter there.
  const bool is_tail = call.near_lists.detached != 0 && found.direct_share < 0.25;
  if (is_tail && (again || verdict.excess > 30)) return std::nullopt;

  const Accuracy& now = evaluator_->accuracy();
  const bool has_far_pairs = call.geometry.has_far_pairs();
  Accuracy next = now.refined(verdict.excess);
  if (!has_far_pairs || (stalled && now.in_float()) || !next.is_within_reach(call.geometry)) {
    if (!now.in_float() || verdict.holds) return std::nullopt;
    next = now.with_float(false);
  }
  const double calls = map_ == Map::checked_each_call ? calls_a_plan : calls_a_map;
  const double affordable =
      std::max(quick_setup_seconds, calls * core_seconds(call.device, found.direct_cost));
  if (has_far_pairs && next.setup_seconds(call.geometry) > affordable) return std::nullopt;
  return next;
}

/// False if the operators or the lattice sums cannot be had so fine.
template <class Real>
bool Refiner<Real>::adopt(Accuracy accuracy, const Call& call) {
  const bool widens = evaluator_->accuracy().in_float() && !accuracy.in_float();
  pool_.release_idle();
  auto evaluator = Evaluator<Real>::make(pool_.device(), std::move(accuracy), options_);
  try {
    evaluator->bind(call.geometry, true, call.stream);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unreachable_tolerance) return false;
    if (error.code() == ErrorCode::unsupported) return false;
    throw;
  }
  if (captured_) retired_.push_back(std::move(evaluator_));
  evaluator_ = std::move(evaluator);
  pool_.release_idle();
  captured_ = false;
  needs_double_ = needs_double_ || widens;
  if (std::exchange(came_down_, false)) patience_ *= 2;
  worst_.reset();
  return true;
}

template <class Real>
void Refiner<Real>::require_direct(std::span<const Finding> findings) const {
  double share = 0;
  for (const Finding& found : findings) {
    if (found.verdict.holds) continue;
    share += found.direct_cost / direct_limit(pool_.device());
    if (share <= 1) continue;
    refuse(options_.tolerance, found.verdict, " at order ", order_of(levels()),
           ". No finer plan would do, and direct sums would take ", share, " times their limit");
  }
}

/// Returns the verdict on the new result.
template <class Real>
Verdict Refiner<Real>::sum_directly(const Sum<Real>& sum, const Verdict& miss) {
  const bool prunes = !first_guess_.kernel().traits().homogeneity;
  for (double slack = first_slack;; slack /= 30) {
    const Verdict* const guide = prunes && slack > 1e-3 ? &miss : nullptr;
    DirectSum<Real> direct(pool_.device(), check_, sum, guide, slack);
    require_direct({{{miss, direct.cost()}}});
    direct.run();
    const Verdict verdict = check_.run(pool_.device(), sum);
    if (verdict.holds) return verdict;
    if (direct.share_of_all_pairs() < 1) continue;
    refuse(options_.tolerance, verdict, " even in direct sums",
           std::isfinite(verdict.excess) ? "" : ": the result is beyond the range of its type");
  }
}

template <class Real>
void Refiner<Real>::subtract_near(const Call& call, const SourceValues<Real>& sources,
                                  FieldValues<Real> fields) {
  const auto near = Evaluator<Real>::make(pool_.device(), first_guess_.with_float(false), options_);
  near->bind(call.geometry, false, call.stream);
  const Workspace waits(pool_.device(), call.stream, 0);
  const auto negate = [&] {
    for (const Strided<Real>& field : {fields.potential, fields.gradient, fields.hessian}) {
      if (field.first == nullptr) continue;
      for_each_row(call.device, call.to().points.size * field.item_step, Negate<Real>{field.first},
                   call.stream);
    }
  };
  negate();
  fields.add = true;
  near->run(call, sources, fields, 1, {});
  negate();
}

template <class Real>
void Refiner<Real>::note(std::span<const Finding> findings) {
  std::array<double, field_count> errors{};
  for (const Finding& found : findings) {
    for (int field = 0; field < field_count; ++field) {
      const double error = found.verdict.relative_error(field);
      if (std::isnan(error) || error > errors[field]) errors[field] = error;
    }
  }
  measured_ = {errors[0], errors[1], errors[2]};
}

template class Refiner<float>;
template class Refiner<double>;

}  // namespace farfold::detail
