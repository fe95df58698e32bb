#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "farfold/fmm.hpp"
#include "fmm/geometry/geometry.hpp"

namespace farfold::detail {

class Solver;

/// What an `Fmm` does in one process, or across ranks. The arguments are as yet unchecked.
template <class Real>
class FmmPlan {
 public:
  virtual ~FmmPlan() = default;

  virtual void set_points(AnyPoints sources, std::optional<AnyPoints> targets, AnyReals radii,
                          Stream stream) = 0;
  virtual void set_targets(AnyPoints targets, Stream stream) = 0;
  virtual void set_period(const Period& period) = 0;
  virtual void apply(Direction direction, Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
                     const FmmApplyOptions& options) = 0;
  [[nodiscard]] virtual std::optional<ErrorEstimate> measured_error() const noexcept = 0;
  [[nodiscard]] virtual std::span<const LevelReport> levels() const noexcept = 0;

  /// For a `call` that needs all points in one solver.
  /// @throws Error `unsupported`, naming it, if there is none.
  [[nodiscard]] virtual Solver& whole(std::string_view call) = 0;
};

struct FmmAccess {
  template <class Real>
  static Fmm<Real> make(std::unique_ptr<FmmPlan<Real>> plan) {
    return Fmm<Real>(std::move(plan));
  }
  template <class Real>
  static const FmmPlan<Real>* plan(const Fmm<Real>& fmm) {
    return fmm.plan_.get();
  }
};

}  // namespace farfold::detail
