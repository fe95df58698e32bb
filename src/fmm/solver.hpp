#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "core/side_stream.hpp"
#include "farfold/fmm.hpp"
#include "fmm/geometry/tree_memo.hpp"
#include "fmm/pairs/corrections.hpp"
#include "fmm/refiner.hpp"
#include "fmm/setup.hpp"

namespace farfold::detail {

/// The state of an `Fmm`.
class Solver : Setup {
 public:
  /// `trees` is for one that is used once, and outlives it.
  explicit Solver(const Setup& setup, Refiner::Use use = Refiner::Use::kept,
                  TreeMemo* trees = nullptr);
  /// `Fmm::linear`.
  Solver(const Solver& other, Stream stream);
  ~Solver() { pool_->close(); }

  /// Declines points whose `Accuracy::setup_seconds` exceed the budget, and stays as it was. If it
  /// `softens_targets`, their radii follow the sources', and `set_targets` may not follow.
  void set_points(PointArray sources, std::optional<PointArray> targets, Stream stream,
                  AnyReals softening = {}, std::optional<double> setup_budget = std::nullopt,
                  bool softens_targets = false);
  [[nodiscard]] bool has_points() const noexcept { return geometry_ && !awaits_points_; }
  void set_period(const Period& period);
  void set_targets(PointArray targets, Stream stream);
  void set_exclusions(IndexPairs pairs, AnyReals scales, Stream stream);

  /// Checks the caller's arrays.
  template <class Real>
  [[nodiscard]] CallArrays check(Direction direction, Inputs<Real> inputs, Outputs<Real> outputs,
                                 bool far_field_only = false) const {
    if (direction == Direction::transposed) refuse_virial(outputs.virial.size(), "the transpose");
    check_virial(kernel_.base, inputs, outputs, geometry().sources != geometry().targets,
                 far_field_only);
    return check_arrays(geometry().sources->points.size, geometry().targets->points.size, direction,
                        inputs, outputs);
  }
  void apply(Direction direction, const CallArrays& arrays, Stream stream,
             const FmmApplyOptions& options);
  /// `Fmm::virial`.
  template <class Real>
  [[nodiscard]] std::array<Point, 3> virial(ArrayView<const Real> charges, Stream stream,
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
  [[nodiscard]] bool is_quicker_directly(const Geometry& geometry) const;
  [[nodiscard]] bool has_dear_waves(const Geometry& geometry) const;
  template <class Build>
  void rebuild(std::int64_t sources, std::int64_t targets, Stream stream,
               const std::shared_ptr<const Radii>& radii, std::optional<double> setup_budget,
               const Build& build);
  /// Null without points.
  [[nodiscard]] std::shared_ptr<const Radii> radii() const;
  [[nodiscard]] Geometry corrected(Geometry plain, const Corrections::Given& given,
                                   Stream stream) const;
  void adopt(Geometry next, Stream stream);

  SideStream side_stream_;
  /// Trees that other solvers share may outlive this one, and go back to it from their threads.
  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>(device_);
  GeometryBuilder builder_;  ///< for the first guess
  TreeMemo* trees_ = nullptr;
  Refiner refiner_;
  std::optional<Geometry> geometry_;
  /// That geometry is of an earlier box.
  bool awaits_points_ = false;
  std::shared_ptr<const Exclusions> exclusions_;
  /// The near targets of each leaf of the sources, from the first transposed product on.
  std::optional<NearLists> reversed_;
  Buffer<std::array<double, 9>> virial_;
};

}  // namespace farfold::detail
