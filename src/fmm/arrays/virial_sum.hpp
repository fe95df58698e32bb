#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.hpp"
#include "core/buffer.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/arrays/virial_steps.hpp"

namespace farfold::detail {

/// One right-hand side's virial, to which each part of a product adds its terms on the device
/// (docs/fmm-method.md). They are in the library's coordinates, and are summed in double, in the
/// order of the calls. Parts may take any stream that the one of `finish` has joined.
class VirialSum {
 public:
  enum class Way {
    /// The moments of the forces, and the seam's terms: -1/2 n ⊗ f for each ordered pair whose
    /// source is an image at the lattice vector n, and gives its target the force f.
    by_moments,
    /// 1/2 r ⊗ f for each ordered pair, with r from the source's image to the target.
    by_pairs,
  };

  /// Forgets all terms. `points` are those of the moments. Only the first call allocates.
  void start(const Device& device, Way way, PointArray points, const PointMap& map, Stream stream);
  [[nodiscard]] Way way() const noexcept { return way_; }
  /// On the device: the point that moments are taken about.
  [[nodiscard]] const Point* centre() const noexcept { return centre_.data(); }

  /// `term` is as in `SumVirialTerms`, which steps.cu must instantiate for it.
  template <class Term>
  void add(std::int64_t items, const Term& term, Stream stream) {
    if (items == 0) return;
    const int least = parts_.device().is_cuda() ? row_block_threads : 16;
    const std::int64_t items_a_row = round_up(ceil_div(items, most_rows), least);
    const std::int64_t rows = ceil_div(items, items_a_row);
    for_each_row(parts_.device(), rows, SumVirialTerms<Term>{term, items, items_a_row, take(rows)},
                 stream);
  }

  /// Adds the moments of the forces in a product's arrays, as they are now. Only the first call for
  /// a product does so, and the last comes after all its parts.
  void add_moments(const CallArrays& arrays, Stream stream);
  [[nodiscard]] const PointMoment& moments() const noexcept { return moments_; }
  /// The virial is the mean of its products'.
  void next_product() noexcept;

  void finish(const ValueArray& virial, Stream stream);
  /// On the device, after `finish`.
  [[nodiscard]] const VirialTerms* total() const noexcept { return parts_.data(); }

 private:
  static constexpr int most_rows = 512;
  static constexpr int most_parts = 32;

  [[nodiscard]] VirialTerms* take(std::int64_t rows);

  Way way_ = Way::by_moments;
  PointMap map_;
  PointMoment moments_{};
  bool has_moments_ = false;
  int products_ = 1;
  Buffer<Point> centre_;
  Buffer<VirialTerms> parts_;  ///< after their total
  int rows_ = 0;
};

}  // namespace farfold::detail
