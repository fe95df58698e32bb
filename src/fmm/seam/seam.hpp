#pragma once

#include <array>
#include <memory>
#include <optional>

#include "fmm/arrays/virial_sum.hpp"
#include "fmm/far/far_field.hpp"
#include "fmm/near/near_field.hpp"
#include "fmm/seam/faces.hpp"

namespace farfold::detail {

struct StrainTable;

/// The terms of a virial that come from the lists of a tiled box wrapping around
/// (docs/fmm-method.md). A forward product takes those of the upper faces, and a transposed one
/// those of the lower. For an even kernel they are the same.
template <class Real>
class Seam {
 public:
  /// `device` has the memory.
  Seam(Device device, const FmmOptions& options)
      : device_(std::move(device)), reduced_precision_(options.reduced_precision) {}

  /// For a new geometry, with no work pending.
  void forget() noexcept;

  [[nodiscard]] bool is_prepared(Direction direction) const noexcept {
    return of(direction).faces != nullptr;
  }
  /// Unless it is prepared, this allocates and waits for `stream`. `far` is bound to the geometry.
  /// Cores fade a near pair differently in its two directions.
  void prepare(const Geometry& geometry, const FarField<Real>& far, Direction direction,
               bool has_cores, Stream stream);

  // In these `scale` is null, or that of the charges.

  /// `job` is the product's, for one right-hand side.
  void add_near(VirialSum& sum, const NearField& near, DirectJob job, Direction direction,
                const Scale* scale, Stream stream);
  /// After the product's M2L, and before its L2P.
  void add_far(VirialSum& sum, const Geometry& geometry, const FarField<Real>& far,
               Direction direction, const Scale* scale, Stream stream);

 private:
  struct Side {
    std::unique_ptr<const Faces> faces;
    std::optional<M2L<Real>> m2l;
    Buffer<Real> locals;
    Buffer<Field<Real>> fields;
  };

  [[nodiscard]] Side& of(Direction direction) { return sides_[static_cast<int>(direction)]; }
  [[nodiscard]] const Side& of(Direction direction) const {
    return sides_[static_cast<int>(direction)];
  }
  void prepare_top(const Lists& lists, const Operators& operators, Stream stream);

  Device device_;
  bool reduced_precision_;
  std::array<Side, 2> sides_;  ///< [direction]
  Point period_{};
  std::optional<Operators> operators_;
  Buffer<Real> slopes_;
  std::shared_ptr<const StrainTable> table_;
  Buffer<double> grid_;
};

}  // namespace farfold::detail
