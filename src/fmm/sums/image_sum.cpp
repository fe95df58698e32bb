#include "fmm/sums/image_sum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "fmm/sums/image_steps.hpp"
#include "lattice/sums.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the sum over images";
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The envelope's radii begin at a quarter of the shortest period.
constexpr int radii_an_octave = 16;
constexpr std::size_t most_radii = 16 * radii_an_octave + 1;
constexpr double most_images = 1e7;
/// That a pair may have just beyond the range, over and above their mean density.
constexpr double images_at_a_radius = 8;
/// Shifted targets at a time, unless there are more targets.
constexpr std::int64_t most_rows = 1 << 15;
/// In pairs of 1 / r: what it adds to a pair that each target finds its own nearest images.
constexpr double nearest_image_cost = 4;

}  // namespace

ImageSum::ImageSum(Kernel kernel, NearField near, const Point& period)
    : kernel_(std::move(kernel)),
      near_(std::move(near)),
      period_(period),
      shortest_(shortest_period(period)) {}

double ImageSum::radius(std::size_t index) const {
  return shortest_ * std::exp2(static_cast<double>(index) / radii_an_octave - 2);
}

const std::vector<double>& ImageSum::envelope() const {
  const std::scoped_lock lock(mutex_);
  if (!envelope_.empty()) return envelope_;
  // Towards the points of a 5 x 5 x 5 grid, at radii that differ a little, to miss a kernel's
  // zeros.
  constexpr int directions = 124;
  std::vector<double> x(directions), y(directions), z(directions);
  std::vector<double> values(std::size_t{directions} * KernelAccess::shape(kernel_).entries());
  std::vector<double> largest(most_radii);
  double peak = 0;
  for (std::size_t i = 0; i < largest.size(); ++i) {
    for (int d = 0; d < directions; ++d) {
      const int place = d < directions / 2 ? d : d + 1;
      const int to[3] = {place / 25 - 2, place / 5 % 5 - 2, place % 5 - 2};
      const double scale = radius(i) * (1 + 0.01 * (d % 5)) / std::hypot(to[0], to[1], to[2]);
      x[d] = scale * to[0];
      y[d] = scale * to[1];
      z[d] = scale * to[2];
    }
    KernelAccess::evaluate(kernel_, x.data(), y.data(), z.data(), directions, values.data());
    for (const double value : values) largest[i] = std::max(largest[i], std::abs(value));
    peak = std::max(peak, largest[i]);
    // Further out, a kernel's factors may overflow.
    if (radius(i) > 2 * shortest_ && largest[i] <= 1e-100 * peak) largest.resize(i + 1);
  }
  for (std::size_t i = largest.size() - 1; i > 0; --i) {
    largest[i - 1] = std::max(largest[i - 1], largest[i]);
  }
  return envelope_ = std::move(largest);
}

double ImageSum::images_within(double range) const {
  double images = 1;
  for (const double length : period_) {
    const double each_way = length == 0 ? 0 : std::ceil(range / length);
    images *= (2 * each_way + 1) * (each_way > 2 ? 0.87 : 1);
  }
  return images;
}

double ImageSum::volume_within(double range) const {
  double volume = 1;
  for (const double length : period_) volume *= length == 0 ? 1 : 1.7 * range / length + 1;
  return volume;
}

ImageSum::Plan ImageSum::plan(const DirectProblem& problem, double accuracy, double distance,
                              double height) const {
  const std::vector<double>& sizes = envelope();
  double range = 0;
  for (const double z : {0.0, height / 16, height / 4, height}) {
    const auto first = static_cast<std::size_t>(std::max(
        std::ceil(radii_an_octave * (std::log2(std::hypot(distance, z) / shortest_) + 2) - 1e-9),
        0.0));
    if (first >= sizes.size() && z != 0) break;
    const auto lateral = [&](std::size_t i) {
      return std::sqrt(std::max(radius(i) * radius(i) - z * z, 0.0));
    };
    // Adds up the shells of images from the outside in.
    std::size_t i = std::max(first, sizes.size() - 1);
    const double least = first < sizes.size() ? std::max(accuracy, 1e-15) * sizes[first] : 0;
    if (z == 0 && first < sizes.size() && sizes[i] * volume_within(radius(i)) > least &&
        i == most_radii - 1) {
      return {infinity, infinity, infinity};
    }
    double outer = volume_within(lateral(i));
    for (double rest = 0; i > first; --i) {
      const double inner = volume_within(lateral(i - 1));
      rest += sizes[i - 1] * (outer - inner);
      if (rest + images_at_a_radius * sizes[i - 1] > least) break;
      outer = inner;
    }
    range = std::max(range, lateral(i));
  }
  const bool nearest = 2 * range <= shortest_;
  const double images = nearest ? 1 : images_within(range);
  if (images > most_images) return {infinity, infinity, infinity};
  return {range, images,
          images * (near_.pair_cost(problem.shape) + (nearest ? nearest_image_cost : 0)) *
              static_cast<double>(problem.sources.size) *
              static_cast<double>(problem.target_count)};
}

void ImageSum::run(Workspace& workspace, const DirectProblem& problem, const Plan& plan,
                   double* fields) const {
  if (plan.cost == infinity) {
    fail(ErrorCode::unsupported, "the images of kernel '", kernel_.traits().name,
         "' do not converge: a period needs laplace, stokeslet or a kernel that decays ",
         "exponentially");
  }
  if (plan.images == 1) {
    return combine_all_pairs(workspace, near_, problem, period_, Combination::sum, fields);
  }
  const std::int64_t targets = problem.target_count;
  const std::int64_t length = targets * problem.values;
  const auto batch = std::clamp<std::int64_t>(
      most_rows / targets, 1,
      std::min<std::int64_t>(ShiftTargets::most_shifts, std::lround(plan.images)));
  const Workspace::Frame frame(workspace);
  ShiftTargets step{problem.targets,
                    targets,
                    problem.own_sources,
                    period_,
                    workspace.take<Point>(batch * targets, what),
                    workspace.take<std::int32_t>(problem.exclude_self ? batch * targets : 0, what),
                    {}};
  auto* const partial = workspace.take<double>(batch * length, what);
  DirectProblem shifted = problem;
  shifted.targets = step.shifted;
  shifted.own_sources = step.shifted_own;

  std::int64_t count = 0;
  bool is_first = true;
  std::int64_t done = 0;
  const auto flush = [&] {
    const ProgressPart part(done, count, std::llround(images_within(plan.range)));
    done += count;
    shifted.target_count = count * targets;
    for_each_row(workspace.device(), shifted.target_count, step, workspace.stream());
    combine_all_pairs(workspace, near_, shifted, {}, Combination::sum, partial);
    for_each_row(workspace.device(), length,
                 CombineSlices{partial, count, length, false, is_first, fields},
                 workspace.stream());
    if (plan.cost > long_work) workspace.wait();
    count = 0;
    is_first = false;
  };
  const auto most = [&](int axis) {
    return period_[axis] == 0 ? 0 : static_cast<int>(std::ceil(plan.range / period_[axis]));
  };
  const auto gap = [&](int axis, int shift) {
    return std::max(std::abs(shift) - 1, 0) * period_[axis];
  };
  for (int i = -most(0); i <= most(0); ++i) {
    for (int j = -most(1); j <= most(1); ++j) {
      for (int k = -most(2); k <= most(2); ++k) {
        if (std::hypot(gap(0, i), gap(1, j), gap(2, k)) >= plan.range) continue;
        std::ranges::transform(std::array{i, j, k}, step.shifts[count],
                               [](int shift) { return static_cast<std::int16_t>(shift); });
        if (++count == batch) flush();
      }
    }
  }
  if (count != 0) flush();
}

}  // namespace farfold::detail
