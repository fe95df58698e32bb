#pragma once

#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "fmm/arrays/scratch.hpp"
#include "fmm/far/accuracy.hpp"
#include "fmm/far/basis.hpp"
#include "fmm/geometry/geometry.hpp"
#include "physics/symmetries.hpp"

namespace farfold::detail {

template <class Real>
class M2LPlans;

/// Those of the sources and the targets, or those of their periodic images.
enum class Trees { of_points, of_images };

/// From charges to fields: P2M, M2M, M2L, L2L and L2P.
template <class Real>
class FarField {
 public:
  FarField(Device device, Accuracy accuracy, const FmmOptions& options)
      : device_(std::move(device)),
        accuracy_(std::move(accuracy)),
        reduced_precision_(options.reduced_precision),
        right_hand_sides_(options.right_hand_sides) {}

  [[nodiscard]] const Accuracy& accuracy() const noexcept { return accuracy_; }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept;
  /// Those that it leaves to plane waves.
  [[nodiscard]] std::vector<WaveLevel> wave_levels(const Geometry& geometry) {
    return accuracy_.wave_levels(geometry);
  }
  /// That its products keep to rounding.
  [[nodiscard]] Reciprocity symmetry() const noexcept { return symmetry_; }
  /// False if all pairs are near.
  [[nodiscard]] bool has_pairs() const noexcept { return has_pairs_; }
  /// Whether `m2l` neither allocates nor waits.
  [[nodiscard]] bool is_prepared(Direction direction) const noexcept {
    return direction == Direction::forward || has_transposed_;
  }

  /// Prepares for a geometry, whose trees it borrows, with the stream idle. After an error it still
  /// serves the one before. `images` are null, or those of the sources and of the targets.
  void bind(const Geometry& geometry, const std::array<const ImageTree*, 2>& images, Stream stream);

  // The rest needs `has_pairs`.

  [[nodiscard]] const StageBasis<Real>& basis() const noexcept { return basis_; }
  /// Of M2L.
  [[nodiscard]] double scale() const noexcept { return scale_; }

  /// How many right-hand sides may pass through the stages together. They are then components.
  [[nodiscard]] int most_rhs() const noexcept { return most_rhs_; }

  /// Of `values` in the order of the sending tree, whose components are those of all right-hand
  /// sides. These two write only the multipoles.
  void p2m(Direction direction, const SourceValues& values, Stream stream,
           Trees trees = Trees::of_points) const;
  void m2m(Direction direction, Stream stream, Trees trees = Trees::of_points, int nrhs = 1) const;
  /// Also from the images, and to them.
  void m2l(Direction direction, Stream stream, int nrhs = 1);
  /// Uses only the locals.
  void l2l(Direction direction, Stream stream, Trees trees = Trees::of_points, int nrhs = 1) const;

  /// One of some right-hand sides.
  struct Among {
    int index, count;
  };
  /// `near` is null, or as in `LocalsToPoints`. It overwrites the multipoles.
  void l2p(Direction direction, const NearLists& lists, Among rhs, const Real* near, int near_nrhs,
           const FieldValues& fields, Stream stream) const;
  /// Overwrites `fields`, which are packed as `near` is.
  void l2p_at_images(Direction direction, const Real* near, const FieldValues& fields,
                     Stream stream) const;

  /// An expansion for each cell of one tree.
  struct Expansions {
    const PointTree* tree;
    Strided<Real> array;  ///< [cell][component][node]
    std::int64_t room;    ///< the values that it holds at least

    /// The same with the components of so many right-hand sides.
    [[nodiscard]] Strided<Real> of(int nrhs) const {
      Strided<Real> wide = array;
      wide.item_step *= nrhs;
      return wide;
    }
  };

  [[nodiscard]] const Expansions& multipoles(Direction direction,
                                             Trees trees = Trees::of_points) const {
    return sides_[2 * static_cast<int>(trees) + (direction == Direction::forward ? 0 : 1)];
  }
  [[nodiscard]] const Expansions& locals(Direction direction,
                                         Trees trees = Trees::of_points) const {
    return sides_[2 * static_cast<int>(trees) + (direction == Direction::forward ? 1 : 0)];
  }

 private:
  Device device_;
  Accuracy accuracy_;
  bool reduced_precision_;
  int right_hand_sides_;
  int most_rhs_ = 1;
  StageBasis<Real> basis_{min_order};
  Reciprocity symmetry_ = Reciprocity::none;
  double scale_ = 1;
  int first_level_ = 0;  ///< the coarsest on which cells act
  /// From the sources to the targets, from their images to them, and from them to those images.
  std::shared_ptr<M2LPlans<Real>> m2l_;
  bool has_pairs_ = false;
  bool has_transposed_ = false;          ///< M2L has its transposed plan
  std::array<Buffer<Real>, 4> storage_;  ///< [trees][at the sources, and at the targets]
  std::array<Expansions, 4> sides_{};
};

}  // namespace farfold::detail
