#include "fmm/promise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "../../bench/fmm/ewald.hpp"
#include "farfold/direct_sum.hpp"

namespace farfold::test {
namespace {

constexpr std::array members = {&Fields::potential, &Fields::gradient, &Fields::hessian};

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
  for (const auto member : members) {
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

Fields sum_at(const Kernel& kernel, const FmmOptions& options, const Problem& problem,
              const Values& charges, const Values& dipoles) {
  Arrays<double> arrays(Device::cpu(), charges, dipoles,
                        blank_fields(kernel, problem, charges, dipoles));
  const DirectSumOptions box{.exclude_self = problem.exclude_self,
                             .period = options.period,
                             .neutralise = options.neutralise};
  if (problem.targets) {
    direct_sum(Device::cpu(), kernel, problem.sources, *problem.targets, arrays.inputs(),
               arrays.outputs(), box);
  } else {
    direct_sum(Device::cpu(), kernel, problem.sources, arrays.inputs(), arrays.outputs(), box);
  }
  return arrays.fields();
}

/// [field]: the norm of the terms. Each target's are the fields of unit inputs at the origin, at
/// the places where the sources see it.
std::array<long double, 3> norms_of_terms(const Kernel& kernel, const Period& period,
                                          const Problem& problem, const Picks& picks,
                                          const Values& charges, const Values& dipoles) {
  const std::size_t count = problem.sources.size();
  const std::size_t components = std::max(charges.size(), dipoles.size() / 3) / count;
  const std::size_t values = dipoles.empty() ? 1 : 4;
  Values unit_charges(components * values * components);
  Values unit_dipoles(dipoles.empty() ? 0 : 3 * unit_charges.size());
  for (std::size_t input = 0; input < components * values; ++input) {
    const std::size_t place = input * components + input / values;
    (input % values == 0 ? unit_charges[place] : unit_dipoles[3 * place + input % values - 1]) = 1;
  }
  std::array<long double, 3> squares{};
  for (std::size_t pick = 0; pick < picks.indices.size(); ++pick) {
    const std::size_t target = picks.indices[pick];
    Points apart = moved(problem.sources, -1, problem.receivers()[target]);
    for (Point& r : apart) {
      if (period != Period{}) r = ewald::nearest(r, period.vectors());
    }
    const Fields units =
        sum_at(kernel, {}, {{Point{}}, apart, problem.gradient, false, problem.hessian},
               unit_charges, unit_dipoles);
    for (int field = 0; field < 3; ++field) {
      const Values& unit = units.*members[field];
      const std::size_t length = unit.size() / (components * values);
      for (std::size_t i = 0; i < length; ++i) {
        const std::size_t source = i / (length / count);
        if (problem.exclude_self && source == target) continue;
        long double term = 0;
        for (std::size_t input = 0; input < components * values; ++input) {
          const std::size_t place = source * components + input / values;
          const double charge = charges.empty() ? 0 : charges[place];
          term += unit[input * length + i] *
                  (input % values == 0 ? charge : dipoles[3 * place + input % values - 1]);
        }
        squares[field] += picks.weights[pick] * term * term;
      }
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

Judgement judge_rhs(const Kernel& kernel, const FmmOptions& options, bool in_float,
                    const Problem& problem, const Values& charges, const Values& dipoles,
                    const Fields& fields, std::size_t most_targets) {
  const std::size_t targets = problem.receivers().size();
  const Picks picks = pick_targets(fields, targets, most_targets);
  Problem judged = problem;
  if (targets > most_targets) {
    judged.targets.emplace();
    for (const std::size_t i : picks.indices) judged.targets->push_back(problem.receivers()[i]);
  }
  const Fields exact = sum_at(kernel, options, judged, charges, dipoles);
  const double tiny =
      in_float ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  std::optional<std::array<long double, 3>> terms;
  Judgement worst;
  for (int field = 0; field < 3; ++field) {
    const Values& wanted = exact.*members[field];
    const Values& got = fields.*members[field];
    const std::size_t width = wanted.size() / picks.indices.size();
    if (got.size() != width * targets) return {INFINITY, INFINITY};
    long double error = 0;
    long double result = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const long double difference = got[picks.indices[i / width] * width + i % width] - wanted[i];
      if (!(std::abs(difference) < tiny))
        error += picks.weights[i / width] * difference * difference;
      result += picks.weights[i / width] * static_cast<long double>(wanted[i]) * wanted[i];
    }
    if (error == 0) continue;
    if (!std::isfinite(error)) return {INFINITY, INFINITY};
    error = std::sqrt(error);
    long double allowed = options.tolerance * std::sqrt(result);
    worst.of_tolerance = std::max(worst.of_tolerance, static_cast<double>(error / allowed));
    if (error > allowed) {
      if (!terms) terms = norms_of_terms(kernel, options.period, problem, picks, charges, dipoles);
      const int derivatives = field + (dipoles.empty() ? 0 : 1);
      allowed =
          std::max(allowed, floor_of(derivatives, options.tolerance, in_float) * (*terms)[field]);
    }
    worst.excess = std::max(worst.excess, static_cast<double>(error / allowed));
  }
  return worst;
}

}  // namespace

Judgement judge(const Kernel& kernel, const FmmOptions& options, bool in_float,
                const Problem& problem, const Values& charges, const Values& dipoles,
                const Fields& fields, std::size_t most_targets) {
  const std::size_t inputs =
      problem.sources.size() * kernel.source_components() * (kernel.is_complex() ? 2 : 1);
  const std::size_t nrhs = std::max(charges.size(), dipoles.size() / 3) / inputs;
  Judgement worst;
  for (std::size_t rhs = 0; rhs < nrhs; ++rhs) {
    const auto part = [&](const Values& values) { return rhs_of(values, rhs, nrhs); };
    const Judgement one = judge_rhs(
        kernel, options, in_float, problem, part(charges), part(dipoles),
        {part(fields.potential), part(fields.gradient), part(fields.hessian)}, most_targets);
    worst = {std::max(worst.excess, one.excess), std::max(worst.of_tolerance, one.of_tolerance)};
  }
  return worst;
}

}  // namespace farfold::test
