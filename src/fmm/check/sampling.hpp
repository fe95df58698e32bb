#pragma once

// The targets at which a check compares a result with exact sums (docs/accuracy.md).

#include <array>
#include <vector>

#include "farfold/fmm.hpp"
#include "fmm/product/call.hpp"
#include "fmm/sums/summation.hpp"
#include "m2l/norm.hpp"

namespace farfold::detail {

/// The exact sums of a call with one right-hand side, at `count` targets. `places` has theirs along
/// the curve, unless they are all.
DirectProblem problem_of(const Call& call, const Point* targets, std::int64_t count,
                         const std::int32_t* places = nullptr);

/// Values at sampled targets, as [target][component][value] in the caller's coordinates.
struct Sample {
  /// [target]: with these factors, the norm of any values here estimates theirs over all targets.
  std::vector<double> factors;
  std::vector<double> computed, exact;
  /// Of the computed fields, over all targets.
  std::array<double, field_count> norms{};
  /// The largest share that one target here has of the far field's square, unless they are all.
  double dominance = 0;
  /// As `ReadVirial` writes it, if the call has a virial.
  std::vector<double> virial;
  /// The exact sums' problem. Its arrays are in the workspace.
  DirectProblem problem{};

  /// The estimated norm of one field over all targets, from `value(index)` of the values here.
  template <class Value>
  [[nodiscard]] double norm_of(int field, const Value& value) const {
    Norm norm;
    for (std::size_t first = 0; first < exact.size(); first += problem.shape.outputs()) {
      for (int i = field_begin(field); i < field_begin(field + 1); ++i) {
        norm.add(factors[first / problem.values] * value(first + i));
      }
    }
    return norm.value();
  }
};

/// Draws the targets of the products in one direction.
class Sampler {
 public:
  /// An `even` one draws along the curve alone, and takes any count.
  explicit Sampler(bool even = false) : even_(even) {}

  /// How many targets `draw` may take for a `count`.
  static int most_picks(std::int64_t targets, int count);
  /// About the most of a workspace that so many take, apart from the exact sums' own.
  static std::size_t bytes(int picks, int values);

  void reserve(const Device& device, std::int64_t targets);
  /// For new points.
  void forget() noexcept { prepared_ = false; }

  /// Some `count` targets, or all if there are no more. Each `round` has others. `accuracy` and
  /// `rough` are those of the exact sums. Waits.
  Sample draw(Workspace& workspace, const Summation& summation, const Call& call, int count,
              int round, double accuracy, bool rough = false);

 private:
  /// The weights of blocks of targets.
  Buffer<double> block_norms_;
  /// The places along the curve of the targets that are nearest to the sources.
  std::vector<std::int32_t> nearest_;
  bool prepared_ = false;
  bool even_;
};

/// `Fmm::estimate_error`. The arrays may be on the host.
ErrorEstimate estimate_error(const Call& call, const Summation& summation, std::int64_t samples);

}  // namespace farfold::detail
