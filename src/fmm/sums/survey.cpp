#include "fmm/sums/survey.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/fail.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_octree.hpp"

namespace farfold::detail {
namespace {

/// A check's targets are all sampled: one that is near the sources may cost more than the rest.
constexpr std::int64_t most_sources = 64;
constexpr std::int64_t most_targets = 544;
/// In shortest periods. Up to this extent even points are a good enough guess of the cost.
constexpr double compact_extent = 8;
/// Likewise, the cell's own size is a good enough guess of the way to the nearest source.
constexpr double tiny_extent = 2;

/// So many points, evenly through the array, which are valid after a wait.
std::span<const Point> start_sample(Workspace& workspace, PointArray points, std::int64_t most) {
  const std::int64_t count = std::min(points.size, most);
  auto* const picks = workspace.take_result<std::int32_t>(count);
  for (std::int64_t i = 0; i < count; ++i) {
    picks[i] = static_cast<std::int32_t>(points.size * i / count);
  }
  const auto* const sample = workspace.take_result<Point>(count);
  FARFOLD_FOR_DEVICE(workspace.device(), gather_points)(workspace, points, picks,
                                                        {sample, false, count});
  return {sample, static_cast<std::size_t>(count)};
}

double spread_of(const Box& from, const Box& to, int layer) {
  return std::max(from.high[layer] - to.low[layer], to.high[layer] - from.low[layer]);
}

Box clipped(Box box, const Box& to) {
  for (int layer = 0; layer < 3; ++layer) {
    box.low[layer] = std::clamp(box.low[layer], to.low[layer], to.high[layer]);
    box.high[layer] = std::clamp(box.high[layer], to.low[layer], to.high[layer]);
  }
  return box;
}

}  // namespace

Survey::Survey(const Lattice& lattice, const DirectProblem& problem)
    : layers_(lattice),
      source_count_(static_cast<double>(problem.sources.size)),
      target_count_(static_cast<double>(problem.target_count)),
      is_sorted_(problem.inputs.order != nullptr) {
  const double longest = std::ranges::max(lattice.lengths());
  const Reach reach = problem.reach.value_or(Reach{{longest, longest, longest}, {}});
  for (int layer = 0; layer < 3; ++layer) {
    const int axis = layers_.axes[layer];
    reach_.spread[layer] = reach.spread[axis];
    reach_.overhang[layer] = reach.overhang[axis];
    if (!layers_.repeats(layer) || problem.sources.size == 1) continue;
    sources_.high[layer] =
        problem.reach ? std::max(reach.spread[axis] / lattice.height(axis), 1.0) : 1;
    sources_.low[layer] = -sources_.high[layer];
  }
}

void Survey::measure(Workspace& workspace, const DirectProblem& problem) {
  const PointArray targets{problem.targets, false, problem.target_count};
  const auto bound = [&](PointArray points) {
    return FARFOLD_FOR_DEVICE(workspace.device(), bound_along)(
        workspace, points, {layers_.dual(0), layers_.dual(1), layers_.dual(2)});
  };
  sources_ = bound(problem.sources);
  targets_ = bound(targets);
  is_measured_ = true;
  for (int layer = 0; layer < 3; ++layer) {
    const double height = layers_.lattice.height(layers_.axes[layer]);
    reach_.spread[layer] = height * spread_of(sources_, targets_, layer);
    reach_.overhang[layer] = height * std::max({sources_.low[layer] - targets_.low[layer],
                                                targets_.high[layer] - sources_.high[layer], 0.0});
  }
  for (int layer = layers_.periods; layer < 3; ++layer) {
    if (extent(layer) <= most_elongation) continue;
    fail(ErrorCode::unsupported, "along an open axis the points span ", extent(layer),
         " of the shortest period, but the limit is ", most_elongation);
  }
  if (std::max(extent(1), extent(2)) <= (problem.is_dense ? compact_extent : tiny_extent)) return;
  const Workspace::Frame frame(workspace);
  const auto from = start_sample(workspace, problem.sources, most_sources);
  const auto to = start_sample(workspace, targets, most_targets);
  workspace.wait();
  some_sources_.assign(from.begin(), from.end());
  some_targets_.assign(to.begin(), to.end());
}

double Survey::extent(int layer) const {
  return (layers_.repeats(layer) ? layers_.heights[layer] : reach_.spread[layer]) /
         layers_.shortest();
}

bool Survey::is_long() const { return std::max(extent(1), extent(2)) > compact_extent; }

double Survey::sources_a_cube() const {
  return source_count_ / (std::max(extent(1), 1.0) * std::max(extent(2), 1.0));
}

std::array<double, 2> Survey::gaps(const Point& target, const Point& source) const {
  Point r = {target[0] - source[0], target[1] - source[1], target[2] - source[2]};
  std::array<double, 2> gaps{};
  for (int layer = 2; layer > 0; --layer) {
    const double along = dot(r, layers_.normals[layer]);
    const double count = layers_.repeats(layer) ? std::rint(along / layers_.heights[layer]) : 0;
    for (int i = 0; i < 3; ++i) r[i] -= count * layers_.vector(layer)[i];
    gaps[layer - 1] = along - count * layers_.heights[layer];
  }
  return gaps;
}

double Survey::height() const {
  double overhang = 0;
  for (int layer = 1; layer < 3; ++layer) {
    const double most = layers_.repeats(layer)
                            ? std::max(layers_.heights[layer] - layers_.shortest(), 0.0) / 2
                            : HUGE_VAL;
    overhang = std::hypot(overhang, std::min(reach_.overhang[layer], most));
  }
  // Sparse points may all be far apart, though their boxes overlap.
  double least = some_sources_.empty() ? 0 : HUGE_VAL;
  for (const Point& target : some_targets_) {
    if (least <= overhang * overhang) break;
    for (const Point& source : some_sources_) {
      const auto [y, z] = gaps(target, source);
      least = std::min(least, y * y + z * z);
    }
  }
  return std::max(overhang, std::sqrt(least));
}

PairSet Survey::pairs(const Selection& sources, const Box& from, const Selection& targets,
                      const Box& to) const {
  PairSet set{sources, targets, source_count_, target_count_, reach_.spread};
  set.is_sorted = is_sorted_ && is_long();
  if (some_sources_.empty()) return set;
  for (int layer = layers_.periods; layer < 3; ++layer) {
    set.spread[layer] = spread_of(from, to, layer);
  }
  const auto select = [](std::vector<Point> sample, const Selection& selection, double& count) {
    const auto size = static_cast<double>(sample.size());
    std::erase_if(sample, [&](const Point& x) { return !selection.has(x); });
    count = std::max(count * static_cast<double>(sample.size()) / size, 1.0);
    return sample;
  };
  const std::vector<Point> some_sources = select(some_sources_, sources, set.source_count);
  const std::vector<Point> some_targets = select(some_targets_, targets, set.target_count);
  const double scale = 1 / std::pow(layers_.shortest(), 2);
  const auto octave = [&](double square) {
    return square * scale < 1 ? 0
                              : std::min(std::ilogb(square * scale) / 2 + 1, PairSet::octaves - 1);
  };
  for (const Point& target : some_targets) {
    for (const Point& source : some_sources) {
      const auto [y, z] = gaps(target, source);
      // A point's pair with itself is far more likely in the sample than among all.
      if (target == source) continue;
      ++set.sampled[0][octave(y * y + z * z)];
      ++set.sampled[1][octave(z * z)];
    }
  }
  const auto total = std::max<std::size_t>(some_sources.size() * some_targets.size(), 1);
  for (auto& shares : set.sampled) {
    float sum = 0;
    for (float& share : shares) share = (sum += share) / static_cast<float>(total);
  }
  return set;
}

std::vector<PairSet> Survey::pair_sets() const {
  if (some_sources_.empty() || layers_.periods == 3) return {all_pairs()};
  // The bulk is the middle three quarters of the sources, and as much again on each side.
  Selection inside{Selection::Side::inside};
  Box bulk = {{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL}, {HUGE_VAL, HUGE_VAL, HUGE_VAL}};
  double bulk_spread = 0;
  double spread = 0;
  for (int layer = layers_.periods; layer < 3; ++layer) {
    std::vector<double> along;
    along.reserve(some_sources_.size());
    for (const Point& x : some_sources_) along.push_back(dot(x, layers_.dual(layer)));
    std::ranges::sort(along);
    const double low = along[along.size() / 8];
    const double high = along[along.size() - 1 - along.size() / 8];
    const double margin = high - low + layers_.heights[layers_.periods - 1];
    inside.normals[layer - 1] = layers_.dual(layer);
    inside.low[layer - 1] = bulk.low[layer] = low - margin;
    inside.high[layer - 1] = bulk.high[layer] = high + margin;
    bulk_spread = std::hypot(bulk_spread, bulk.high[layer] - bulk.low[layer]);
    spread = std::hypot(spread, reach_.spread[layer]);
  }
  if (spread < compact_extent * bulk_spread) return {all_pairs()};

  Selection outside = inside;
  outside.side = Selection::Side::outside;
  const Box from = clipped(sources_, bulk);
  const Box to = clipped(targets_, bulk);
  const auto is_cut = [](const Box& box, const Box& whole) {
    return box.low != whole.low || box.high != whole.high;
  };
  // Where no point is outside, all count as inside, however a device rounds those on the faces.
  const bool far_targets = is_cut(to, targets_);
  const bool far_sources = is_cut(from, sources_);
  const Selection near = far_sources ? inside : Selection{};
  std::vector sets = {pairs(near, from, far_targets ? inside : Selection{}, to)};
  if (far_targets) sets.push_back(pairs(near, from, outside, targets_));
  if (far_sources) {
    sets.push_back(pairs(outside, sources_, {}, targets_));
    sets.back().adds = true;
  }
  return sets;
}

}  // namespace farfold::detail
