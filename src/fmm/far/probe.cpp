#include "fmm/far/probe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "farfold/operators.hpp"
#include "m2l/norm.hpp"
#include "operators/chebyshev.hpp"
#include "operators/parallel.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr int most_samples = 512;

/// A kernel that decays fast is seen only across the few narrowest gaps.
int samples_at(Offset d) {
  const int square = d.x * d.x + d.y * d.y + d.z * d.z;
  return square == 4 ? most_samples : square == 5 ? 64 : 16;
}

/// A target's place in its cell, and then a source's, from -1 to 1.
using Places = std::array<double, 6>;

/// The multiples of the roots of primes fill the cube evenly.
Places make_sample(int index) {
  constexpr std::array<double, 6> primes = {2, 3, 5, 7, 11, 13};
  Places sample{};
  for (std::size_t axis = 0; axis < sample.size(); ++axis) {
    const double multiple = (index + 1) * std::sqrt(primes[axis]);
    sample[axis] = 2 * (multiple - std::floor(multiple)) - 1;
  }
  return sample;
}

/// The kernel between two cells that are `d` apart, for a batch of samples.
class SampledKernel {
 public:
  SampledKernel(const Kernel& kernel, double width, Offset d)
      : kernel_(kernel), width_(width), cells_{d.x, d.y, d.z} {}

  /// The norm of all entries of K at the first sample or, with `weights`, of the weighted sum of
  /// what they differ from those at the later ones.
  double norm(std::span<const Places> samples, std::span<const double> weights = {}) {
    const std::size_t count = samples.size();
    const std::size_t entries = KernelAccess::shape(kernel_).entries();
    work_.resize((3 + entries) * count);
    double* const r = work_.data();
    for (std::size_t i = 0; i < 3 * count; ++i) {
      const std::size_t axis = i / count;
      const Places& at = samples[i % count];
      r[i] = width_ * ((at[axis] - at[3 + axis]) / 2 - cells_[axis]);
    }
    KernelAccess::evaluate(kernel_, r, r + count, r + 2 * count, count, r + 3 * count);
    Norm norm;
    for (std::size_t entry = 0; entry < entries; ++entry) {
      const double* const values = r + (3 + entry) * count;
      double sum = weights.empty() ? values[0] : 0;
      for (std::size_t i = 1; i < count; ++i) sum += weights[i - 1] * (values[i] - values[0]);
      norm.add(sum);
    }
    return norm.value();
  }

 private:
  const Kernel& kernel_;
  double width_;
  std::array<int, 3> cells_;
  std::vector<double> work_;  ///< x, y and z, and then [entry], each for all samples
};

/// The share of the targets that have a source at an offset.
double frequency(Offset d) {
  const auto share = [](int step) { return std::abs(step) == 3 ? 0.5 : 1; };
  return share(d.x) * share(d.y) * share(d.z);
}

/// `hypot` keeps the squares in range.
template <class Measure>
double root_mean_square(const Kernel& kernel, double width, Measure measure) {
  std::array<double, offset_count> norms{};
  parallel_for(offset_count, [&](int offset) {
    const Offset d = offset_at(offset);
    SampledKernel sampled(kernel, width, d);
    const int samples = samples_at(d);
    const double weight = std::sqrt(frequency(d) / (189.0 * samples));
    for (int i = 0; i < samples; ++i) {
      const double value = measure(sampled, make_sample(offset * most_samples + i));
      norms[offset] = std::hypot(norms[offset], value * weight);
    }
  });
  double norm = 0;
  for (const double part : norms) norm = std::hypot(norm, part);
  return norm;
}

}  // namespace

double probe_size(const Kernel& kernel, double width) {
  return root_mean_square(kernel, width,
                          [](SampledKernel& k, const Places& at) { return k.norm({&at, 1}); });
}

double probe_nearest(const Kernel& kernel, double width) {
  double largest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    for (const double place : {-2, 2}) {
      Places at{};
      at[axis] = place;
      largest = std::max(largest, SampledKernel(kernel, width, {}).norm({&at, 1}));
    }
  }
  return largest;
}

double probe_error(const Kernel& kernel, double width, int order) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  return root_mean_square(kernel, width, [&](SampledKernel& k, const Places& at) {
    std::vector<Places> samples(1 + at.size() * order, at);
    std::vector<double> weights;
    for (int axis = 0; axis < std::ssize(at); ++axis) {
      for (int i = 0; i < order; ++i) samples[1 + axis * order + i][axis] = nodes[i];
      std::ranges::copy(lagrange_polynomials(nodes, at[axis]), std::back_inserter(weights));
    }
    return k.norm(samples, weights);
  });
}

void check_near_values(const Kernel& kernel, double width) {
  constexpr int octaves = 10;
  std::vector<double> values(KernelAccess::shape(kernel).entries());
  for (int octave = -1; octave < octaves; ++octave) {
    const double step = std::ldexp(octave % 2 == 0 ? width : -width, -octave) / 16;
    const double r[3] = {2 * step, 3 * step, 6 * step};
    KernelAccess::evaluate(kernel, &r[0], &r[1], &r[2], 1, values.data());
  }
}

}  // namespace farfold::detail
