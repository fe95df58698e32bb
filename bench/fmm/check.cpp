#include "fmm/check.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "farfold/detail/error_floor.hpp"
#include "farfold/direct_sum.hpp"
#include "fmm/ewald.hpp"
#include "random.hpp"
#include "refuse.hpp"

namespace farfold::bench {
namespace {

template <class Coordinate>
void sum(const DirectSums<Coordinate>& sums, const FmmProblem<Coordinate>& problem,
         const Sample<Coordinate>& sample, const Fields<Coordinate>& fields) {
  direct_sum(sums.device, sums.kernel, problem.sources.device, sample.positions.device,
             {.charges = problem.charges.device}, fields.outputs(),
             {.stream = sums.machine.stream()});
}

/// Rows as `Fields::append_rows` makes them.
template <class Coordinate>
std::vector<double> periodic_rows(const DirectSums<Coordinate>& sums,
                                  const Sample<Coordinate>& sample) {
  const auto widen = [](const Positions<Coordinate>& positions) {
    std::vector<ewald::Vector> points;
    for (const auto& [x, y, z] : positions.host.span()) points.push_back({x, y, z});
    return points;
  };
  const std::vector<ewald::Vector> sources = widen(sums.problem.sources);
  const std::vector<ewald::Vector> targets = widen(sample.positions);
  const FieldShape& shape = sums.shape;
  const std::size_t reals = shape.reals;
  std::vector<double> rows(targets.size() * shape.columns());
  for (std::size_t rhs = 0; rhs < static_cast<std::size_t>(shape.nrhs); ++rhs) {
    const std::size_t length = sources.size() * reals;
    const auto own = sums.problem.charges.host.span().subspan(rhs * length, length);
    const std::vector<double> charges(own.begin(), own.end());
    const ewald::Problem problem{sums.period.vectors(), sources, charges, targets};
    const ewald::Result exact = reals == 1 ? ewald::laplace(problem) : ewald::stokeslet(problem);
    for (std::size_t t = 0; t < targets.size(); ++t) {
      double* const row = &rows[(t * shape.nrhs + rhs) * shape.values()];
      std::copy_n(&exact.potential[t * reals], reals, row);
      if (shape.gradient) std::copy_n(&exact.gradient[3 * t * reals], 3 * reals, row + reals);
    }
  }
  return rows;
}

/// Rows of the root sum of squares of the terms, estimated from sums in open space with random
/// signs.
template <class Coordinate>
std::vector<double> term_rows(const DirectSums<Coordinate>& sums,
                              const Sample<Coordinate>& sample) {
  constexpr int draws = 8;
  const Fields<Coordinate> fields(sums.machine, std::ssize(sample.indices), sums.shape);
  FmmProblem<Coordinate> problem = sums.problem;
  const auto given = problem.charges.host.span();
  std::vector<Coordinate> charges(given.begin(), given.end());
  const std::size_t reals = charges.size() / sums.shape.nrhs / problem.sources.host.size();
  std::vector<double> terms(fields.targets * sums.shape.columns());
  for (int draw = 0; draw < draws; ++draw) {
    Random random(draw);
    Coordinate sign = 1;
    for (std::size_t i = 0; i < charges.size(); ++i) {
      if (i % reals == 0) sign = random.symmetric() < 0 ? -1 : 1;
      charges[i] *= sign;
    }
    problem.charges = {sums.machine, share(charges)};
    sum(sums, problem, sample, fields);
    std::vector<double> rows;
    fields.append_rows(sums.machine, 0, fields.targets, rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      terms[i] = std::hypot(terms[i], rows[i] / std::sqrt(draws));
    }
  }
  return terms;
}

/// Of one field of one right-hand side.
double norm_of(const std::vector<double>& rows, const FieldShape& shape, int rhs, bool gradient) {
  const int first = rhs * shape.values() + (gradient ? shape.reals : 0);
  const int last = rhs * shape.values() + (gradient ? shape.values() : shape.reals);
  long double squares = 0;  // which has the range for them
  for (std::size_t row = 0; row < rows.size(); row += shape.columns()) {
    for (std::size_t i = row + first; i < row + last; ++i) {
      squares += static_cast<long double>(rows[i]) * rows[i];
    }
  }
  return static_cast<double>(std::sqrt(squares));
}

/// [rhs][gradient]: the norms over all targets, scaled to what so many `samples` have on average.
template <class Real>
std::vector<std::array<double, 2>> mean_norms(Machine& machine, const Fields<Real>& fields,
                                              std::int64_t samples) {
  constexpr std::int64_t chunk = 1 << 16;
  const double share =
      std::sqrt(static_cast<double>(samples) / static_cast<double>(fields.targets));
  std::vector<std::array<double, 2>> norms(fields.shape.nrhs);
  for (std::int64_t first = 0; first < fields.targets; first += chunk) {
    std::vector<double> rows;
    fields.append_rows(machine, first, chunk, rows);
    for (int rhs = 0; rhs < fields.shape.nrhs; ++rhs) {
      for (const int field : {0, 1}) {
        double& norm = norms[rhs][field];
        norm = std::hypot(norm, share * norm_of(rows, fields.shape, rhs, field == 1));
      }
    }
  }
  return norms;
}

}  // namespace

void require_ewald_sums(const FmmCommand& command) {
  const std::string& kernel = command.common.kernel;
  if (command.periodic() && kernel != "laplace" && kernel != "stokeslet") {
    refuse("--period: the check by Ewald sums serves laplace and stokeslet, not ", kernel);
  }
}

template <class Coordinate>
template <class Real>
Errors DirectSums<Coordinate>::check(const Positions<Coordinate>& targets,
                                     const Fields<Real>& fields, std::int64_t samples) const {
  const Sample sample(machine, targets, samples);
  std::vector<double> exact;
  if (period == Period()) {
    const Fields<Coordinate> reference(machine, std::ssize(sample.indices), shape);
    sum(*this, problem, sample, reference);
    reference.append_rows(machine, 0, samples, exact);
  } else {
    exact = periodic_rows(*this, sample);
  }
  std::vector<double> values;
  for (const std::int64_t target : sample.indices) fields.append_rows(machine, target, 1, values);
  std::ranges::transform(values, exact, values.begin(), std::minus());
  const auto computed = mean_norms(machine, fields, std::ssize(sample.indices));
  std::vector<double> terms;
  Errors worst{.allowed = {tolerance, tolerance, tolerance}};
  for (int rhs = 0; rhs < shape.nrhs; ++rhs) {
    for (const bool gradient : {false, true}) {
      const double difference = norm_of(values, shape, rhs, gradient);
      // A sample misses the closest pairs, which can make most of a gradient's norm.
      const double whole = computed[rhs][gradient ? 1 : 0];
      const double norm = std::ssize(sample.indices) < fields.targets && !(difference >= whole / 2)
                              ? whole - difference
                              : norm_of(exact, shape, rhs, gradient);
      const double error = difference == 0 ? 0 : difference / norm;
      double allowed = tolerance;
      if (error > allowed) {
        if (terms.empty()) terms = term_rows(*this, sample);
        const double floor =
            detail::error_floor(sizeof(Real) == sizeof(float), gradient ? 1 : 0, tolerance);
        allowed = std::max(allowed, floor * norm_of(terms, shape, rhs, gradient) / norm);
      }
      const auto field = gradient ? &ErrorEstimate::gradient : &ErrorEstimate::potential;
      if (std::isnan(error) || error / allowed > worst.relative.*field / worst.allowed.*field) {
        worst.relative.*field = error;
        worst.allowed.*field = allowed;
      }
    }
  }
  return worst;
}

template <class Coordinate>
DirectResult DirectSums<Coordinate>::time(int threads) const {
  constexpr std::int64_t fewest_targets = 256;
  const std::int64_t pairs =
      device.is_cuda() ? 200'000'000'000 : std::int64_t{500'000'000} * threads;
  const Sample sample(machine, problem.targets,
                      std::max(pairs / problem.sources.host.size(), fewest_targets));
  const std::int64_t count = std::ssize(sample.indices);
  const Fields<Coordinate> fields(machine, count, shape);
  const double seconds =
      time_repeatedly(machine, [&] { sum(*this, problem, sample, fields); }).seconds;
  return {count,
          seconds * static_cast<double>(problem.targets.host.size()) / static_cast<double>(count)};
}

template struct DirectSums<float>;
template struct DirectSums<double>;
template Errors DirectSums<float>::check(const Positions<float>&, const Fields<float>&,
                                         std::int64_t) const;
template Errors DirectSums<double>::check(const Positions<double>&, const Fields<float>&,
                                          std::int64_t) const;
template Errors DirectSums<double>::check(const Positions<double>&, const Fields<double>&,
                                          std::int64_t) const;

}  // namespace farfold::bench
