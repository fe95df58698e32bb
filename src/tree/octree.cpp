#include "farfold/octree.hpp"

#include "core/fail.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_octree.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace {

void check_options(const OctreeOptions& options) {
  if (options.leaf_size < 1) {
    detail::fail(ErrorCode::invalid_argument, "leaf_size is ", options.leaf_size,
                 ", but must be at least 1");
  }
}

}  // namespace

struct Octree::State {
  template <class Real>
  static std::shared_ptr<const State> build(ArrayView<const std::array<Real, 3>> points,
                                            const OctreeOptions& options) {
    return detail::guarded("the octree", [&] {
      const detail::PointArray given = detail::check_points("points", points);
      check_options(options);
      auto state = std::make_shared<State>();
      const Device& device = state->device = detail::choose_device(options.device, points.data());
      if (points.size() == 0) return state;

      const detail::DeviceScope scope(device);
      detail::Workspace workspace(device, options.stream,
                                  detail::octree_workspace_bytes(points.size()));
      const detail::PointArray staged = stage(workspace, given, "points");
      const detail::Box box = FARFOLD_FOR_DEVICE(device, bound_points)(workspace, staged, "points");
      state->tree.root = {box, detail::root_width(box)};
      FARFOLD_FOR_DEVICE(device, build_octree)(workspace, staged, options.leaf_size, state->tree);
      return state;
    });
  }

  Device device = Device::cpu();
  detail::Tree tree;
};

Octree::Octree(ArrayView<const std::array<double, 3>> points, const OctreeOptions& options)
    : state_(State::build(points, options)) {}

Octree::Octree(ArrayView<const std::array<float, 3>> points, const OctreeOptions& options)
    : state_(State::build(points, options)) {}

const Device& Octree::device() const noexcept { return state_->device; }

std::array<double, 3> Octree::origin() const noexcept { return state_->tree.root.origin(); }

double Octree::root_width() const noexcept { return state_->tree.root.width(); }

std::span<const OctreeNode> Octree::nodes() const noexcept {
  return {state_->tree.nodes.data(), state_->tree.nodes.size()};
}

CellView Octree::cells() const noexcept {
  return {state_->tree.nodes.data(), state_->tree.nodes.size(), &OctreeNode::cell};
}

std::span<const std::int32_t> Octree::point_order() const noexcept {
  return {state_->tree.point_order.data(), state_->tree.point_order.size()};
}

}  // namespace farfold
