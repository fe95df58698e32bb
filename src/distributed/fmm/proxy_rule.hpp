#pragma once

#include <map>

#include "distributed/fmm/own_tree.hpp"
#include "farfold/fmm.hpp"
#include "farfold/operators.hpp"

namespace farfold::detail {

/// How fine the proxies are. A check tightens it.
struct ProxyDemands {
  double aim;  ///< as in `Accuracy`
  /// A cell's distance from all targets, in its widths.
  double separation = 1;

  /// For an error that was `excess` times too large.
  [[nodiscard]] ProxyDemands tightened(double excess) const;
  /// Whether that could not go on.
  [[nodiscard]] bool is_last() const;
};

/// Which cells may stand for their points, as charges at their Chebyshev nodes.
class ProxyRule {
 public:
  /// `kernel` has no anisotropy.
  ProxyRule(Kernel kernel, const FmmOptions& options, const SharedSpace& space,
            ProxyDemands demands);

  [[nodiscard]] int order() const { return order_; }
  [[nodiscard]] int nodes() const { return order_ * order_ * order_; }
  /// Whether they resolve the kernel across this cell.
  [[nodiscard]] bool resolves(const OwnTree::Node& node);
  /// Targets must be so far away, and beyond their own radii.
  [[nodiscard]] double reach(const OwnTree::Node& node) const;

 private:
  [[nodiscard]] bool meets_aim(const Kernel& kernel, double width, int order) const;

  Kernel kernel_;
  ProxyDemands demands_;
  double near_radius_, widest_;
  bool has_own_order_;
  int order_ = min_order;
  std::map<double, bool> resolved_;  ///< [width]
};

}  // namespace farfold::detail
