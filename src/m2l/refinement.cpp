#include "m2l/refinement.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <tuple>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "farfold/detail/error_floor.hpp"

namespace farfold::detail {
namespace {

/// Estimates from that many samples must stay under that share of the bound. If the whole error is
/// one vector, the probes alone give less than 0.6 of it once in a hundred.
struct Round {
  int samples;
  double limit;
};
constexpr std::array<Round, 2> rounds{{{128, 0.5}, {1024, 0.6}}};

/// The share of the bound that a refined plan aims at.
constexpr double aim = 0.4;

std::optional<Refinement> finer(Refinement now, const Verdict& verdict, Goal goal) {
  if (now.dense == Method::reference) return {};
  if (now.dense || now.full_precision || verdict.kind == Verdict::overflowed) {
    now.dense = now.dense ? Method::reference : Method::gemv_batched;
    return now;
  }
  // More modes than for this error only add rounding.
  const double rounding = goal.in_float ? 1e-8 : 1e-14;
  const int most = std::max(now.guard_bits, std::ilogb(goal.tolerance / rounding));
  const int missing = 1 + std::ilogb(std::min(verdict.excess, 0x1p60) / aim);
  // In steps of two, so that few sets are built, and the choice seldom depends on the sample.
  now.guard_bits = std::min(round_up(now.guard_bits + std::max(missing, 1), 2), most);
  now.full_precision = now.guard_bits == most;
  return now;
}

[[noreturn]] void give_up(const Verdict& verdict, double tolerance, const std::string& obstacle) {
  if (verdict.kind == Verdict::overflowed) {
    fail(ErrorCode::not_finite, "the product overflows, though its input is finite", obstacle);
  }
  fail(ErrorCode::unreachable_tolerance, "tolerance is ", tolerance,
       ", but M2L reached an error of ", verdict.relative_error, " on this input", obstacle);
}

}  // namespace

Refinement first_guess(std::int64_t pairs, Sense sense, bool reduced_precision) {
  // Few pairs stray further from the operators' estimate, and more modes cost them little time.
  const bool few = pairs < 1'000'000;
  // The modes suit multipoles, which are small at the corner nodes. The transpose's outputs count
  // fully there, and err up to three times as much. In full precision it shares its operators.
  const bool for_transpose = reduced_precision ? sense == Sense::transposed : few;
  return {for_transpose ? 2 : few ? 1 : 0, false, std::nullopt};
}

void Verdict::include(const Verdict& other) {
  if (std::tie(other.kind, other.excess) > std::tie(kind, excess)) *this = other;
}

Verdict judge(Goal goal, const std::function<ProductNorms(int samples)>& measure) {
  const double floor = error_floor(goal.in_float, 0, goal.tolerance);
  Verdict verdict;
  for (const auto [samples, limit] : rounds) {
    const ProductNorms norms = measure(samples);
    if (norms.bad_result != 0)
      return {norms.bad_input != 0 ? Verdict::unknown : Verdict::overflowed};
    if (norms.operators == 0) return {Verdict::met};
    if (norms.inputs == 0) return {Verdict::unknown};
    const double bound =
        std::max({goal.tolerance * norms.result, floor * norms.terms, norms.underflow});
    verdict.excess = norms.error / bound;
    verdict.relative_error = norms.error / std::max(norms.result, norms.error);
    verdict.kind = verdict.excess <= limit ? Verdict::met : Verdict::missed;
    if (verdict.kind == Verdict::met) break;
  }
  return verdict;
}

void refine(Goal goal, Refinement refinement, Verdict verdict,
            const std::function<Verdict(const Refinement&)>& retry) {
  while (verdict.fails()) {
    const std::optional<Refinement> next = finer(refinement, verdict, goal);
    if (!next) give_up(verdict, goal.tolerance, "");
    refinement = *next;
    try {
      verdict = retry(refinement);
    } catch (const Error& error) {
      if (!refinement.dense || error.code() != ErrorCode::out_of_memory) throw;
      give_up(verdict, goal.tolerance,
              std::string(", and a dense method does not fit: ") + error.what());
    }
  }
}

}  // namespace farfold::detail
