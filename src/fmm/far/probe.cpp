#include "fmm/far/probe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "farfold/operators.hpp"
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
using Sample = std::array<double, 6>;

/// The multiples of the roots of primes fill the cube evenly.
Sample make_sample(int index) {
  constexpr std::array<double, 6> primes = {2, 3, 5, 7, 11, 13};
  Sample sample{};
  for (std::size_t axis = 0; axis < sample.size(); ++axis) {
    const double multiple = (index + 1) * std::sqrt(primes[axis]);
    sample[axis] = 2 * (multiple - std::floor(multiple)) - 1;
  }
  return sample;
}

/// All entries of a kernel's matrix, or of a sum of them.
class Entries {
 public:
  explicit Entries(const Kernel& kernel) : count_(KernelAccess::shape(kernel).entries()) {}

  double* data() { return values_.data(); }

  /// Adds `weight` times `a` - `b`.
  Entries& add(double weight, const Entries& a, const Entries& b) {
    for (int i = 0; i < count_; ++i) values_[i] += weight * (a.values_[i] - b.values_[i]);
    return *this;
  }

  [[nodiscard]] double norm() const {
    double norm = std::abs(values_[0]);
    for (int i = 1; i < count_; ++i) norm = std::hypot(norm, values_[i]);
    return norm;
  }

 private:
  int count_;
  std::array<double, std::size_t{3} * max_components> values_{};
};

struct SampledKernel {
  const Kernel& kernel;
  double width;
  Offset d;

  Entries operator()(const Sample& at) const {
    const double x = width * ((at[0] - at[3]) / 2 - d.x);
    const double y = width * ((at[1] - at[4]) / 2 - d.y);
    const double z = width * ((at[2] - at[5]) / 2 - d.z);
    Entries entries(kernel);
    KernelAccess::evaluate(kernel, &x, &y, &z, 1, entries.data());
    return entries;
  }

  Entries operator()(Sample at, int axis, double place) const {
    at[axis] = place;
    return (*this)(at);
  }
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
    const SampledKernel sampled{kernel, width, offset_at(offset)};
    const int samples = samples_at(sampled.d);
    const double weight = std::sqrt(frequency(sampled.d) / (189.0 * samples));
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
                          [](const SampledKernel& k, const Sample& at) { return k(at).norm(); });
}

double probe_nearest(const Kernel& kernel, double width) {
  double largest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    for (const double place : {-2, 2}) {
      largest = std::max(largest, SampledKernel{kernel, width, {}}({}, axis, place).norm());
    }
  }
  return largest;
}

double probe_error(const Kernel& kernel, double width, int order) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  return root_mean_square(kernel, width, [&](const SampledKernel& k, const Sample& at) {
    const Entries exact = k(at);
    Entries error(kernel);
    for (int axis = 0; axis < std::ssize(at); ++axis) {
      const std::vector<double> weights = lagrange_polynomials(nodes, at[axis]);
      for (int i = 0; i < order; ++i) error.add(weights[i], k(at, axis, nodes[i]), exact);
    }
    return error.norm();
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
