#pragma once

#include "stages.hpp"
#include "tree/lists.hpp"

namespace farfold::detail {

/// The constants of the stages for one order.
template <class Real>
struct StageBasis {
  explicit StageBasis(int order);

  [[nodiscard]] int nodes() const noexcept { return up.order * up.order * up.order; }

  Lagrange<Real> lagrange{};
  /// One level's M2M or L2L, as yet without its families.
  Transfer<Real> up{}, down{};
};

/// Runs `transfer` between the cells of each level from `first_level` on and their `parents`, of
/// which each family has one. If it overwrites, the parents of coarser cells become zero.
template <class Real>
void run_transfers(const Device& device, Transfer<Real> transfer, const Families& families,
                   const std::int32_t* parents, int first_level, Strided<Real> expansions,
                   Stream stream);

}  // namespace farfold::detail
