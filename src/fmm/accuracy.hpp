#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "farfold/fmm.hpp"
#include "farfold/operators.hpp"
#include "fmm/point_tree.hpp"

namespace farfold::detail {

/// Turns a tolerance into an order, a rank and a leaf size (docs/fmm-method.md).
class Accuracy {
 public:
  /// Checks the options. A homogeneous kernel's order is settled here.
  Accuracy(Kernel kernel, const FmmOptions& options, bool is_float, bool on_cuda);

  [[nodiscard]] std::int64_t leaf_size() const;

  /// The least order that serves every level on which `targets` have pairs.
  /// @throws Error `unreachable_tolerance` if there is none.
  [[nodiscard]] int order(double root_width, const PointTree& targets);

  /// A homogeneous kernel's are for a root of width 1.
  [[nodiscard]] Operators make_operators(double root_width, int order) const;

 private:
  [[nodiscard]] int probed_order(double root_width, const Lists& lists);
  [[nodiscard]] double aim(double root_width) const;
  [[nodiscard]] int least_order(double width, double aim, int first_order) const;

  Kernel kernel_;
  FmmOptions options_;
  bool is_float_;
  bool on_cuda_;
  std::optional<int> fixed_order_;
  /// [cell width]: an order that serves it, for the root of `probed_root_`.
  std::map<double, int> probed_;
  double probed_root_ = 0;
};

}  // namespace farfold::detail
