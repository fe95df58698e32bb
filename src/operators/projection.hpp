#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/large_array.hpp"
#include "operators/chebyshev.hpp"
#include "operators/skeleton.hpp"

namespace farfold::detail {

/// A skeleton's space: in one class if mirrors apply, and otherwise in all. A random unit charge's
/// components along the sources' vectors are uncorrelated and have a mean square of 1, and the
/// targets' vectors are orthonormal. Later vectors carry less of the operators.
struct Frame {
  int first = 0;   ///< coordinate
  Matrix vectors;  ///< [vector][coordinate - first]
  /// The inner product's matrix times each vector, which gives a field's component along it.
  Matrix duals;
};

/// The operators of some offset classes in the frames of their skeletons, over `unit`. Each entry's
/// square is its share of the locals' mean square.
class Projection {
 public:
  Projection() = default;
  Projection(Projection&&) = default;
  Projection& operator=(Projection&&) = default;
  Projection(const Assembler& assembler, std::vector<OffsetClass> offset_classes,
             const ChargeModel& charges, const Skeleton& sources, const Skeleton& targets,
             double unit, bool mirrors_apply);

  [[nodiscard]] int blocks() const { return blocks_; }

  /// Part of an offset class's operator, as [target vector][source vector]. It is empty if a mirror
  /// makes it vanish.
  [[nodiscard]] MatrixView piece(int offset, int target_block, int source_block) const {
    return pieces_[(offset * blocks() + target_block) * blocks() + source_block];
  }

  std::vector<OffsetClass> offsets;
  /// Of the sources' blocks, and then of the targets'.
  std::vector<Frame> frames;

 private:
  void allocate(const Skeleton& sources, const Skeleton& targets);
  void sample(const Assembler& assembler, const Skeleton& sources, const Skeleton& targets,
              double unit, int offset, std::span<const int> positions);
  double* values_of(MatrixView piece) { return values_.data() + (piece.data - values_.data()); }

  /// As `piece`, but always between two classes.
  [[nodiscard]] MatrixView part(int offset, int target_class, int source_class) const;

  int blocks_ = 0;
  /// [sources or targets][class]: its first vector among those of all classes.
  std::array<std::array<int, 9>, 2> starts_{};
  LargeArray<double> values_;
  std::vector<MatrixView> pieces_;
};

}  // namespace farfold::detail
