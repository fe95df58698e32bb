#include "fmm/harness.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "farfold/direct_sum.hpp"
#include "support/arrays.hpp"

namespace farfold::test {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Keeps 20 bits after the binary point.
double shortened(double value) { return std::ldexp(std::round(std::ldexp(value, 20)), -20); }

Point on_sphere(Random& random, double radius) {
  std::normal_distribution<double> normal;
  Point point{normal(random), normal(random), normal(random)};
  const double factor = radius / std::hypot(point[0], point[1], point[2]);
  for (double& x : point) x *= factor;
  return point;
}

Point draw(Shape shape, Random& random) {
  if (shape == Shape::cube) return uniform_point(random);
  if (shape == Shape::sphere) return on_sphere(random, 1);
  if (shape == Shape::line) return {uniform(random), 0, 0};
  const double mass = 0.99 * std::abs(uniform(random));
  return on_sphere(random, 1 / std::sqrt(std::pow(mass, -2.0 / 3) - 1));
}

template <class Real, std::size_t dimension = 3>
detail::Buffer<std::array<Real, dimension>> points_on(const Device& device, const Points& points) {
  std::vector<std::array<Real, dimension>> copy(points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::copy_n(points[i].begin(), dimension, copy[i].begin());
  }
  return copy_to(device, copy);
}

/// The tests' own arrays stay out of a counting allocator.
Device plain(const Device& device) {
  return device.is_cuda() ? Device::cuda(device.index()) : Device::cpu();
}

}  // namespace

std::string name_of(Shape shape) {
  return std::array{"cube", "sphere", "plummer", "lattice", "line"}[static_cast<int>(shape)];
}

Points make_points(Shape shape, int count, std::uint64_t seed) {
  Random random(seed);
  Points points(count);
  if (shape == Shape::lattice) {
    const int last = static_cast<int>(std::lround(std::cbrt(count))) - 1;
    points = lattice(last, last, last);
  } else {
    std::ranges::generate(points, [&] { return draw(shape, random); });
  }
  Point low{};
  double extent = 0;
  for (int axis = 0; axis < 3 && !points.empty(); ++axis) {
    const auto [least, most] =
        std::ranges::minmax(points, {}, [&](const Point& point) { return point[axis]; });
    low[axis] = least[axis];
    extent = std::max(extent, most[axis] - least[axis]);
  }
  for (Point& point : points) {
    for (int axis = 0; axis < 3; ++axis) {
      point[axis] = extent == 0 ? 0 : shortened((point[axis] - low[axis]) / extent);
    }
  }
  return points;
}

Points moved(Points points, double factor, const Point& shift) {
  for (Point& point : points) {
    for (int axis = 0; axis < 3; ++axis) point[axis] = factor * point[axis] + shift[axis];
  }
  return points;
}

Points joined(Points first, const Points& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values ones(std::size_t count) {
  Values values(count, 1);
  return values;
}

Values signed_charges(std::size_t count, std::uint64_t seed) {
  Random random(seed);
  Values charges(count);
  std::ranges::generate(charges, [&] { return shortened(uniform(random)); });
  return charges;
}

void expect_close(const Fields& fields, const Fields& exact, double bound) {
  EXPECT_LE(relative_error(fields.potential, exact.potential), bound);
  EXPECT_LE(relative_error(fields.gradient, exact.gradient), bound);
  EXPECT_LE(relative_error(fields.hessian, exact.hessian), bound);
}

Fields plain_sum(const ClosedForm& kernel, const Points& sources, const Points& targets,
                 const Values& charges) {
  Fields fields;
  for (std::size_t first = 0; first < charges.size(); first += sources.size()) {
    for (const auto& [x, y, z] : targets) {
      std::array<double, 4> sum{};
      for (std::size_t j = 0; j < sources.size(); ++j) {
        const auto term = kernel({x - sources[j][0], y - sources[j][1], z - sources[j][2]});
        for (int i = 0; i < 4; ++i) sum[i] += term[i] * charges[first + j];
      }
      fields.potential.push_back(sum[0]);
      fields.gradient.insert(fields.gradient.end(), sum.begin() + 1, sum.end());
    }
  }
  return fields;
}

Fields blank_fields(const Kernel& kernel, const Problem& problem, const Values& charges,
                    const Values& dipoles, bool transposed) {
  const int parts = kernel.is_complex() ? 2 : 1;
  std::size_t from = problem.sources.size() * kernel.source_components() * parts;
  std::size_t to = problem.receivers().size() * kernel.target_components() * parts;
  if (transposed) std::swap(from, to);
  const std::size_t nrhs = from == 0 ? 1 : std::max(charges.size(), dipoles.size() / 3) / from;
  const auto blank = [&](int values) { return Values(nrhs * to * values, not_a_number); };
  return {blank(1), blank(problem.gradient ? 3 : 0), blank(problem.hessian ? 6 : 0)};
}

template <class Real>
Fields sum_directly(const Device& device, const Kernel& kernel, const Problem& problem,
                    const Values& charges, const Values& dipoles) {
  Arrays<Real> arrays(device, charges, dipoles, blank_fields(kernel, problem, charges, dipoles));
  const auto sources = points_on<Real>(device, problem.sources);
  const DirectSumOptions options{.exclude_self = problem.exclude_self};
  if (problem.targets) {
    direct_sum(device, kernel, sources, points_on<Real>(device, *problem.targets), arrays.inputs(),
               arrays.outputs(), options);
  } else {
    direct_sum(device, kernel, sources, arrays.inputs(), arrays.outputs(), options);
  }
  return arrays.fields();
}

template <class Real>
Solver<Real>::Solver(Device on, Kernel function, const FmmOptions& options)
    : device(plain(on)),
      kernel(std::move(function)),
      tolerance(options.tolerance),
      fmm(std::move(on), kernel, options),
      problem{
          .sources = {}, .gradient = options.derivatives, .exclude_self = options.exclude_self} {}

template <class Real>
void Solver<Real>::set_points(const Points& sources, const std::optional<Points>& targets) {
  const auto set = [&](auto place) {
    const auto from = place(device, sources);
    if (!targets) return fmm.set_points(from);
    fmm.set_points(from, place(device, *targets));
  };
  if (flat_points) {
    float_points ? set(points_on<float, 2>) : set(points_on<double, 2>);
  } else {
    float_points ? set(points_on<float>) : set(points_on<double>);
  }
  problem.sources = sources;
  problem.targets = targets;
}

template <class Real>
void Solver<Real>::set_targets(const Points& targets) {
  float_points ? fmm.set_targets(points_on<float>(device, targets))
               : fmm.set_targets(points_on<double>(device, targets));
  problem.targets = targets;
}

template <class Real>
Fields Solver<Real>::apply(const Values& charges, FmmApplyOptions options) {
  return product(charges, {}, false, options);
}

template <class Real>
Fields Solver<Real>::apply_transposed(const Values& charges, FmmApplyOptions options) {
  return product(charges, {}, true, options);
}

template <class Real>
Fields Solver<Real>::product(const Values& charges, const Values& dipoles, bool transposed,
                             FmmApplyOptions options) {
  Arrays<Real> arrays(device, charges, dipoles,
                      blank_fields(kernel, problem, charges, dipoles, transposed));
  transposed ? fmm.apply_transposed(arrays.inputs(), arrays.outputs(), {}, options)
             : fmm.apply(arrays.inputs(), arrays.outputs(), {}, options);
  return arrays.fields();
}

template <class Real>
Fields Solver<Real>::exact(const Values& charges) const {
  return sum_directly<double>(Device::cpu(), kernel, problem, charges);
}

template <class Real>
Fields Solver<Real>::expect_accurate(const Values& charges) {
  Fields fields = apply(charges);
  expect_close(fields, exact(charges), tolerance);
  return fields;
}

template <class Real>
void Solver<Real>::expect_accurate_far_field() {
  expect_accurate(signed_charges(problem.sources.size()));
  EXPECT_GT(m2l_pairs(), 0);
}

template <class Real>
ErrorEstimate Solver<Real>::estimate_error(const Values& charges, const Fields& fields,
                                           std::int64_t samples, const Values& dipoles) const {
  Arrays<Real> arrays(device, charges, dipoles, fields);
  return fmm.estimate_error(arrays.inputs(), arrays.outputs(), samples);
}

template <class Real>
std::int64_t Solver<Real>::m2l_pairs() const {
  std::int64_t pairs = 0;
  for (const LevelReport& level : fmm.levels()) pairs += level.pairs;
  return pairs;
}

template Fields sum_directly<float>(const Device&, const Kernel&, const Problem&, const Values&,
                                    const Values&);
template Fields sum_directly<double>(const Device&, const Kernel&, const Problem&, const Values&,
                                     const Values&);
template class Solver<float>;
template class Solver<double>;

}  // namespace farfold::test
