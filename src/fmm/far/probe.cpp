#include "fmm/far/probe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "farfold/operators.hpp"
#include "operators/matrix.hpp"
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

/// Pairs of points that are evaluated together.
constexpr int batch = 16;
using Batch = std::array<double, batch>;

/// [axis]: the targets' places in their cell, and then the sources', from -1 to 1.
using Places = std::array<Batch, 6>;

/// The multiples of the roots of primes fill the cube evenly.
Places make_samples(int first) {
  constexpr std::array<double, 6> primes = {2, 3, 5, 7, 11, 13};
  Places samples{};
  for (std::size_t axis = 0; axis < samples.size(); ++axis) {
    for (int i = 0; i < batch; ++i) {
      const double multiple = (first + i + 1) * std::sqrt(primes[axis]);
      samples[axis][i] = 2 * (multiple - static_cast<int>(multiple)) - 1;
    }
  }
  return samples;
}

/// The kernel between two cells, and its interpolants on `nodes` if there are any.
class SampledKernel {
 public:
  SampledKernel(const Kernel& kernel, double width, std::span<const double> nodes)
      : kernel_(kernel),
        width_(width),
        nodes_(nodes),
        r_(3, (1 + 6 * static_cast<int>(nodes.size())) * batch),
        values_(KernelAccess::shape(kernel).entries(), r_.columns()),
        weights_(1, r_.columns()),
        sums_(values_.rows(), batch) {}

  /// The norm of all entries of K at the samples or, with nodes, of the sum over the six axes of
  /// what interpolating along each misses.
  double norm(Offset d, const Places& at) {
    for (int axis = 0; axis < 3; ++axis) place(at, axis, std::array{d.x, d.y, d.z}[axis]);
    KernelAccess::evaluate(kernel_, r_[0], r_[1], r_[2], r_.columns(), values_[0]);
    for (int axis = 0; axis < 6; ++axis) weigh(at[axis], weights_[0] + first_of(axis));
    for (int entry = 0; entry < values_.rows(); ++entry) {
      const double* const values = values_[entry];
      Batch sums{};
      if (nodes_.empty()) std::copy_n(values, batch, sums.begin());
      for (int first = batch; first < r_.columns(); first += batch) {
        const double* const weights = weights_[0] + first;
        for (int i = 0; i < batch; ++i) sums[i] += weights[i] * (values[first + i] - values[i]);
      }
      std::ranges::copy(sums, sums_[entry]);
    }
    const double unit =
        std::max(largest_magnitude(sums_.values()), std::numeric_limits<double>::min());
    normalise(sums_.values(), unit);
    return unit * std::sqrt(square_sum(sums_.values()));
  }

 private:
  /// After the samples come their copies with one of the six places moved to each node.
  [[nodiscard]] std::size_t first_of(int axis) const { return (1 + axis * nodes_.size()) * batch; }

  void place(const Places& at, int axis, int cells) {
    const auto apart = [width = width_, cells](double target, double source) {
      return width * ((target - source) / 2 - cells);
    };
    Batch own{};
    std::ranges::transform(at[axis], at[3 + axis], own.begin(), apart);
    for (int first = 0; first < r_.columns(); first += batch)
      std::ranges::copy(own, r_[axis] + first);
    double* targets = r_[axis] + first_of(axis);
    double* sources = r_[axis] + first_of(3 + axis);
    for (const double node : nodes_) {
      for (const double source : at[3 + axis]) *targets++ = apart(node, source);
      for (const double target : at[axis]) *sources++ = apart(target, node);
    }
  }

  /// The Lagrange polynomials, by the barycentric formula for Chebyshev's roots.
  void weigh(const Batch& at, double* weights) const {
    Batch sums{};
    for (std::size_t j = 0; j < nodes_.size(); ++j) {
      const double node = nodes_[j];
      const double factor = (j % 2 == 0 ? 1 : -1) * std::sqrt(1 - node * node);
      for (int i = 0; i < batch; ++i) sums[i] += weights[j * batch + i] = factor / (at[i] - node);
    }
    for (std::size_t j = 0; j < nodes_.size(); ++j) {
      for (int i = 0; i < batch; ++i) weights[j * batch + i] *= 1 / sums[i];
    }
  }

  const Kernel& kernel_;
  double width_;
  std::span<const double> nodes_;
  Matrix r_, values_, weights_, sums_;
};

/// The share of the targets that have a source at an offset.
double frequency(Offset d) {
  const auto share = [](int step) { return std::abs(step) == 3 ? 0.5 : 1; };
  return share(d.x) * share(d.y) * share(d.z);
}

/// `hypot` keeps the squares in range.
double root_mean_square(const Kernel& kernel, double width, std::span<const double> nodes,
                        double limit) {
  constexpr int tasks = 49;
  static const std::vector<std::pair<int, int>> batches = [] {
    std::vector<std::pair<int, int>> all;  // the offset, and its first sample
    for (int offset = 0; offset < offset_count; ++offset) {
      for (int i = 0; i < samples_at(offset_at(offset)); i += batch) all.emplace_back(offset, i);
    }
    return all;
  }();
  std::array<double, tasks> norms{};
  const auto sample = [&](int task) {
    SampledKernel sampled(kernel, width, nodes);
    for (std::size_t i = task; i < batches.size(); i += tasks) {
      const auto [offset, first] = batches[i];
      const Offset d = offset_at(offset);
      const double norm = sampled.norm(d, make_samples(offset * most_samples + first));
      norms[task] = std::hypot(norms[task], norm * std::sqrt(frequency(d) / (189 * samples_at(d))));
    }
  };
  sample(0);
  if (norms[0] > limit) return norms[0];
  parallel_for(tasks - 1, [&](int task) { sample(task + 1); });
  double norm = 0;
  for (const double part : norms) norm = std::hypot(norm, part);
  return norm;
}

}  // namespace

double probe_size(const Kernel& kernel, double width) {
  return root_mean_square(kernel, width, {}, INFINITY);
}

double reference_size(const Kernel& kernel, double width) {
  const auto level = [&](int finer) {
    return probe_size(kernel, std::ldexp(width, -finer)) / std::pow(8, finer / 2.0);
  };
  return std::hypot(level(0), level(1), level(2)) / std::sqrt(1.75);
}

double probe_nearest(const Kernel& kernel, double width) {
  std::vector<double> values(KernelAccess::shape(kernel).entries());
  double largest = 0;
  for (int face = 0; face < 6; ++face) {
    double r[3] = {};
    r[face / 2] = face % 2 == 0 ? -width : width;
    KernelAccess::evaluate(kernel, &r[0], &r[1], &r[2], 1, values.data());
    double norm = 0;
    for (const double value : values) norm = std::hypot(norm, value);
    largest = std::max(largest, norm);
  }
  return largest;
}

double probe_error(const Kernel& kernel, double width, int order, double limit) {
  return root_mean_square(kernel, width, chebyshev_nodes(order), limit);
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
