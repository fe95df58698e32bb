#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "core/side_stream.hpp"
#include "farfold/fmm.hpp"
#include "fmm/geometry/placing.hpp"
#include "fmm/refiner.hpp"
#include "fmm/sums/net_charge.hpp"

namespace farfold::detail {

/// The state of an `Fmm`.
class Solver {
 public:
  Solver(Device device, const Kernel& kernel, const FmmOptions& options, bool is_float);
  /// `Fmm::linear`.
  Solver(const Solver& other, Stream stream);
  ~Solver() { pool_->close(); }

  void set_points(PointArray sources, std::optional<PointArray> targets, Stream stream);
  void set_targets(PointArray targets, Stream stream);

  /// Checks the caller's arrays.
  template <class Real>
  [[nodiscard]] CallArrays check(Direction direction, Inputs<Real> inputs,
                                 Outputs<Real> outputs) const {
    End from = source_end(kernel_.base, geometry().sources->points.size);
    End to = target_end(kernel_.base, geometry().targets->points.size);
    if (direction == Direction::transposed) std::swap(from, to);
    auto arrays = CallArrays::check(arrays_device_, inputs, from, outputs, to, kernel_.map);
    arrays.on_host = arrays_device_.index() != device_.index();
    return arrays;
  }
  void apply(Direction direction, const CallArrays& arrays, Stream stream,
             const FmmApplyOptions& options);
  [[nodiscard]] ErrorEstimate estimate_error(const CallArrays& arrays, std::int64_t samples,
                                             Stream stream);

  /// @throws Error `invalid_argument` if there are no points yet.
  [[nodiscard]] PointProblem problem() const;
  /// The first for the transpose may allocate and wait.
  [[nodiscard]] Call call(Direction direction, const CallArrays& arrays, Stream stream);
  [[nodiscard]] const Summation& summation() const noexcept { return summation_; }
  [[nodiscard]] const Refiner& refiner() const noexcept { return refiner_; }

 private:
  [[nodiscard]] const Geometry& geometry() const;
  [[nodiscard]] std::int64_t leaf_size(Accuracy& accuracy) const;
  template <class Build>
  void rebuild(std::int64_t sources, std::int64_t targets, Stream stream, const Build& build);
  void adopt(Geometry next, Stream stream);

  Device device_;
  Device arrays_device_;  ///< where the caller's arrays are
  FmmOptions options_;
  MappedKernel kernel_;
  PeriodicBox box_;
  NearField near_;
  Summation summation_;
  SideStream side_stream_;
  /// Trees that other solvers share may outlive this one, and go back to it from their threads.
  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>(device_);
  Accuracy first_guess_;
  GeometryBuilder builder_;  ///< for the first guess
  Refiner refiner_;
  std::optional<Geometry> geometry_;
  /// The near targets of each leaf of the sources, from the first transposed product on.
  std::optional<NearLists> reversed_;
  std::optional<NetChargeCheck> net_charge_;
};

}  // namespace farfold::detail
