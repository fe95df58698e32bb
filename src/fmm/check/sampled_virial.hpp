#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "farfold/detail/error_floor.hpp"
#include "fmm/arrays/virial_sum.hpp"
#include "fmm/check/sampling.hpp"
#include "fmm/virial/steps.hpp"

namespace farfold::detail {

/// A virial's error, as estimated from those of the forces at a sample and their levers
/// (docs/accuracy.md).
class SampledVirial {
 public:
  SampledVirial(const Call& call, const Sample& sample, double tolerance) : sample_(sample) {
    Norm entries;
    for (int i = 0; i < VirialTerms::entries; ++i) entries.add(sample.virial[i]);
    norm = entries.value();
    const double floor = std::max(tolerance, error_floor(call.fields.is_float(), 1, tolerance));
    const double energies = sample.virial[VirialTerms::entries];
    allowed = std::max(tolerance * norm, floor * energy_share(call.to().points.size) * energies);
    // The exact sums may round to the very same values.
    const double rounding = call.virial_sum->moments().gradient.is_float ? 1e-7 : 2e-16;
    if (call.virial_sum->way() == VirialSum::Way::by_moments) {
      error = moment_of([&](std::size_t i, int axis) {
        const double computed = record(i)[1 + axis];
        return std::hypot(computed - sample.exact[i], rounding * computed);
      });
    }
    if (error < call.fields.least_normal()) error = 0;
    if (std::isfinite(norm + error)) return;
    error = std::numeric_limits<double>::infinity();
    norm = allowed = 0;
  }

  /// What gradients of `value(index, axis)` with random signs add to a virial. The index is that
  /// of the sample's values.
  template <class Value>
  [[nodiscard]] double moment_of(const Value& value) const {
    return sample_.norm_of(1, [&](std::size_t i) {
      return record(i)[0] * value(i, static_cast<int>(i % sample_.problem.values) - 1);
    });
  }

  double error = 0, norm, allowed;

 private:
  /// A virial that cancels to under this share of the points' energies is judged against that. In a
  /// large system each digit of it costs most, and matters least beside the volume.
  static double energy_share(std::int64_t points) {
    return std::clamp(static_cast<double>(points) / 4e6, 0.01, 0.25);
  }

  [[nodiscard]] const double* record(std::size_t index) const {
    return &sample_.virial[ReadVirial::size(static_cast<int>(index / sample_.problem.values))];
  }

  const Sample& sample_;
};

}  // namespace farfold::detail
