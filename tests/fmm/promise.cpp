#include "fmm/promise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

namespace farfold::test {
namespace {

Values rhs_of(const Values& values, std::size_t rhs, std::size_t nrhs) {
  const auto length = static_cast<std::ptrdiff_t>(values.size() / nrhs);
  const auto first = values.begin() + static_cast<std::ptrdiff_t>(rhs) * length;
  return {first, first + length};
}

/// The judged targets, and how many each stands for.
struct Picks {
  std::vector<std::size_t> indices;
  Values weights;
};

Picks pick_targets(const Fields& fields, std::size_t targets, std::size_t most) {
  constexpr std::ptrdiff_t largest = 20;
  constexpr std::size_t samples = 300;
  std::vector<std::size_t> all(targets);
  std::iota(all.begin(), all.end(), 0);
  if (targets <= most) return {all, ones(targets)};
  std::set<std::size_t> certain;
  for (const auto member : field_members) {
    const Values& field = fields.*member;
    Values sizes(targets);
    for (std::size_t i = 0; i < field.size(); ++i) {
      sizes[i / (field.size() / targets)] += std::isfinite(field[i]) ? std::abs(field[i]) : 1e300;
    }
    std::ranges::nth_element(all, all.begin() + largest, {}, [&](auto i) { return -sizes[i]; });
    if (!field.empty()) certain.insert(all.begin(), all.begin() + largest);
  }
  std::erase_if(all, [&](std::size_t i) { return certain.contains(i); });
  Picks picks{{certain.begin(), certain.end()}, ones(certain.size())};
  Random random(1);  // NOLINT(bugprone-random-generator-seed)
  std::ranges::sample(all, std::back_inserter(picks.indices), samples, random);
  picks.weights.resize(picks.indices.size(), static_cast<double>(all.size()) / samples);
  return picks;
}

/// [field]: the norm of the terms.
std::array<long double, 3> norms_of_terms(const ExactSums& sums, const Picks& picks) {
  std::array<long double, 3> squares{};
  for (std::size_t pick = 0; pick < picks.indices.size(); ++pick) {
    const Fields terms = sums.terms_at(picks.indices[pick]);
    for (int field = 0; field < 3; ++field) {
      for (const long double term : terms.*field_members[field])
        squares[field] += picks.weights[pick] * term * term;
    }
  }
  for (long double& square : squares) square = std::sqrt(square);
  return squares;
}

double floor_of(int derivatives, double tolerance, bool in_float) {
  const std::array floats = {1e-6, 1e-6, 1e-5, 1e-5};
  const std::array doubles = {std::clamp(tolerance, 1e-12, 1e-9),
                              std::clamp(tolerance, 1e-10, 1e-9), 1e-8, 1e-7};
  return (in_float ? floats : doubles)[derivatives];
}

/// One that cancels is held to a hundredth of the points' energies.
double virial_excess(const ExactSums& sums, const Values& potential, const Values& virial) {
  if (virial.empty()) return 0;
  const Values exact = sums.virial();
  double error = 0;
  double norm = 0;
  double energies = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error = std::hypot(error, virial[i] - exact[i]);
    norm = std::hypot(norm, exact[i]);
  }
  for (std::size_t i = 0; i < potential.size(); ++i)
    energies += std::abs(sums.charges[i] * potential[i]);
  if (!std::isfinite(error)) return INFINITY;
  return error == 0 ? 0 : error / (sums.options.tolerance * std::max(norm, energies / 100));
}

Judgement judge_rhs(const ExactSums& sums, bool in_float, const Fields& fields,
                    const Values& virial, std::size_t most_targets) {
  const FmmOptions& options = sums.options;
  const std::size_t targets = sums.problem.receivers().size();
  const Picks picks = pick_targets(fields, targets, most_targets);
  const auto [exact, rounding] = sums.at(picks.indices);
  const double tiny =
      in_float ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  std::optional<std::array<long double, 3>> terms;
  Judgement worst{.virial = virial_excess(sums, exact.potential, virial)};
  for (int field = 0; field < 3; ++field) {
    const Values& wanted = exact.*field_members[field];
    const Values& got = fields.*field_members[field];
    const std::size_t width = wanted.size() / picks.indices.size();
    if (got.size() != width * targets) return {INFINITY, INFINITY};
    long double error = 0;
    long double result = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const long double difference =
          std::abs(got[picks.indices[i / width] * width + i % width] - wanted[i]) -
          (rounding.*field_members[field])[i];
      if (!(difference < tiny)) error += picks.weights[i / width] * difference * difference;
      result += picks.weights[i / width] * static_cast<long double>(wanted[i]) * wanted[i];
    }
    if (error == 0) continue;
    if (!std::isfinite(error)) return {INFINITY, INFINITY};
    error = std::sqrt(error);
    long double allowed = options.tolerance * std::sqrt(result);
    worst.of_tolerance = std::max(worst.of_tolerance, static_cast<double>(error / allowed));
    if (error > allowed) {
      if (!terms) terms = norms_of_terms(sums, picks);
      const int derivatives = field + (sums.dipoles.empty() ? 0 : 1);
      allowed =
          std::max(allowed, floor_of(derivatives, options.tolerance, in_float) * (*terms)[field]);
    }
    worst.excess = std::max(worst.excess, static_cast<double>(error / allowed));
  }
  return worst;
}

}  // namespace

Judgement judge(const Kernel& kernel, const FmmOptions& options, bool in_float,
                const Problem& problem, const PairRules& rules, const Values& charges,
                const Values& dipoles, const Fields& fields, const Values& virials,
                std::size_t most_targets) {
  const std::size_t inputs =
      problem.sources.size() * kernel.source_components() * (kernel.is_complex() ? 2 : 1);
  const std::size_t nrhs = std::max(charges.size(), dipoles.size() / 3) / inputs;
  Judgement worst;
  for (std::size_t rhs = 0; rhs < nrhs; ++rhs) {
    const auto part = [&](const Values& values) { return rhs_of(values, rhs, nrhs); };
    const Judgement one =
        judge_rhs({kernel, options, problem, rules, part(charges), part(dipoles)}, in_float,
                  {part(fields.potential), part(fields.gradient), part(fields.hessian)},
                  part(virials), most_targets);
    worst = {std::max(worst.excess, one.excess), std::max(worst.of_tolerance, one.of_tolerance),
             std::max(worst.virial, one.virial)};
  }
  return worst;
}

}  // namespace farfold::test
