#include "fmm/refiner.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/check/array_steps.hpp"
#include "fmm/check/direct.hpp"
#include "fmm/far/stopwatch.hpp"
#include "fmm/product/close_terms.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr std::array<const char*, field_count> field_names = {"potential", "gradient", "Hessian"};

/// New operators may always take this long, and otherwise as long as so many direct sums. A fixed
/// map serves more calls.
constexpr double quick_setup_seconds = 2;
constexpr double calls_a_plan = 10;
constexpr double calls_a_map = 300;
/// Of a sum in float, relative to its largest terms.
constexpr double float_rounding = 1e-7;

int order_of(std::span<const LevelReport> levels) { return levels.empty() ? 0 : levels[0].order; }

/// Rounds up, so that single calls with like inputs ask for the same operators.
double in_steps(double excess) {
  return 0.6 * std::exp2(2 * std::ceil(std::log2(excess / 0.6) / 2));
}

int worst_field(const Finding& found) {
  return std::ranges::max(std::array{0, 1, 2}, {}, [&](int field) {
    return found.errors[field] == 0 ? 0 : found.errors[field] / found.allowed[field];
  });
}

template <class... Parts>
[[noreturn]] void refuse(double tolerance, const Finding& found, const Parts&... why) {
  const int field = worst_field(found);
  const bool is_virial = found.virial_excess != 0 && found.virial_excess == found.excess;
  fail(ErrorCode::unreachable_tolerance, "tolerance is ", tolerance, ", but the error of the ",
       is_virial ? "virial" : field_names[field], " is ",
       is_virial ? found.virial_error : found.relative_error(field), why...);
}

bool may_jump(const Kernel& kernel, const DirectShape& shape) {
  const auto& formula = KernelAccess::shape(kernel).formula;
  return formula == nullptr || formula->jumps(shape);
}

FmmOptions in_full_precision(FmmOptions options) {
  options.reduced_precision = false;
  return options;
}

}  // namespace

Refiner::Refiner(Pool& pool, Accuracy first_guess, Summation summation, const FmmOptions& options,
                 Use use)
    : pool_(pool),
      device_(pool.device()),
      options_(options),
      use_(use),
      first_guess_(std::move(first_guess)),
      check_(std::move(summation), options.tolerance, Check::Against::result),
      evaluator_(Evaluator::make(device_, first_guess_, options)) {}

Refiner::Refiner(Pool& pool, const Refiner& other)
    : pool_(pool),
      device_(pool.device()),
      options_(in_full_precision(other.options_)),
      first_guess_(other.first_guess_.fixed()),
      check_(other.check_.summation(), options_.tolerance, Check::Against::terms),
      evaluator_(Evaluator::make(device_, other.evaluator_->accuracy().fixed(), options_)),
      needs_double_(other.needs_double_),
      map_(Map::fixed_unchecked) {}

bool Refiner::checks(const FmmApplyOptions& options, Stream stream) const {
  return options.check && has_promise() && !is_capturing(device_, stream);
}

bool Refiner::was_easy() const noexcept {
  const double coarser = first_guess_.aim() / evaluator_->accuracy().aim();
  return coarser > 1 && worst_ && *worst_ * coarser < 0.5;
}

const Accuracy& Refiner::next_accuracy() const noexcept {
  return was_easy() && easy_rounds_ + 1 >= patience_ ? first_guess_ : evaluator_->accuracy();
}

/// Where all pairs are near, double costs little and needs no check.
bool Refiner::may_narrow(Accuracy& accuracy, const Geometry& geometry, double stretch) const {
  return options_.reduced_precision && has_promise() && geometry.has_far_pairs() &&
         accuracy.allows_float(geometry, stretch);
}

void Refiner::bind(const Geometry& geometry, double stretch, Stream stream) {
  const bool comes_down = &next_accuracy() == &first_guess_;
  const bool easy = was_easy();
  Accuracy next = next_accuracy().with_stretch(geometry.stretch);
  const bool in_float = (comes_down || !needs_double_) && geometry.suits_float() &&
                        !geometry.sums_directly &&
                        (first_guess_.in_float() || may_narrow(next, geometry, stretch));
  if (has_promise()) check_.reserve(device_, next.kernel(), geometry, options_.right_hand_sides);
  if (comes_down || in_float != next.in_float() || geometry.sums_directly ||
      geometry.stretch != evaluator_->accuracy().stretch()) {
    auto evaluator = Evaluator::make(device_, next.with_float(in_float), options_);
    evaluator->bind(geometry, check_.summation(), !geometry.sums_directly, stream);
    evaluator_ = std::move(evaluator);
  } else {
    evaluator_->bind(geometry, check_.summation(), true, stream);
  }
  if (worst_) easy_rounds_ = easy && !comes_down ? easy_rounds_ + 1 : 0;
  if (worst_ || comes_down) came_down_ = comes_down;
  if (comes_down) needs_double_ = false;
  worst_.reset();
  captured_ = false;
  retired_.clear();
  virial_.drop_outgrown();
  check_.forget();
  if (map_ != Map::checked_each_call) map_ = Map::fixed_unchecked;
}

/// Calls `body` with arrays on the device, for all right-hand sides in turn.
template <class Body>
void Refiner::on_device(const Call& call, const Body& body) {
  const bool has_virial = call.virial.first != nullptr;
  if (!call.on_host && !has_virial) return body(call);
  const std::int64_t from = call.from().points.size;
  const std::int64_t to = call.to().points.size;
  for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
    const CallArrays given = call.rhs(rhs);
    const Call one =
        call.with(call.on_host ? copies_.upload(device_, given, from, to, call.stream) : given);
    body(has_virial ? virial_.completed(one) : one);
    if (call.on_host) copies_.download(device_, given, to, call.stream);
  }
}

void Refiner::multiply(const Call& call, const FmmApplyOptions& options) {
  if (call.geometry.sums_directly) {
    for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
      const Call one = call.part(rhs);
      Stopwatch{call.device, call.stream, options.seconds}.run(
          stages::p2p, [&] { DirectSum(device_, check_, one, nullptr).run(); });
    }
    return;
  }
  const auto product = [&](const Call& part) { evaluator_->run(part, options); };
  if (call.virial_sum == nullptr) return product(call);
  virial_.run(call, !evaluator_->accuracy().in_float(), product);
}

void Refiner::run(const Call& call, const FmmApplyOptions& options) {
  const bool captures = is_capturing(call.device, call.stream);
  captured_ = captured_ || captures;
  on_device(call, [&](Call part) {
    part.may_allocate = options.check && !captures && has_promise();
    multiply(part, options);
  });
}

void Refiner::apply(const Call& call, const FmmApplyOptions& options) {
  if (options.far_field_only && call.geometry.cell) {
    if (is_capturing(call.device, call.stream)) {
      fail(ErrorCode::unsupported,
           "a graph cannot capture far_field_only in a box that is not tiled");
    }
    return on_device(call, [&](const Call& part) {
      apply(part, {.seconds = options.seconds, .check = options.check});
      subtract_close_pairs(device_, part);
    });
  }
  const bool fixed = map_ != Map::checked_each_call;
  if (map_ != Map::fixed_direct && (fixed || !checks(options, call.stream)))
    return run(call, options);
  if (is_capturing(call.device, call.stream)) {
    fail(ErrorCode::unsupported, "this linear map needs direct sums, which a graph cannot capture");
  }
  std::vector<Finding> findings(call.nrhs, {.holds = false});
  if (!fixed) {
    findings = converge(call, {.seconds = options.seconds});
    note(findings);
    require_direct(findings);
    if (options.far_field_only) run(call, options);
  }
  for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
    if (findings[rhs].holds) continue;
    on_device(call.part(rhs), [&](const Call& one) {
      if (fixed) {
        DirectSum(device_, check_, one, nullptr).run();
      } else {
        findings[rhs] = sum_directly(one, findings[rhs]);
      }
      if (options.far_field_only) subtract_near(one);
    });
  }
  if (!fixed) note(findings);
}

void Refiner::certify(const Call& forward) {
  const Kernel& kernel = first_guess_.kernel();
  const End from = source_end(kernel, forward.from().points.size);
  const End to = target_end(kernel, forward.to().points.size);
  // The transpose has the same entries, and so the same error on random charges.
  // A large column of a matrix would hide the error of a small one, so each is tried alone.
  const int components = kernel.source_components();
  const int nrhs = from.points == 0 || to.points == 0 ? 0 : std::max(2, components);
  const bool gradient = options_.derivatives && KernelAccess::shape(kernel).formula != nullptr;
  Workspace workspace(device_, forward.stream, 0);
  const auto array = [&](const End& end, int values) -> ValueArray {
    const bool is_float = first_guess_.in_float();
    const std::int64_t length = end.points * end.components.count * values;
    void* const first =
        workspace.take<std::byte>(nrhs * length * (is_float ? 4 : 8), "the random charges");
    return {Strided<void>::dense(first, end.components, values, length), is_float};
  };
  const ValueArray charges = array(from, 1);
  for_each_row(forward.device, nrhs * charges.size(from.points),
               FillRandomly{charges, from.points, components, kernel.is_complex() ? 2 : 1},
               forward.stream);
  const CallArrays arrays{{from.components.count, charges, {}},
                          {to.components.count, {array(to, 1), array(to, gradient ? 3 : 0), {}}},
                          nrhs};
  std::vector<Finding> findings = converge(forward.with(arrays), {});
  require_direct(findings);
  const bool holds = std::ranges::all_of(findings, &Finding::holds);
  if (!holds) findings.clear();
  note(findings);
  map_ = holds ? Map::fixed : Map::fixed_direct;
}

/// Runs the plan as it is, and appends a finding for each right-hand side. False if a few inputs
/// are so large that float's rounding of them could matter, at too few targets for a check to find.
bool Refiner::measure(Call call, const FmmApplyOptions& options, std::vector<Finding>& findings) {
  // Pruning depends on the charges, and a power of r does not decay enough.
  const bool prunes = map_ == Map::checked_each_call && !first_guess_.kernel().traits().homogeneity;
  call.may_allocate = true;
  call.fields.far_sizes = check_.far_sizes(device_, call);
  const double gain = std::pow(order_of(levels()), 2 * call.fields.derivatives());
  const double rounding = evaluator_->accuracy().in_float() ? float_rounding : DBL_EPSILON;
  call.fields.rounding = static_cast<float>(gain * rounding / 4 / options_.tolerance);
  multiply(call, options);
  for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
    Call one = call.part(rhs);
    if (!call.geometry.sums_directly) one.sources = evaluator_->gathered(call).from_rhs(rhs);
    Finding& found =
        findings.emplace_back(check_.run(device_, one, !evaluator_->accuracy().in_float()));
    if (!found.exists) {
      fail(ErrorCode::not_finite, "the sums of kernel '", first_guess_.kernel().traits().name,
           "' over these finite points and charges are NaN or Inf, even in double");
    }
    if (is_final(found)) continue;
    const DirectSum direct(device_, check_, one, prunes ? &found : nullptr);
    found.direct_cost = direct.cost();
    found.direct_share = direct.share_of_all_pairs();
  }
  return evaluator_->evenness(call) * options_.tolerance >= float_rounding;
}

/// Leaves the whole sums of the finest plan that it tried in the arrays.
std::vector<Finding> Refiner::converge(const Call& call, const FmmApplyOptions& options) {
  const auto widen = [&] {
    const Accuracy& now = evaluator_->accuracy();
    return now.in_float() && adopt(now.with_float(false), call);
  };
  // Float would put a few pairs on the wrong side of a jump, which no check would find either.
  if (evaluator_->accuracy().in_float() && may_jump(first_guess_.kernel(), call.shape())) widen();
  double excess_before = 0;
  int order_before = 0;
  for (bool again = false;; again = true) {
    std::vector<Finding> findings;
    bool is_sure = true;
    on_device(call, [&](const Call& part) {
      for (std::int64_t first = 0; first < part.nrhs; first += Check::most_rhs) {
        const std::int64_t count = std::min(part.nrhs - first, Check::most_rhs);
        is_sure = measure(part.part(first, count), options, findings) && is_sure;
      }
    });
    if (!is_sure && widen()) return converge(call, options);

    std::vector<Finding> worst_first = findings;
    std::ranges::stable_sort(worst_first, std::greater(), &Finding::excess);
    const double excess = findings.empty() ? 0 : worst_first[0].excess;
    const int order = order_of(levels());
    const bool stalled = again && order > order_before && excess > excess_before / 2;
    const bool refined = std::ranges::any_of(worst_first, [&](const Finding& found) {
      std::optional<Accuracy> accuracy = finer(call, found, again, stalled);
      return accuracy && adopt(std::move(*accuracy), call);
    });
    if (!refined) {
      for (const Finding& found : findings) {
        worst_ = std::max(worst_.value_or(0), found.holds ? found.excess : 0);
      }
      return findings;
    }
    excess_before = excess;
    order_before = order;
  }
}

/// The one rule for refining: a lower aim, else double, else nothing but direct sums.
std::optional<Accuracy> Refiner::finer(const Call& call, const Finding& found, bool again,
                                       bool stalled) const {
  if (is_final(found)) return std::nullopt;
  // A higher order hardly helps targets that see only a kernel's tail, and few pairs matter there.
  const bool is_tail = call.near_lists.detached != 0 && found.direct_share < 0.25;
  if (is_tail && (again || found.excess > 30)) return std::nullopt;

  const Accuracy& now = evaluator_->accuracy();
  const bool has_far_pairs = call.geometry.has_far_pairs();
  const double excess = use_ == Use::once ? in_steps(found.excess) : found.excess;
  Accuracy next = now.refined(excess, call.geometry);
  if (!has_far_pairs || (stalled && now.in_float()) || !next.is_within_reach(call.geometry)) {
    // Double costs far less than a large sample in every call.
    if (!now.in_float() || (found.holds && !has_far_pairs)) return std::nullopt;
    next = now.with_float(false);
  }
  const double calls = map_ == Map::checked_each_call ? calls_a_plan : calls_a_map;
  const double direct = found.direct_cost * static_cast<double>(call.nrhs);
  const double affordable =
      use_ == Use::once && direct <= direct_limit(device_)
          ? core_seconds(device_, direct) + spare_setup_seconds(device_)
          : std::max(quick_setup_seconds, calls * core_seconds(device_, found.direct_cost));
  if (has_far_pairs && next.setup_seconds(call.geometry) > affordable) return std::nullopt;
  return next;
}

/// False if the operators or the lattice sums cannot be had so fine.
bool Refiner::adopt(Accuracy accuracy, const Call& call) {
  const NvtxRange range("fmm: refine");
  const bool widens = evaluator_->accuracy().in_float() && !accuracy.in_float();
  pool_.release_idle();
  auto evaluator = Evaluator::make(device_, std::move(accuracy), options_);
  try {
    evaluator->bind(call.geometry, check_.summation(), true, call.stream);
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

void Refiner::require_direct(std::span<const Finding> findings) const {
  double share = 0;
  for (const Finding& found : findings) {
    if (found.holds) continue;
    share += found.direct_cost / direct_limit(device_);
    if (share <= 1) continue;
    refuse(options_.tolerance, found, " at order ", order_of(levels()),
           ". No finer plan would do, and direct sums would take ", share, " times their limit");
  }
}

/// Returns what is found of the new result.
Finding Refiner::sum_directly(const Call& call, Finding miss) {
  const bool prunes = !first_guess_.kernel().traits().homogeneity;
  for (double slack = first_slack;; slack /= 30) {
    DirectSum direct(device_, check_, call, prunes && slack > 1e-3 ? &miss : nullptr, slack);
    miss.direct_cost = direct.cost();
    require_direct({&miss, 1});
    direct.run();
    const Finding found = check_.run(device_, call);
    if (found.holds) return found;
    if (direct.share_of_all_pairs() < 1) continue;
    refuse(options_.tolerance, found, " even in direct sums",
           std::isfinite(found.excess) ? "" : ": the result is beyond the range of its type");
  }
}

void Refiner::subtract_near(Call call) {
  const auto near = Evaluator::make(device_, first_guess_.with_float(false), options_);
  near->bind(call.geometry, check_.summation(), false, call.stream);
  const Workspace waits(device_, call.stream, 0);
  const auto negate = [&] {
    for (const ValueArray& field : call.fields.arrays) {
      for_each_row(call.device, field.size(call.to().points.size), Negate{field}, call.stream);
    }
  };
  negate();
  call.fields.add = true;
  near->run(call, {});
  negate();
}

void Refiner::note(std::span<const Finding> findings) {
  std::array<double, field_count> errors{};
  for (const Finding& found : findings) {
    for (int field = 0; field < field_count; ++field) {
      const double error = found.relative_error(field);
      if (std::isnan(error) || error > errors[field]) errors[field] = error;
    }
  }
  measured_ = {errors[0], errors[1], errors[2]};
  virial_overflowed_ = std::ranges::any_of(
      findings, [](const Finding& found) { return std::isinf(found.virial_error); });
}

}  // namespace farfold::detail
