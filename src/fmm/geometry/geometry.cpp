#include "fmm/geometry/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "fmm/near/balance.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_octree.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Box empty_box = {{infinity, infinity, infinity}, {-infinity, -infinity, -infinity}};
/// A kernel that is not homogeneous needs new operators for each width, so points that have left
/// their first root get room to move. The first is tight, since a wider root needs a higher order.
constexpr int coarse_width_bits = 3;
/// Splitting the neighbours of cells with so many leaves' points bounds each point's near pairs.
constexpr int heavy_leaves = 4;
constexpr long long least_leaf_size = 8;
/// On a GPU one warp sums a cell's near pairs. With more than these it outlasts all other work.
constexpr double pairs_a_warp = 2e5;

/// One build. It owns the trees from the start, so that an error frees nothing still in use.
class Build {
 public:
  Build(const GeometryBuilder& builder, std::int64_t points, Stream stream,
        std::shared_ptr<const GivenSources> given_sources = nullptr)
      : builder_(builder),
        given_sources_(std::move(given_sources)),
        workspace_(builder.device, stream, octree_workspace_bytes(points)) {}

  /// `admit`, and wraps the points. In an aligned box, theirs is then 0 along the periodic axes.
  Box take_in_sources(PointArray& points) {
    const Box box = admit(workspace_, points, "sources");
    if (!builder_.periodic.is_set()) return box;
    const auto given = std::make_shared<GivenSources>();
    given_sources_ = given;
    given->storage = Buffer<std::byte>(builder_.device, points.bytes(), "the sources");
    given->points = points;
    given->points.first = given->storage.data();
    given->box = box;
    points = builder_.periodic.wrapping().sources(workspace_, {points, box}, given->points);
    return flattened(box);
  }

  /// Likewise. `sources` returns them wrapped, in the caller's order.
  Box take_in_targets(PointArray& points, const std::function<PointArray()>& sources) {
    const Box box = admit(workspace_, points, "targets");
    if (!builder_.periodic.is_set()) return box;
    points =
        builder_.periodic.wrapping().targets(workspace_, {points, box}, *given_sources_, sources);
    return flattened(box);
  }

  Geometry from_scratch(PointArray sources, const Box& source_box,
                        std::optional<PointArray> targets, const Box& target_box,
                        double previous_width) {
    Geometry geometry{{}, source_box, sources_, sources_, given_sources_};
    const Box box = join(source_box, target_box);
    const PeriodicBox& periodic = builder_.periodic;
    if (!periodic.is_set()) {
      geometry.rules = open_rules(box, sources.size, previous_width);
    } else if (const auto tiled = periodic.tiled_rules(box, builder_.leaf_size);
               tiled && builder_.takes_tiles) {
      geometry.rules = *tiled;
      geometry.stretch = periodic.stretch();
    } else {
      const UnitCell cell(periodic.lattice(), periodic.wrapping().seam,
                          span_of(box, sources, targets));
      geometry.rules = rules_around(cell, sources.size, previous_width);
      geometry.cell = cell;
      geometry.near_radius = builder_.near_radius;
      geometry.range = builder_.range;
    }
    complete(geometry.rules, sources.size, geometry.cell ? 0 : builder_.near_radius);
    const bool as_float = builder_.is_float && sources.is_float && (!targets || targets->is_float);
    FARFOLD_FOR_DEVICE(builder_.device, build_tree)(workspace_, sources, as_float, geometry.rules,
                                                    targets ? nullptr : sources_.get(), *sources_);
    return targets ? with_targets(geometry, *targets) : geometry;
  }

  Geometry with_targets(Geometry geometry, PointArray targets) {
    const PointTree* sources = geometry.sources.get();
    // Targets that are far from all sources may be near their images, and so follow no tree.
    FARFOLD_FOR_DEVICE(builder_.device, build_tree)(workspace_, targets, sources->points.is_float,
                                                    geometry.rules,
                                                    geometry.cell ? nullptr : sources, *targets_);
    if (geometry.cell) {
      targets_->lists = FARFOLD_FOR_DEVICE(builder_.device, link_trees)(
          workspace_, *sources, *targets_, {}, targets_->near);
    }
    geometry.targets = targets_;
    return geometry;
  }

  PointArray unsorted(const PointTree& tree) {
    return FARFOLD_FOR_DEVICE(builder_.device, unsort_points)(workspace_, tree);
  }

 private:
  [[nodiscard]] Box flattened(Box box) const {
    if (!builder_.periodic.lattice().is_aligned) return box;
    for (int axis = 0; axis < 3 && box.low[axis] <= box.high[axis]; ++axis) {
      if (builder_.periodic.lattice().repeats[axis]) box.low[axis] = box.high[axis] = 0;
    }
    return box;
  }

  [[nodiscard]] TreeRules open_rules(const Box& box, std::int64_t sources,
                                     double previous_width) const {
    TreeRules rules{{}, builder_.leaf_size, 0};
    if (box.low[0] > box.high[0]) return rules;
    double width = root_width(box);
    if (!builder_.homogeneous && previous_width != 0) {
      const bool keep = width <= previous_width && previous_width < 2 * width;
      width = keep ? previous_width : root_width(box, coarse_width_bits);
    }
    check_extent(width, "the points span about ");
    rules.root = {box, width};
    if (builder_.homogeneous && builder_.balances) {
      const Box grown = balanced_box(box, sources, builder_.leaf_size);
      rules.root = {grown, root_width(grown)};
    }
    return rules;
  }

  /// The box around the points' coordinates in the lattice's basis, if it has an open axis.
  [[nodiscard]] Box span_of(const Box& box, PointArray sources, std::optional<PointArray> targets) {
    const Lattice& lattice = builder_.periodic.lattice();
    if (box.low[0] > box.high[0]) return {};
    if (lattice.is_aligned || lattice.periods() == 3) return box;
    Box span = empty_box;
    for (const PointArray& points : {sources, targets.value_or(PointArray{})}) {
      if (points.size == 0) continue;
      span = join(span, FARFOLD_FOR_DEVICE(builder_.device, bound_along)(
                            workspace_, points, std::to_array(lattice.duals)));
    }
    return span;
  }

  /// For a root that holds a unit cell's images too, and has well filled leaves.
  [[nodiscard]] TreeRules rules_around(const UnitCell& cell, std::int64_t sources,
                                       double previous_width) const {
    const auto size = static_cast<double>(builder_.leaf_size);
    const double leaf = cell.width_holding(even_filling * size /
                                           static_cast<double>(std::max<std::int64_t>(sources, 1)));
    const Box box = cell.box_with_images();
    const double least = root_width(box);
    double width = std::ldexp(leaf, std::ilogb(least / leaf) + 1);
    width = root_width({{}, {width, 0, 0}}, builder_.homogeneous ? 6 : coarse_width_bits);
    if (!builder_.homogeneous && least <= previous_width && previous_width < 3 * least) {
      width = previous_width;
    }
    check_extent(width, "the points and their near images span about ");
    // A leaf that is wider than a period has each near source many times.
    const double fewer = size / std::sqrt(cell.images_within(std::min(leaf, cell.lengths[0])));
    const std::int64_t leaf_size =
        builder_.balances ? std::max(std::llround(fewer), least_leaf_size) : builder_.leaf_size;
    return {{box, width}, leaf_size, 0};
  }

  void complete(TreeRules& rules, std::int64_t sources, double near_radius) const {
    // Pairs that are not near lie at least a cell's width apart.
    while (sources > builder_.tiny_sources && rules.deepest_level < max_level &&
           std::ldexp(rules.root.width(), -rules.deepest_level - 1) >
               std::max(near_radius, builder_.least_width)) {
      ++rules.deepest_level;
    }
    while (rules.eager_level < rules.deepest_level &&
           std::ldexp(rules.root.width(), -rules.eager_level) > builder_.eager_width) {
      ++rules.eager_level;
    }
    rules.heavy_leaves = heavy_leaves;
    // M2L between two families costs about as much as the pairs of two full leaves.
    rules.coarse_pairs = std::pow(static_cast<double>(rules.leaf_size), 2);
    if (builder_.device.is_cuda())
      rules.coarse_pairs = std::min(rules.coarse_pairs, pairs_a_warp / 27);
  }

  const GeometryBuilder& builder_;
  std::shared_ptr<const GivenSources> given_sources_;
  std::shared_ptr<PointTree> sources_ = std::make_shared<PointTree>();
  std::shared_ptr<PointTree> targets_ = std::make_shared<PointTree>();
  Workspace workspace_;
};

}  // namespace

Box join(Box a, const Box& b) {
  for (int axis = 0; axis < 3; ++axis) {
    a.low[axis] = std::min(a.low[axis], b.low[axis]);
    a.high[axis] = std::max(a.high[axis], b.high[axis]);
  }
  return a;
}

bool Geometry::has_far_pairs() const {
  if (sums_directly) return false;
  for (int level = 0; level <= max_level; ++level) {
    if (targets->lists->acts_on(level)) return true;
  }
  return cell && sources->points.size != 0 && targets->points.size != 0;
}

double Geometry::least_gap() const {
  return cell ? std::max(cell->lattice.shortest() / 256, corrections ? most_core() : 0) : 0;
}

double Geometry::most_core() const {
  if (!cell) return infinity;
  const int depth = std::max(sources->depth(), targets->depth());
  return std::min(std::ldexp(rules.root.width(), -depth) / 4, cell->lattice.shortest() / 16);
}

double Geometry::close_radius() const {
  // The wrapping may have rounded a pair that is just within the radius.
  return near_radius + (cell && near_radius != 0 ? 0x1p-46 * cell->lengths[0] : 0);
}

bool Geometry::suits_float() const {
  const double width = rules.root.width();
  return width >= 1e-10 && width <= 4e12 && std::ldexp(width, -sources->depth()) >= 1e-12;
}

Box admit(Workspace& workspace, PointArray& points, std::string_view name) {
  if (points.size == 0) return empty_box;
  points = stage(workspace, points, name);
  return FARFOLD_FOR_DEVICE(workspace.device(), bound_points)(workspace, points, name);
}

Geometry GeometryBuilder::build(PointArray sources, std::optional<PointArray> targets,
                                double previous_width, Stream stream) const {
  Build build(*this, std::max(sources.size, targets ? targets->size : 0), stream);
  const Box source_box = build.take_in_sources(sources);
  const Box target_box =
      targets ? build.take_in_targets(*targets, [&] { return sources; }) : empty_box;
  return build.from_scratch(sources, source_box, targets, target_box, previous_width);
}

Geometry GeometryBuilder::retarget(const Geometry& geometry, PointArray targets,
                                   Stream stream) const {
  Build build(*this, targets.size, stream, geometry.given_sources);
  const Box box = build.take_in_targets(targets, [&] { return build.unsorted(*geometry.sources); });
  const bool loses_detail = geometry.sources->points.is_float && !targets.is_float;
  const bool splits = geometry.sources->points.size > tiny_sources;
  if (!geometry.cell && geometry.rules.root.holds(box) && !loses_detail &&
      (periodic.is_set() ? takes_tiles : splits == (geometry.rules.deepest_level != 0))) {
    return build.with_targets(geometry, targets);
  }
  return build.from_scratch(build.unsorted(*geometry.sources), geometry.source_box, targets, box,
                            geometry.rules.root.width());
}

NearLists GeometryBuilder::reverse(const Geometry& geometry, Stream stream) const {
  NearLists lists;
  Workspace workspace(device, stream, 0);
  // Two points are near if, on some level, their cells touch and one of these is a leaf. That does
  // not ask which is the target.
  FARFOLD_FOR_DEVICE(device, link_trees)(workspace, *geometry.targets, *geometry.sources,
                                         geometry.rules.periodicity, lists);
  return lists;
}

}  // namespace farfold::detail
