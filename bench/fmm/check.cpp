#include "fmm/check.hpp"

#include <cmath>

#include "farfold/direct_sum.hpp"

namespace farfold::bench {
namespace {

template <class Coordinate>
void sum(const DirectSums<Coordinate>& sums, const Sample<Coordinate>& sample,
         const Fields<Coordinate>& fields) {
  direct_sum(sums.device, sums.kernel, sums.problem.sources.device, sample.positions.device,
             {.charges = sums.problem.charges.device}, fields.outputs(),
             {.stream = sums.machine.stream()});
}

/// Over the columns from `first` up to `last`, in rows of `width`.
double relative_error(const std::vector<double>& values, const std::vector<double>& exact,
                      int width, int first, int last) {
  double error = 0;
  double norm = 0;
  for (std::size_t row = 0; row < exact.size(); row += width) {
    for (std::size_t i = row + first; i < row + last; ++i) {
      error = std::hypot(error, values[i] - exact[i]);
      norm = std::hypot(norm, exact[i]);
    }
  }
  return error == 0 ? 0 : error / norm;
}

}  // namespace

template <class Coordinate>
template <class Real>
ErrorEstimate DirectSums<Coordinate>::check(const Positions<Coordinate>& targets,
                                            const Fields<Real>& fields,
                                            std::int64_t samples) const {
  const Sample sample(machine, targets, samples);
  const Fields<Coordinate> reference(machine, std::ssize(sample.indices), gradient);
  sum(*this, sample, reference);
  std::vector<double> exact;
  std::vector<double> values;
  reference.append_rows(machine, 0, samples, exact);
  for (const std::int64_t target : sample.indices) fields.append_rows(machine, target, 1, values);
  const int width = fields.columns();
  return {relative_error(values, exact, width, 0, 1),
          relative_error(values, exact, width, 1, width)};
}

template <class Coordinate>
DirectResult DirectSums<Coordinate>::time(int threads) const {
  constexpr std::int64_t fewest_targets = 256;
  const std::int64_t pairs =
      device.is_cuda() ? 200'000'000'000 : std::int64_t{500'000'000} * threads;
  const Sample sample(machine, problem.targets,
                      std::max(pairs / problem.sources.host.size(), fewest_targets));
  const std::int64_t count = std::ssize(sample.indices);
  const Fields<Coordinate> fields(machine, count, gradient);
  const double seconds = time_repeatedly(machine, [&] { sum(*this, sample, fields); }).seconds;
  return {count,
          seconds * static_cast<double>(problem.targets.host.size()) / static_cast<double>(count)};
}

template struct DirectSums<float>;
template struct DirectSums<double>;
template ErrorEstimate DirectSums<float>::check(const Positions<float>&, const Fields<float>&,
                                                std::int64_t) const;
template ErrorEstimate DirectSums<double>::check(const Positions<double>&, const Fields<float>&,
                                                 std::int64_t) const;
template ErrorEstimate DirectSums<double>::check(const Positions<double>&, const Fields<double>&,
                                                 std::int64_t) const;

}  // namespace farfold::bench
