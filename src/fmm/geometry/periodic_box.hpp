#pragma once

// `FmmOptions::period`, and the top cells that may tile its box (docs/periodic.md).

#include <cstdint>
#include <optional>

#include "farfold/fmm.hpp"
#include "fmm/geometry/placing.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "fmm/geometry/wrapping.hpp"
#include "lattice/lattice.hpp"

namespace farfold::detail {

/// The stretch of cells that are cubes.
inline constexpr Point unstretched = {1, 1, 1};

/// Checks that a lattice and `neutralise` suit each other and the kernel.
void check_period(const Lattice& lattice, bool neutralise, const MappedKernel& kernel);

class PeriodicBox {
 public:
  /// Checks `period` and `neutralise`, and the kernel and `near_radius` against them.
  /// `is_derivative` is as in `Request`.
  PeriodicBox(const MappedKernel& kernel, const FmmOptions& options, bool is_float,
              bool is_derivative = false);

  /// Gives up the tiling if that would take other operators than `before` did, as it then might at
  /// every step.
  void follow(const PeriodicBox& before, const Kernel& kernel);

  [[nodiscard]] bool is_set() const noexcept { return lattice_.is_set(); }
  [[nodiscard]] bool is_tiled() const noexcept { return tiling_.has_value(); }
  [[nodiscard]] const Lattice& lattice() const noexcept { return lattice_; }
  [[nodiscard]] bool refuses_net_charge() const noexcept { return refuses_net_charge_; }
  /// The sides of a tile over its shortest.
  [[nodiscard]] const Point& stretch() const noexcept { return stretch_; }

  [[nodiscard]] Wrapping wrapping() const;

  /// For wrapped points in a box, which may be empty. `deepest_level` is as yet `least_level`.
  /// Nothing if the box has no tiling, or the points would take too many tiles.
  [[nodiscard]] std::optional<TreeRules> tiled_rules(const Box& points,
                                                     std::int64_t leaf_size) const;

 private:
  Lattice lattice_;
  /// As yet without its level and its cells along the open axes.
  std::optional<Tiling> tiling_;
  Point stretch_ = unstretched;
  bool refuses_net_charge_ = false;
};

}  // namespace farfold::detail
