#pragma once

#include <memory>
#include <span>

#include "fmm/far/accuracy.hpp"
#include "fmm/product/call.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// The FMM at one `Accuracy`, with all the memory that it works in. Its arithmetic may have
/// either precision, whatever the arrays'.
class Evaluator {
 public:
  /// `device` has the memory.
  static std::unique_ptr<Evaluator> make(const Device& device, Accuracy accuracy,
                                         const FmmOptions& options);
  virtual ~Evaluator() = default;

  [[nodiscard]] virtual const Accuracy& accuracy() const noexcept = 0;
  [[nodiscard]] virtual std::span<const LevelReport> levels() const noexcept = 0;

  /// Prepares for a geometry, with the stream idle. After an error it still serves the one before.
  /// Without `far_field`, a new evaluator gives the near field alone.
  virtual void bind(const Geometry& geometry, const Summation& summation, bool far_field,
                    Stream stream) = 0;

  /// The arrays are on the device.
  virtual void run(const Call& call, const FmmApplyOptions& options) = 0;

  /// After a `run` of 1 to 64 right-hand sides: the least `Scale::evenness` of those that it
  /// rounded to float, or 1. Waits.
  [[nodiscard]] virtual double evenness(const Call& call) const = 0;

  /// After a `run`: its inputs, and if the run left them so, in the tree's order. Those are quicker
  /// to read, and last until the next run.
  [[nodiscard]] virtual SourceValues gathered(const Call& call) const = 0;
};

}  // namespace farfold::detail
