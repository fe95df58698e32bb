#include "fmm/geometry/tree_memo.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/memo.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {
namespace {

/// A few layers of a model, or a kernel and its slopes.
constexpr std::size_t capacity = 4;

std::string key_for(const GeometryBuilder& builder, const std::array<PointArray, 2>& points,
                    bool has_targets) {
  const Lattice& lattice = builder.periodic.lattice();
  return key_of(builder.is_float, builder.homogeneous, builder.leaf_size, builder.balances,
                builder.tiny_sources, builder.near_radius, builder.range, builder.least_width,
                builder.eager_width, builder.takes_tiles, builder.periodic.is_tiled(),
                lattice.vectors, lattice.repeats, lattice.skew, has_targets, points[0].size,
                points[0].is_float, points[1].size, points[1].is_float);
}

}  // namespace

Geometry TreeMemo::build(const GeometryBuilder& builder, PointArray sources,
                         std::optional<PointArray> targets, Stream stream) {
  const Device& device = builder.device;
  Workspace workspace(device, stream, 0);
  const std::array points = {stage(workspace, sources, "sources"),
                             stage(workspace, targets.value_or(PointArray{}), "targets")};
  Item made{key_for(builder, points, targets.has_value()), {}, {}};
  const auto known = std::ranges::find_if(items_, [&](const Item& item) {
    const auto matches = [&](int set) {
      const PointArray kept{item.points[set].data(), points[set].is_float, points[set].size};
      return kept.size == 0 || FARFOLD_FOR_DEVICE(device, are_equal)(workspace, points[set], kept);
    };
    return item.key == made.key && matches(0) && matches(1);
  });
  if (known != items_.end()) {
    items_.splice(items_.begin(), items_, known);
    return known->geometry;
  }

  if (items_.size() == capacity) items_.pop_back();
  made.geometry =
      builder.build(points[0], targets ? std::optional(points[1]) : std::nullopt, 0, stream);
  for (int set = 0; set < 2; ++set) {
    const auto* const first = static_cast<const std::byte*>(points[set].first);
    made.points[set] = {device, std::span(first, points[set].bytes()), "the kept points", stream};
  }
  return items_.emplace_front(std::move(made)).geometry;
}

}  // namespace farfold::detail
