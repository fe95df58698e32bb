#include "fmm/pairs/exclusions.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "fmm/pairs/portable/search.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

constexpr const char* the_exclusions = "the exclusions";

FARFOLD_WORKER double listed_square(const Lattice& lattice, PointArray points, std::int32_t target,
                                    const ListedSource& listed) {
  Point gap{};
  Point counts{};
  for (int axis = 0; axis < 3; ++axis) {
    gap[axis] = points.coordinate(target, axis) - points.coordinate(listed.source, axis);
    counts[axis] = -listed.image[axis];
  }
  gap = lattice.shifted(gap, counts);
  return dot(gap, gap);
}

/// A row is 32 targets.
struct FitCores {
  static constexpr int lanes = block_points;

  ExclusionView exclusions;
  LeafPoints targets;
  BlockView blocks;
  CoreLimit limit;
  double* cores;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int /*width*/) const {
    const PointArray& points = targets.points;
    const auto place = [&](int k) {
      return blocks.order[std::min(row * lanes + lane + k, points.size - 1)];
    };
    double radii[held];
    double squares[held];
    NeighbourSearch search(blocks, lane);
    const std::uint32_t active = search.vote([&](int, int k) {
      radii[k] = limit(targets.leaves[targets.leaf_of[place(k)]]);
      const PairList& list = exclusions.list;
      const std::int64_t* const ends = list.offsets + list.rows[place(k)];
      squares[k] = 0;
      for (std::int64_t at = ends[0]; at < ends[1] && squares[k] == 0; ++at) {
        const double square = listed_square(blocks.lattice, points, place(k), list.sources[at]);
        if (square != 0 && square < radii[k] * radii[k]) squares[k] = radii[k] * radii[k];
      }
      return squares[k] != 0;
    });
    const auto target = [&](int k) { return points[place(k)]; };
    search.each_image(active, target, radii, [&](const Point&, const Point& shift) {
      search.each_pair([&](int k, std::int32_t source) {
        Point gap = target(k);
        for (int axis = 0; axis < 3; ++axis) {
          gap[axis] = (gap[axis] - points.coordinate(source, axis)) - shift[axis];
        }
        const bool apart = gap[0] != 0 || gap[1] != 0 || gap[2] != 0;
        if (apart && dot(gap, gap) < squares[k] && exclusions.find(place(k), source) < 0) {
          squares[k] = dot(gap, gap);
        }
      });
    });
    // No rounding brings the nearest other source within the core.
    for (int k = 0; k < held; ++k) cores[place(k)] = limit.usable(0.999 * std::sqrt(squares[k]));
  }
};

}  // namespace

void read_exclusions(Workspace& workspace, IndexArray indices, std::int64_t pairs, RealArray scales,
                     Exclusions& to) {
  const std::int64_t count = 2 * pairs;
  const int base = to.base;
  const auto index_at = [&](std::int64_t i) -> std::int64_t {
    return indices.wide ? workspace.read(static_cast<const std::int64_t*>(indices.first) + i)
                        : workspace.read(static_cast<const std::int32_t*>(indices.first) + i);
  };
  auto* const keys = workspace.take<std::uint64_t>(count, the_exclusions);
  const auto [outside, infinite, last] =
      minima<3>(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) -> Counts<3> {
        if (indices[i] < base || indices[i] >= INT32_MAX) return {i, no_index, no_index};
        const auto target = static_cast<std::uint64_t>(indices[i] - base);
        keys[i] = target << 32 | (static_cast<std::uint64_t>(indices[i ^ 1]) - base);
        const bool finite = scales.first == nullptr || std::fabs(scales[i / 2]) <= DBL_MAX;
        return {no_index, finite ? no_index : i / 2, i - static_cast<std::int64_t>(target << 32)};
      });
  if (outside != no_index) {
    fail(ErrorCode::invalid_argument, "exclusion ", outside / 2 + base, " has the index ",
         index_at(outside), ", which is out of range");
  }
  if (infinite != no_index) {
    fail(ErrorCode::not_finite, "the scale of exclusion ", infinite + base, " is ",
         scales.read(workspace, infinite), ", but must be finite");
  }
  to.last_point = -(last >> 32);
  to.last_pair = (last & 0xffffffff) / 2;

  auto* const order = workspace.take<std::int32_t>(count, the_exclusions);
  sort_keys(workspace, keys, order, count);
  const auto is_first = [=] FARFOLD_WORKER(std::int64_t i) {
    return i == 0 || keys[i] != keys[i - 1];
  };
  const std::int64_t clash = minima<1>(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    const bool agrees =
        scales.first == nullptr || is_first(i) || scales[order[i] / 2] == scales[order[i - 1] / 2];
    return Counts<1>{agrees ? no_index : i};
  })[0];
  if (clash != no_index) {
    const std::int64_t one = workspace.read(order + clash - 1) / 2;
    const std::int64_t other = workspace.read(order + clash) / 2;
    fail(ErrorCode::invalid_argument, "the pair (", index_at(2 * one), ", ", index_at(2 * one + 1),
         ") has two scales: ", scales.read(workspace, one), " in exclusion ", one + base, ", and ",
         scales.read(workspace, other), " in exclusion ", other + base);
  }
  auto* const ends = workspace.take<std::int32_t>(count, the_exclusions);
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) { ends[i] = is_first(i) ? 1 : 0; });
  running_sum(workspace, ends, count);
  const std::int32_t distinct = workspace.read(ends + count - 1);
  to.keys = Buffer<std::uint64_t>(workspace.device(), distinct, the_exclusions);
  to.scales =
      Buffer<double>(workspace.device(), scales.first != nullptr ? distinct : 0, the_exclusions);
  std::uint64_t* const kept = to.keys.data();
  double* const kept_scales = to.scales.data();
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    if (!is_first(i)) return;
    kept[ends[i] - 1] = keys[i];
    if (kept_scales != nullptr) kept_scales[ends[i] - 1] = scales[order[i] / 2];
  });
  workspace.wait();
}

bool list_exclusions(Workspace& workspace, const Exclusions& exclusions, const Geometry& geometry,
                     const Lattice& lattice, CoreLimit limit, ListedExclusions& to) {
  const PointTree& tree = *geometry.sources;
  const LeafPoints leaves = tree.leaf_points();
  const PointArray points = tree.points;
  const std::uint64_t* const keys = exclusions.keys.data();
  const std::int64_t count = std::ssize(exclusions.keys);
  if (!to.offsets) {
    const auto made =
        std::make_shared<Buffer<std::int64_t>>(workspace.device(), points.size + 1, the_exclusions);
    to.offsets = made;
    std::int64_t* const offsets = made->data();
    for_each(workspace, points.size + 1, [=] FARFOLD_WORKER(std::int64_t row) {
      offsets[row] = partition_point(std::int64_t{0}, count, [&](std::int64_t i) {
        return static_cast<std::int64_t>(keys[i] >> 32) < row;
      });
    });
  }
  to.sources = Buffer<ListedSource>(workspace.device(), count, the_exclusions);
  PairList& list = to.view.list;
  for (int i = 0; i < 9; ++i) list.lattice[i / 3][i % 3] = lattice.vectors[i / 3][i % 3];
  list.offsets = to.offsets->data();
  list.sources = to.sources.data();
  list.scales = exclusions.scales.data();
  list.scale = exclusions.scale;
  list.rows = leaves.order;
  to.view.keys = keys;

  auto* const places = workspace.take<std::int32_t>(points.size, the_exclusions);
  for_each(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    places[leaves.order[i]] = static_cast<std::int32_t>(i);
  });
  ListedSource* const sources = to.sources.data();
  const NearTest kind_of(geometry, Direction::forward, tree.near);
  const auto first_in_a_core = minima<1>(workspace, count, [=] FARFOLD_WORKER(std::int64_t at) {
    const std::int32_t target = places[keys[at] >> 32];
    const std::int32_t source = places[keys[at] & 0xffffffff];
    const Leaf& leaf = leaves.leaves[leaves.leaf_of[target]];
    // Where two images are equally near, both directions must take the same.
    const Point x = points[std::min(target, source)];
    const Point y = points[std::max(target, source)];
    const Point gap{x[0] - y[0], x[1] - y[1], x[2] - y[2]};
    const Point counts = lattice.to_nearest(gap);
    ListedSource listed{source, {}, PairKind::near};
    for (int axis = 0; axis < 3; ++axis) {
      listed.image[axis] = static_cast<std::int8_t>(source < target ? counts[axis] : -counts[axis]);
    }
    const double square = listed_square(lattice, points, target, listed);
    listed.kind = kind_of(target, source, square);
    sources[at] = listed;
    const double core = limit(leaf);
    return Counts<1>{square != 0 && square < core * core ? at : no_index};
  });
  return first_in_a_core[0] != no_index;
}

void fit_cores(Workspace& workspace, const ExclusionView& exclusions, const PointTree& tree,
               const BlockView& blocks, CoreLimit limit, double* cores) {
  for_each_group(ceil_div(tree.points.size, block_points),
                 FitCores{exclusions, tree.leaf_points(), blocks, limit, cores},
                 workspace.stream());
  // A heap's points share one near field, and so the least of their cores. Bits order as they do.
  const HeapView heaps = tree.near.heaps.view();
  auto* const bits = reinterpret_cast<std::uint64_t*>(cores);
  for (const bool gathers : {true, false}) {
    for_each(workspace, tree.copies(), [=] FARFOLD_WORKER(std::int64_t i) {
      const auto copy = static_cast<std::int32_t>(heaps.copies.begin + i);
      if (gathers) {
        atomic_min(bits[heaps.original(copy)], bits[copy]);
      } else {
        bits[copy] = bits[heaps.original(copy)];
      }
    });
  }
}

}  // namespace farfold::detail::FARFOLD_BACKEND
