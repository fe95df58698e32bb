#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/side_stream.hpp"
#include "farfold/fmm.hpp"
#include "fmm/far/accuracy.hpp"
#include "fmm/near/near_field.hpp"

namespace farfold::detail {

/// All that one `apply` works with, but for its arrays. It borrows from the solver.
struct Call {
  const Device& device;
  const Geometry& geometry;
  Direction direction;
  const NearLists& near_lists;  ///< of the receiving tree
  const NearField& near;
  const SideStream& rhs;
  Point period;
  bool exclude_self;
  Stream stream;

  [[nodiscard]] const PointTree& from() const { return geometry.from(direction); }
  [[nodiscard]] const PointTree& to() const { return geometry.to(direction); }
};

/// The FMM at one `Accuracy`, for arrays of `Given`, with all the memory that it works in. Its
/// arithmetic may be in double where the arrays are in float.
template <class Given>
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
  virtual void bind(const Geometry& geometry, bool far_field, Stream stream) = 0;

  /// The arrays are the caller's, on the device.
  virtual void run(const Call& call, const SourceValues<Given>& sources,
                   const FieldValues<Given>& fields, std::int64_t nrhs,
                   const FmmApplyOptions& options) = 0;

  /// After a `run` of one right-hand side: its inputs in the tree's order, if the run left them so.
  [[nodiscard]] virtual std::optional<SourceValues<Given>> gathered(
      const Call& call, const SourceValues<Given>& sources) = 0;
};

}  // namespace farfold::detail
