#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "distributed/fmm/product.hpp"

namespace farfold::detail {

/// The state of a `DistributedFmm`. Calls that change it are collective. After an error it is as it
/// was on all ranks, but that they may have refined.
class RankSolver {
 public:
  RankSolver(std::shared_ptr<Ranks> ranks, const Device& device, const Kernel& kernel,
             const FmmOptions& options, bool is_float);

  /// Without `sources`, it keeps those that it has.
  void set_points(std::optional<AnyPoints> sources, std::optional<AnyPoints> targets,
                  AnyReals radii, Stream stream);
  void set_period(const Period& period);

  /// Checks the caller's arrays for so many sources and targets, and counts their right-hand sides.
  using ArrayCheck = std::function<CallArrays(const Setup&, std::int64_t, std::int64_t)>;
  void apply(Direction direction, const ArrayCheck& arrays, Stream stream,
             const FmmApplyOptions& options);

  [[nodiscard]] const std::optional<ErrorEstimate>& measured() const noexcept { return measured_; }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept;
  [[nodiscard]] Traffic traffic() const noexcept { return traffic_; }

 private:
  /// What follows from the kernel and the options, with one box.
  struct Settings : Setup {
    using Setup::box_, Setup::kernel_, Setup::options_, Setup::summation_;
    using Setup::Setup;
  };

  [[nodiscard]] const PointLayout& layout() const;
  [[nodiscard]] Sites read(std::string_view name, AnyPoints points, AnyReals radii,
                           Stream stream) const;
  void require_one_kernel(const SharedSpace& space) const;
  void require_neutral(const CallArrays& arrays, std::int64_t points, std::int64_t rhs,
                       Stream stream) const;
  /// Makes what `sums` lack for a direction.
  void complete(const PointLayout& points, RankSums& sums, Direction direction, Stream stream);
  void refine(const RankCheck::Verdict& verdict, Direction direction, Stream stream);

  std::shared_ptr<Ranks> ranks_;
  Device device_;
  Kernel kernel_;
  bool is_float_;
  std::unique_ptr<const Settings> settings_;
  LocalSolvers solvers_;
  std::unique_ptr<const PointLayout> layout_;
  bool awaits_points_ = false;  ///< that layout is of an earlier box
  RankSums sums_;
  RankArrays arrays_;
  std::optional<ErrorEstimate> measured_;
  Traffic traffic_{};
};

}  // namespace farfold::detail
