#include "fmm/images/image_builder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/nvtx_range.hpp"
#include "fmm/far/basis.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_octree.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the periodic images";
/// So few bins all count as occupied, which spares a wait and keeps their proxies.
constexpr double few_bins = 4096;
/// Of the aim: what the table of the far images may leave out.
constexpr double table_share = 0.01;

/// Boxes of the wide ratio take more orders than the tree's cells, but a third of the images.
constexpr double wide_ratio = 1.5;
constexpr double narrow_ratio = 1.05;

/// `of_cubes` is the order of the tree's cells.
Shells::Demands demands_of(const UnitCell& cell, const Geometry& geometry, int of_cubes) {
  const int order = of_cubes + 1 + of_cubes / 8;
  const double ratio = order <= max_order ? wide_ratio : narrow_ratio;
  return {cell.near_block(ratio), ratio, geometry.least_gap(), geometry.range,
          std::min(order, max_order)};
}

}  // namespace

double count_images(const Geometry& geometry, Accuracy accuracy) {
  if (!geometry.cell) return 0;
  const Shells::Demands demands =
      demands_of(*geometry.cell, geometry, accuracy.nearest_order(geometry));
  const std::int64_t points =
      std::max(geometry.sources->points.size, geometry.targets->points.size);
  const Shells shells = Shells::cheapest(*geometry.cell, demands, points);
  return shells.cost(points, std::min(shells.bin_count(), static_cast<double>(points)));
}

AllImages ImageBuilder::build(const Device& device, const Geometry& geometry, Accuracy accuracy,
                              const Summation& summation, Stream stream) {
  const PointTree& sources = *geometry.sources;
  const PointTree& targets = *geometry.targets;
  if (!geometry.cell || sources.points.size == 0 || targets.points.size == 0) return {};
  const NvtxRange range("fmm: images");
  const Shells::Demands demands =
      demands_of(*geometry.cell, geometry, accuracy.nearest_order(geometry));
  const int order = demands.order;
  AllImages images{.near = {}, .far = {}, .order = order};
  if (Shells(*geometry.cell, demands, geometry.cell->lengths[0]).has_far_images) {
    const FarImages::Key key(*geometry.cell, demands.block, order, table_share * accuracy.aim());
    if (!far_ || far_->key() != key) {
      far_ = std::make_shared<const FarImages>(device, accuracy.kernel(), summation, key, stream);
    }
    images.far = far_;
  }
  const auto of = [&](const PointTree& own, const PointTree& other) {
    auto made = std::make_shared<Images>();
    Workspace workspace(device, stream, octree_workspace_bytes(own.points.size));
    build_near(workspace, geometry, demands, own, other, accuracy.in_float(), *made);
    return made;
  };
  images.near[0] = of(sources, targets);
  images.near[1] = &sources == &targets ? images.near[0] : of(targets, sources);
  return images;
}

void ImageBuilder::build_near(Workspace& workspace, const Geometry& geometry,
                              const Shells::Demands& demands, const PointTree& own,
                              const PointTree& other, bool in_float, Images& images) {
  const Device& device = workspace.device();
  const UnitCell& cell = *geometry.cell;  // NOLINT(bugprone-unchecked-optional-access): checked
  PointArray points = own.points;
  points.size = own.points_in_cells();
  images.order = {device, static_cast<std::size_t>(points.size), what};
  auto* const keys = workspace.take<std::uint64_t>(points.size, what);
  const auto grid_of = [&](const Shells& shells) {
    return BinGrid{cell, shells.bins, shells.margins[0]};
  };
  const bool is_compact = demands.block.in_supercell == BinCounts{};
  const auto sort_by = [&](const Shells& shells) {
    FARFOLD_FOR_DEVICE(device, sort_into_bins)(workspace, grid_of(shells), points, keys,
                                               images.order.data());
    if (!is_compact || shells.bin_count() > few_bins) {
      return FARFOLD_FOR_DEVICE(device, occupied_bins)(workspace, keys, points.size);
    }
    std::vector<std::uint32_t> all(static_cast<std::size_t>(shells.bin_count()));
    std::iota(all.begin(), all.end(), 0);
    return all;
  };

  Shells shells = Shells::cheapest(cell, demands, points.size);
  std::vector<std::uint32_t> bins = sort_by(shells);
  // Points that leave most of a long cell empty gain from finer bins.
  while (!is_compact && 2 * std::ssize(bins) < std::min<double>(shells.bin_count(), points.size)) {
    Shells finer(cell, demands, shells.bin_width / 2);
    const double cost = shells.cost(points.size, static_cast<double>(bins.size()));
    if (finer.cost(points.size, static_cast<double>(bins.size())) >= cost) break;
    std::vector<std::uint32_t> its = sort_by(finer);
    if (finer.cost(points.size, static_cast<double>(its.size())) >= cost) {
      sort_by(shells);
      break;
    }
    shells = std::move(finer);
    bins = std::move(its);
  }
  images.proxies = proxies_.get(
      key_of(shells.order, shells.bins, shells.margins, shells.box_sides, shells.has_far_images,
             shells.in_supercell, bins),
      [&] { return std::make_shared<const ProxyMap>(device, shells, bins, workspace.stream()); });
  images.to_bins.is_set = true;
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < 3; ++i) {
      images.to_bins.matrix[axis][i] =
          2 * static_cast<double>(shells.bins[axis]) * cell.duals[axis][i];
    }
  }
  const PointArray placed = FARFOLD_FOR_DEVICE(device, place_images)(
      workspace, grid_of(shells), points, keys, StageBasis<double>(shells.order).lagrange, in_float,
      images);
  FARFOLD_FOR_DEVICE(device, build_image_tree)(workspace, placed, geometry.rules, other,
                                               images.tree);
}

}  // namespace farfold::detail
