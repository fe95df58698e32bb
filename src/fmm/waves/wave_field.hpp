#pragma once

#include <complex>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "fmm/geometry/geometry.hpp"
#include "fmm/waves/series.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// About how many pairs of 1 / r take as long as a `WaveField` on these levels.
double wave_cost(const Geometry& geometry, std::span<const WaveLevel> levels);

/// The far field of exp(ikr) / r between cells that are too wide for interpolation, by plane waves
/// (docs/short-waves.md). It works in double.
class WaveField {
 public:
  /// All that serves one geometry, whose trees it borrows.
  struct Plan;

  explicit WaveField(Device device) : device_(std::move(device)) {}

  /// Prepares for consecutive levels, or none, with the stream idle. It still serves the plan
  /// before.
  [[nodiscard]] std::shared_ptr<const Plan> prepare(const Geometry& geometry,
                                                    std::complex<double> k,
                                                    std::span<const WaveLevel> levels,
                                                    Stream stream);
  void bind(std::shared_ptr<const Plan> plan) noexcept { plan_ = std::move(plan); }
  [[nodiscard]] bool is_set() const noexcept { return plan_ != nullptr; }

  /// Adds to the fields of one right-hand side. Both are in the orders of their trees.
  void add(Direction direction, const SourceValues& values, const FieldValues& fields,
           Stream stream);

 private:
  Device device_;
  std::shared_ptr<const Plan> plan_;
  Buffer<double> patterns_;
};

}  // namespace farfold::detail
