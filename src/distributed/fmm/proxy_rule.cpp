#include "distributed/fmm/proxy_rule.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "fmm/far/probe.hpp"

namespace farfold::detail {
namespace {

constexpr double least_aim = 1e-13;
constexpr double most_separation = 4096;
/// Beyond the order of 1 / r. A kernel that needs more takes narrower cells.
constexpr int spare_orders = 4;

}  // namespace

// A large miss is mostly that of a kernel's tail, which distance helps more than the order does.
ProxyDemands ProxyDemands::tightened(double excess) const {
  const double lower = std::max(aim * std::clamp(0.15 / excess, 1e-3, 0.25), least_aim);
  return {lower, lower == aim || excess > 150 ? 4 * separation : separation};
}

bool ProxyDemands::is_last() const { return separation >= most_separation; }

ProxyRule::ProxyRule(Kernel kernel, const FmmOptions& options, const SharedSpace& space,
                     ProxyDemands demands)
    : kernel_(std::move(kernel)),
      demands_(demands),
      near_radius_(std::max(options.near_radius, space.copy_distance)),
      // A wider cube has images in an oblique lattice that the search would not meet.
      widest_(space.lattice().is_aligned ? INFINITY : space.lattice().shortest()),
      has_own_order_(options.order.has_value()),
      order_(options.order.value_or(min_order)) {
  if (has_own_order_) return;
  const Kernel laplace = Kernel::laplace();
  while (order_ < max_order && !meets_aim(laplace, 1, order_)) ++order_;
  const double width = kernel_.traits().homogeneity ? 1 : space.extent / 8;
  const int highest = std::min(order_ + spare_orders, max_order);
  while (width > 0 && order_ < highest && !meets_aim(kernel_, width, order_)) ++order_;
}

bool ProxyRule::meets_aim(const Kernel& kernel, double width, int order) const {
  const double limit = demands_.aim * reference_size(kernel, width);
  return probe_error(kernel, width, order, limit) <= limit;
}

bool ProxyRule::resolves(const OwnTree::Node& node) {
  // The nodes' coordinates are rounded.
  const auto [x, y, z] = node.centre;
  if (node.width > widest_ || node.width * demands_.aim < DBL_EPSILON * std::hypot(x, y, z))
    return false;
  if (has_own_order_) return true;
  const double width = kernel_.traits().homogeneity ? 1 : node.width;
  if (!resolved_.contains(width)) resolved_[width] = meets_aim(kernel_, width, order_);
  return resolved_.at(width);
}

double ProxyRule::reach(const OwnTree::Node& node) const {
  return std::max({demands_.separation * node.width, near_radius_, node.radius});
}

}  // namespace farfold::detail
