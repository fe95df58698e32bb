#pragma once

#include "stages.hpp"

namespace farfold::detail {

/// The constants of the stages for one order.
template <class Real>
class StageBasis {
 public:
  explicit StageBasis(int order);

  [[nodiscard]] const Lagrange<Real>& lagrange() const noexcept { return lagrange_; }
  [[nodiscard]] int nodes() const noexcept { return up_.order * up_.order * up_.order; }

  /// One level's M2M or L2L, as yet without its families.
  [[nodiscard]] const Transfer<Real>& up() const noexcept { return up_; }
  [[nodiscard]] const Transfer<Real>& down() const noexcept { return down_; }

 private:
  Lagrange<Real> lagrange_{};
  Transfer<Real> up_{};
  Transfer<Real> down_{};
};

/// Families sorted by level, as `InteractionArrays` has them.
struct FamilyTable {
  const std::int32_t* level_begin;  ///< on the host, as in `Families`
  const std::int32_t* parents;
  const std::int32_t* children;
};

/// Runs `transfer` between the cells of each level from `first_level` on and their parents.
template <class Real>
void run_transfers(const Device& device, Transfer<Real> transfer, const FamilyTable& table,
                   int first_level, int components, Strided<Real> expansions, Stream stream);

}  // namespace farfold::detail
