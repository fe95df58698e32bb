#pragma once

#include <optional>
#include <span>

#include "fmm/arrays/scratch.hpp"
#include "fmm/far/accuracy.hpp"
#include "fmm/far/basis.hpp"
#include "fmm/far/stopwatch.hpp"
#include "fmm/geometry/geometry.hpp"

namespace farfold::detail {

/// From charges to locals: P2M, M2M, M2L and L2L.
template <class Real>
class FarField {
 public:
  FarField(Device device, Accuracy accuracy, const FmmOptions& options);

  [[nodiscard]] const Accuracy& accuracy() const noexcept { return accuracy_; }
  [[nodiscard]] const Lagrange<Real>& lagrange() const noexcept { return basis_.lagrange(); }
  [[nodiscard]] int nodes() const noexcept { return basis_.nodes(); }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept;
  /// False if all pairs are near.
  [[nodiscard]] bool has_pairs() const noexcept { return has_pairs_; }
  /// Whether `cross` neither allocates nor waits.
  [[nodiscard]] bool is_prepared(Direction direction) const noexcept {
    return direction == Direction::forward || has_transposed_;
  }

  /// Prepares for a geometry, with the stream idle. After an error it still serves the one before.
  void bind(const Geometry& geometry, Stream stream);

  // The rest needs `has_pairs`.

  /// P2M and M2M, of `values` in the order of the sending tree. It writes only the multipoles.
  void ascend(const Geometry& geometry, Direction direction, const SourceValues<Real>& values,
              Stream stream, Stopwatch& watch);
  /// M2L.
  void cross(const Geometry& geometry, Direction direction, Stream stream, Stopwatch& watch);
  /// L2L. It uses only the locals, and may run beside the next `ascend`.
  void descend(const Geometry& geometry, Direction direction, Stream stream, Stopwatch& watch);

  /// [cell][component][node]. Between two right-hand sides they are free for any other use.
  [[nodiscard]] Strided<Real> multipoles(Direction direction) {
    return expansions(direction == Direction::forward ? at_sources_ : at_targets_);
  }
  [[nodiscard]] Strided<Real> locals(Direction direction) {
    return expansions(direction == Direction::forward ? at_targets_ : at_sources_);
  }

  /// The values that those two arrays hold at least.
  [[nodiscard]] std::int64_t multipoles_room(Direction direction) const {
    return (direction == Direction::forward ? at_sources_ : at_targets_).room;
  }
  [[nodiscard]] std::int64_t locals_room(Direction direction) const {
    return (direction == Direction::forward ? at_targets_ : at_sources_).room;
  }

 private:
  /// An expansion for each cell of one tree.
  struct Expansions {
    int components;
    Buffer<Real> values = {};
    std::int64_t room = 0;  ///< `values` has at least so many
  };

  Strided<Real> expansions(Expansions& array) const {
    return Strided<Real>::dense(array.values.data(), {array.components}, nodes());
  }

  Device device_;
  Accuracy accuracy_;
  std::optional<double> homogeneity_;
  bool reduced_precision_;
  int right_hand_sides_;
  StageBasis<Real> basis_{min_order};
  double root_width_ = 0;
  std::optional<M2L<Real>> m2l_;
  bool has_pairs_ = false;
  bool has_transposed_ = false;  ///< M2L has its transposed plan
  Expansions at_sources_, at_targets_;
};

}  // namespace farfold::detail
