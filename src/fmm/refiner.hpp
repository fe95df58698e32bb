#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/pool.hpp"
#include "fmm/arrays/host_copies.hpp"
#include "fmm/check/check.hpp"
#include "fmm/product/evaluator.hpp"
#include "fmm/virial/virial.hpp"

namespace farfold::detail {

/// Runs products, checks them, and refines its `Evaluator` until the tolerance holds
/// (docs/accuracy.md).
class Refiner {
 public:
  /// Whether later calls gain from a finer plan.
  enum class Use { kept, once };

  /// `pool` outlives it.
  Refiner(Pool& pool, Accuracy first_guess, Summation summation, const FmmOptions& options,
          Use use);
  /// Starts from what `other` has learned, for one fixed map in full precision. It's not yet bound.
  Refiner(Pool& pool, const Refiner& other);

  /// The accuracy that the next `bind` takes. It comes down after checks that had room to spare.
  [[nodiscard]] const Accuracy& next_accuracy() const noexcept;
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept {
    return evaluator_->levels();
  }
  [[nodiscard]] const std::optional<ErrorEstimate>& measured() const noexcept { return measured_; }
  [[nodiscard]] bool virial_overflowed() const noexcept { return virial_overflowed_; }

  [[nodiscard]] Use use() const noexcept { return use_; }

  /// For the box of the geometries to come.
  void set_summation(Summation summation) noexcept { check_.set_summation(std::move(summation)); }
  /// As `Evaluator::bind`. `stretch` is that of the kernel's anisotropy.
  void bind(const Geometry& geometry, double stretch, Stream stream);
  /// Whether it's a fixed map that has not been checked since `bind`.
  [[nodiscard]] bool awaits_certifying() const noexcept { return map_ == Map::fixed_unchecked; }
  /// Checks that map on random charges, and refines it. It ignores the call's arrays.
  void certify(const Call& forward);
  void apply(const Call& call, const FmmApplyOptions& options);

  /// Whether a call with these options would check itself.
  [[nodiscard]] bool checks(const FmmApplyOptions& options, Stream stream) const;

 private:
  template <class Body>
  void on_device(const Call& call, const Body& body);
  void run(const Call& call, const FmmApplyOptions& options);
  void multiply(const Call& call, const FmmApplyOptions& options);
  [[nodiscard]] std::vector<Finding> converge(const Call& call, const FmmApplyOptions& options);
  [[nodiscard]] bool measure(Call call, const FmmApplyOptions& options,
                             std::vector<Finding>& findings);
  [[nodiscard]] std::optional<Accuracy> finer(const Call& call, const Finding& found, bool again,
                                              bool stalled) const;
  [[nodiscard]] bool adopt(Accuracy accuracy, const Call& call);
  void require_direct(std::span<const Finding> findings) const;
  [[nodiscard]] Finding sum_directly(const Call& call, Finding miss);
  void subtract_near(Call call);
  void note(std::span<const Finding> findings);
  /// Whether neither this call nor a later one would gain from a finer plan.
  [[nodiscard]] bool is_final(const Finding& found) const noexcept {
    return found.ample || (found.holds && use_ == Use::once);
  }
  [[nodiscard]] bool has_promise() const noexcept { return !options_.order && !options_.rank; }
  /// Whether arrays in double take arithmetic in float.
  [[nodiscard]] bool may_narrow(Accuracy& accuracy, const Geometry& geometry, double stretch) const;
  [[nodiscard]] bool was_easy() const noexcept;

  Pool& pool_;
  Device device_;  ///< with the pool's memory
  FmmOptions options_;
  Use use_ = Use::kept;
  Accuracy first_guess_;
  Check check_;
  std::unique_ptr<Evaluator> evaluator_;
  HostCopies copies_;
  Virial virial_{device_, first_guess_.kernel()};
  std::optional<ErrorEstimate> measured_;
  bool virial_overflowed_ = false;  ///< in that check

  /// A graph holds the evaluator's addresses, so refining retires it until the next `bind`.
  bool captured_ = false;
  std::vector<std::unique_ptr<Evaluator>> retired_;

  /// A check found float too short.
  bool needs_double_ = false;
  /// The worst `Verdict::excess` since `bind`, of the results that needed no direct sums.
  std::optional<double> worst_;
  /// The sets of points in a row on which the first guess would have done, and how many it takes.
  /// That doubles whenever a plan has to go up again at once.
  std::int64_t easy_rounds_ = 0, patience_ = 1;
  bool came_down_ = false;

  enum class Map { checked_each_call, fixed_unchecked, fixed, fixed_direct };
  Map map_ = Map::checked_each_call;
};

}  // namespace farfold::detail
