#pragma once

// `FmmOptions::period`, and the top cells that tile its box (docs/periodic.md).

#include <array>
#include <cstdint>

#include "farfold/fmm.hpp"
#include "fmm/geometry/placing.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "fmm/geometry/wrapping.hpp"
#include "lattice/lattice.hpp"

namespace farfold::detail {

/// Such a box has eight top cells, which have half the error of one.
inline bool is_cube(const Point& period) {
  return period[0] != 0 && period[0] == period[1] && period[1] == period[2];
}

/// Checks that a lattice and `neutralise` suit each other and the kernel.
void check_period(const Lattice& lattice, bool neutralise, const MappedKernel& kernel);

class PeriodicBox {
 public:
  /// Checks `period` and `neutralise`, and the kernel and `near_radius` against them.
  PeriodicBox(const MappedKernel& kernel, const FmmOptions& options, bool is_float);

  [[nodiscard]] bool is_set() const noexcept { return lattice_.is_set(); }
  [[nodiscard]] const Lattice& lattice() const noexcept { return lattice_; }
  [[nodiscard]] const Point& period() const noexcept { return tiling_.period; }
  [[nodiscard]] bool refuses_net_charge() const noexcept { return refuses_net_charge_; }

  /// The kernel in the coordinates in which the cells are cubes.
  [[nodiscard]] Kernel on_cubes(const Kernel& kernel) const;

  [[nodiscard]] Wrapping wrapping() const;

  /// For wrapped points in a box, which may be empty. `deepest_level` is as yet `least_level`.
  /// @throws Error `unsupported` if they reach too far along the open axes.
  [[nodiscard]] TreeRules rules(const Box& points, std::int64_t leaf_size) const;

 private:
  /// The levels from the top cells to the coarsest leaves.
  [[nodiscard]] int least_depth() const;

  Lattice lattice_;
  /// As yet without its level and its cells along the open axes.
  Tiling tiling_{};
  bool refuses_net_charge_ = false;
};

}  // namespace farfold::detail
