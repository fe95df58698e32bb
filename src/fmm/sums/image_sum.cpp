#include "fmm/sums/image_sum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "fmm/sums/image_steps.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the sum over images";
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The envelope's radii begin at a power of 2 within a quarter of the shortest period.
constexpr int radii_an_octave = 16;
constexpr std::size_t most_radii = 17 * radii_an_octave + 1;
constexpr double most_images = 1e7;
/// That a pair may have just beyond the range, over and above their mean density.
constexpr double images_at_a_radius = 12;
/// Shifted targets at a time, unless there are more targets.
constexpr std::int64_t most_rows = 1 << 15;
/// In pairs of 1 / r: what it adds to a pair that each target finds its own nearest images.
constexpr double nearest_image_cost = 4;

/// About how many images come within `range` of a point. It's smooth in `range`.
double images_within(const Layers& layers, double range) {
  double images = 1;
  for (int layer = 0; layer < layers.periods; ++layer) {
    images *= 1.7 * range / layers.heights[layer] + 1;
  }
  return images;
}

/// Whether any target may come within the range of a source, at this place in its window.
bool is_in_range(const Survey& survey, const ImageSum::Plan& plan,
                 const std::array<int, 3>& shift) {
  const Layers& layers = survey.layers();
  double square = 0;
  for (int layer = 0; layer < layers.periods; ++layer) {
    double centre = 0;
    double radius = plan.lift[layer];
    for (int above = layer; above < layers.periods; ++above) {
      const double span = survey.source_box().high[above] - survey.source_box().low[above];
      const double step = dot(layers.vector(above), layers.normals[layer]);
      centre += (shift[above] - plan.margins[above] + (1 - span) / 2) * step;
      radius += (1 + span) / 2 * std::abs(step);
    }
    square += std::pow(std::max(std::abs(centre) - radius, 0.0), 2);
  }
  return std::sqrt(square) <= plan.range;
}

}  // namespace

ImageSum::ImageSum(Kernel kernel, NearField near)
    : kernel_(std::move(kernel)), near_(std::move(near)) {}

ImageSum::Envelope ImageSum::envelope(double shortest) const {
  const int octave = std::ilogb(shortest);
  const std::scoped_lock lock(mutex_);
  return envelopes_.get(key_of(octave), [&] {
    // Towards the points of a 5 x 5 x 5 grid, at radii that differ a little, to miss a kernel's
    // zeros.
    constexpr int directions = 124;
    std::vector<double> x(directions), y(directions), z(directions);
    std::vector<double> values(std::size_t{directions} * KernelAccess::shape(kernel_).entries());
    std::vector<Bound> bounds(most_radii);
    double peak = 0;
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      auto& [radius, size] = bounds[i];
      radius = std::ldexp(std::exp2(static_cast<double>(i) / radii_an_octave), octave - 2);
      for (int d = 0; d < directions; ++d) {
        const int place = d < directions / 2 ? d : d + 1;
        const int to[3] = {place / 25 - 2, place / 5 % 5 - 2, place % 5 - 2};
        const double scale = radius * (1 + 0.01 * (d % 5)) / std::hypot(to[0], to[1], to[2]);
        x[d] = scale * to[0];
        y[d] = scale * to[1];
        z[d] = scale * to[2];
      }
      KernelAccess::evaluate(kernel_, x.data(), y.data(), z.data(), directions, values.data());
      for (const double value : values) size = std::max(size, std::abs(value));
      peak = std::max(peak, size);
      // Further out, a kernel's factors may overflow.
      if (radius > std::ldexp(2, octave) && size <= 1e-100 * peak) bounds.resize(i + 1);
    }
    for (std::size_t i = bounds.size() - 1; i > 0; --i) {
      bounds[i - 1].size = std::max(bounds[i - 1].size, bounds[i].size);
    }
    return std::make_shared<const std::vector<Bound>>(std::move(bounds));
  });
}

double ImageSum::range(const Layers& layers, double accuracy, double distance,
                       double height) const {
  const Envelope kept = envelope(layers.shortest());
  const std::vector<Bound>& bounds = *kept;
  double range = distance;
  for (const double z : {0.0, height / 16, height / 4, height}) {
    const auto first =
        std::ranges::lower_bound(bounds, (1 - 1e-9) * std::hypot(distance, z), {}, &Bound::radius);
    if (first == bounds.end()) break;
    const auto lateral = [&](auto bound) {
      return std::sqrt(std::max(bound->radius * bound->radius - z * z, 0.0));
    };
    // Adds up the shells of images from the outside in.
    auto bound = bounds.end() - 1;
    const double least = std::max(accuracy, 1e-15) * first->size;
    double outer = images_within(layers, lateral(bound));
    if (z == 0 && bounds.size() == most_radii && bound->size * outer > least) return infinity;
    for (double rest = 0; bound > first; --bound) {
      const double inner = images_within(layers, lateral(bound - 1));
      rest += bound[-1].size * (outer - inner);
      if (rest + images_at_a_radius * bound[-1].size > least) break;
      outer = inner;
    }
    range = std::max(range, lateral(bound));
    if (height == 0) break;
  }
  return range;
}

ImageSum::Plan ImageSum::plan(const DirectProblem& problem, const Survey& survey, double accuracy,
                              double distance, double height) const {
  const Layers& layers = survey.layers();
  Plan plan{.range = range(layers, accuracy, distance, height)};
  for (int layer = 1; layer < layers.periods; ++layer) {
    plan.lift[layer] = std::clamp((layers.heights[layer] - layers.shortest()) / 2, 0.0, height);
  }
  double images = 1;
  for (int layer = 0; layer < layers.periods; ++layer) {
    double& margin = plan.margins[layer];
    margin = plan.range / layers.lattice.height(layers.axes[layer]);
    for (int across = 0; across < 3; ++across) {
      margin += plan.lift[across] * std::abs(dot(layers.dual(layer), layers.normals[across]));
    }
    const double span = survey.source_box().high[layer] - survey.source_box().low[layer];
    plan.window[layer] = std::floor(span + 2 * margin) + 1;
    images *= plan.window[layer] * (plan.window[layer] > 5 ? 0.87 : 1);
  }
  const double pair = near_.pair_cost(problem.shape);
  plan.takes_nearest = layers.lattice.is_aligned && 2 * plan.range <= layers.shortest() &&
                       pair + nearest_image_cost < images * pair;
  plan.cost = images > most_images
                  ? infinity
                  : (plan.takes_nearest ? pair + nearest_image_cost : images * pair) *
                        static_cast<double>(problem.sources.size) *
                        static_cast<double>(problem.target_count);
  return plan;
}

void ImageSum::run(Workspace& workspace, const DirectProblem& problem, const Survey& survey,
                   const Plan& plan, double* fields) const {
  if (plan.takes_nearest) {
    return combine_all_pairs(workspace, near_, problem, survey.layers().lattice, Combination::sum,
                             fields);
  }
  if (plan.cost == infinity) {
    fail(ErrorCode::unsupported, "the images of kernel '", kernel_.traits().name,
         "' do not converge: a period needs laplace, stokeslet or a kernel that decays ",
         "exponentially");
  }
  const Layers& layers = survey.layers();
  const std::int64_t targets = problem.target_count;
  const std::int64_t total = std::llround(plan.window[0] * plan.window[1] * plan.window[2]);
  const auto batch = std::clamp<std::int64_t>(
      most_rows / targets, 1, std::min<std::int64_t>(ShiftTargets::most_shifts, total));
  const Workspace::Frame frame(workspace);
  ShiftTargets step{problem.targets,
                    targets,
                    problem.own_sources,
                    layers.lattice,
                    {},
                    survey.is_measured() ? PointArray{} : problem.sources,
                    workspace.take<Point>(batch * targets, what),
                    workspace.take<std::int32_t>(problem.exclude_self ? batch * targets : 0, what),
                    problem.cores,
                    workspace.take<double>(problem.cores != nullptr ? batch * targets : 0, what),
                    {}};
  for (int layer = 0; layer < 3; ++layer) {
    step.least[layers.axes[layer]] = survey.source_box().low[layer] - plan.margins[layer];
  }
  const std::int64_t length = targets * problem.values;
  auto* const partial = workspace.take<double>(batch * length, what);
  DirectProblem shifted = problem;
  shifted.targets = step.shifted;
  shifted.own_sources = step.shifted_own;
  shifted.cores = step.shifted_cores;

  std::int64_t count = 0;
  std::int64_t done = 0;
  const auto flush = [&](std::int64_t until) {
    const ProgressPart part(done, until - done, total);
    shifted.target_count = count * targets;
    for_each_row(workspace.device(), shifted.target_count, step, workspace.stream());
    combine_all_pairs(workspace, near_, shifted, {}, Combination::sum, partial);
    for_each_row(workspace.device(), length,
                 CombineSlices{partial, count, length, false, done == 0, fields},
                 workspace.stream());
    if (plan.cost > long_work) workspace.wait();
    count = 0;
    done = until;
  };
  const auto lines = static_cast<int>(plan.window[1]);
  const auto points = static_cast<int>(plan.window[0]);
  for (int i = 0; i < total; ++i) {
    const std::array shift = {i % points, i / points % lines, i / points / lines};
    if (!is_in_range(survey, plan, shift)) continue;
    for (int layer = 0; layer < 3; ++layer) step.shifts[count][layers.axes[layer]] = shift[layer];
    if (++count == batch) flush(i + 1);
  }
  if (count != 0) flush(total);
}

}  // namespace farfold::detail
