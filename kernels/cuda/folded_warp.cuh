#pragma once

// The folded product (docs/method.md), as one warp sees it. The warp keeps the sums of some classes
// of some families in registers. It gathers their neighbours straight into fragments, and mirrors
// them there.

#include "cuda/neighbours.cuh"
#include "cuda/schedule.hpp"

namespace farfold::detail::gpu {

/// The warp's classes differ along the shared axes, which are the low bits. While it reads source
/// class j, `sums[m]` belongs to the target class that is j ^ m on those axes.
///
/// The products come in the order of `for_each_term`, a group at a time. `Feed::add` brings a
/// group's operators and multiplies by them, and has the warp gather meanwhile.
template <class T, class Tile, class Feed>
struct FoldedWarp {
  static constexpr int planes = Tile::planes;
  static constexpr int shared_axes = planes - 1;

  const Product<T>& product;
  const Assignment<T, Tile>& work;
  const Neighbours<T, Tile>& neighbours;
  Feed& feed;
  WarpSums<T, Tile> sums[planes] = {};
  /// Two neighbours of the next group, which arrive during the products of this one.
  Rows<T> ahead[2][Tile::rows];

  FARFOLD_INLINE int source_class(int odd, int step) const {
    return (work.plane_group * planes ^ odd) | gray_code(step);
  }

  FARFOLD_INLINE Rows<T> load(const Pack<T>* first, int neighbour, int tile) const {
    const uint2 rows = neighbours.read_rows(neighbour, tile);
    return {gather(product, first, rows.x), gather(product, first, rows.y)};
  }

  /// The two neighbours differ along the lowest of `axes`.
  FARFOLD_INLINE void load_ahead(const Pack<T>* first, int axes) {
#pragma unroll
    for (int r = 0; r < Tile::rows; ++r) {
      ahead[0][r] = load(first, neighbour_index(axes, 0), r);
      ahead[1][r] = load(first, neighbour_index(axes, axes & -axes), r);
    }
  }

  /// Sums the neighbours along `axes` that are mirrored as in `mirrored` on the shared axes and in
  /// any way on the others, with the signs of `odd`.
  template <int axes, int odd>
  FARFOLD_INLINE void gather_term(const Pack<T>* first, int mirrored,
                                  Rows<T> (&rows)[Tile::rows]) const {
#pragma unroll
    for (int flips = 0; flips <= axes; flips += planes) {
      if ((flips & ~axes) != 0) continue;
      const int all = mirrored | flips;
      const int neighbour = neighbour_index(axes, all);
#pragma unroll
      for (int r = 0; r < Tile::rows; ++r) {
        const Rows<T> next =
            rescale(all <= (axes & -axes) ? ahead[all != 0][r] : load(first, neighbour, r),
                    neighbours.read_scales(neighbour, r));
        rows[r] = flips == 0 ? next : sign_flips(flips, odd) ? rows[r] - next : rows[r] + next;
      }
    }
  }

  /// The butterflies along `mirrors`, among the terms that are subsets of it.
  template <int mirrors>
  FARFOLD_INLINE static void mirror(Rows<T> (&terms)[planes][Tile::rows]) {
#pragma unroll
    for (int axis = 1; axis <= mirrors; axis *= 2) {
#pragma unroll
      for (int m = 0; m < mirrors; ++m) {
        if ((axis & mirrors) == 0 || (m & (axis | ~mirrors)) != 0) continue;
#pragma unroll
        for (int r = 0; r < Tile::rows; ++r) {
          const Rows<T> difference = terms[m][r] - terms[m | axis][r];
          terms[m][r] = terms[m][r] + terms[m | axis][r];
          terms[m | axis][r] = difference;
        }
      }
    }
  }

  /// Adds the groups from `index` on. `first` is this group's `first_pack`, and `later` that of the
  /// next 26 terms.
  template <int index = 0>
  FARFOLD_INLINE void add_groups(int step, int chunk, const Pack<T>* first, const Pack<T>* later) {
    constexpr TermGroup group = term_group(planes, index);
    constexpr TermGroup next = term_group(planes, index + 1);
    constexpr int mirrors = group.axes & shared_axes;
    Rows<T> terms[planes][Tile::rows];
#pragma unroll
    for (int m = 0; m <= mirrors; ++m) {
      if ((m & ~mirrors) == 0) gather_term<group.axes, group.odd>(first, m, terms[m]);
    }
    mirror<mirrors>(terms);
    if constexpr (next.terms == 0) {
      first = later;
    } else if constexpr (next.odd != group.odd) {
      first = first_pack(product.sources, source_class(next.odd, step), chunk);
    }
    feed.template add<index>(sums, terms, source_class(group.odd, step), chunk,
                             [&, axes = next.axes] { load_ahead(first, axes); });
    if constexpr (next.terms != 0) add_groups<index + 1>(step, chunk, first, later);
  }

  /// Follows a change of the source class along one shared axis.
  FARFOLD_INLINE void swap_sums(int changed_axis) {
#pragma unroll
    for (int axis = 1; axis < planes; axis *= 2) {
      if (axis != changed_axis) continue;
#pragma unroll
      for (int m = 0; m < planes; ++m) {
        if ((m & axis) != 0) continue;
        const WarpSums<T, Tile> held = sums[m];
        sums[m] = sums[m | axis];
        sums[m | axis] = held;
      }
    }
  }

  FARFOLD_INLINE void run() {
    const Pack<T>* first = first_pack(product.sources, source_class(0, 0), 0);
    asm volatile("" : "+l"(first)::"memory");  // no load of a source comes before the wait for them
    load_ahead(first, term_group(planes, 0).axes);
#pragma unroll 1
    for (int step = 0; step < planes; ++step) {
      if (step != 0) swap_sums(gray_code(step) ^ gray_code(step - 1));
#pragma unroll 1
      for (int chunk = 0; chunk < product.sources.chunks; ++chunk) {
        const bool last = chunk + 1 == product.sources.chunks;
        const Pack<T>* const later = first_pack(
            product.sources, source_class(0, (step + last) % planes), last ? 0 : chunk + 1);
        add_groups(step, chunk, first, later);
        first = later;
      }
    }
    admit_next_kernel();
#pragma unroll
    for (int m = 0; m < planes; ++m) {
      work.store(product, work.plane_group * planes | (gray_code(planes - 1) ^ m), sums[m]);
    }
    // So that the next kernel's wait for this one covers both.
    if (product.overlap == Overlap::whole && blockIdx.x == 0) await_earlier_kernel();
  }
};

}  // namespace farfold::detail::gpu
