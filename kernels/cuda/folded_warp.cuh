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
/// `Feed::add(sums, rows, chunk, matrix)` brings an operator and multiplies by it. The products
/// come in the order of `for_each_term`.
template <class T, class Tile, class Feed>
struct FoldedWarp {
  static constexpr int planes = Tile::planes;
  static constexpr int shared_axes = planes - 1;

  const Product<T>& product;
  const Assignment<T, Tile>& work;
  const Neighbours<Tile>& neighbours;
  Feed& feed;
  WarpSums<T, Tile> sums[planes] = {};

  /// Sums the neighbours along `axes` that are mirrored as in `mirrored` on the shared axes and in
  /// any way on the others, with the signs of `odd`.
  template <int axes, int odd>
  FARFOLD_INLINE void gather_term(const Pack<T>* first, int mirrored,
                                  Rows<T> (&rows)[Tile::rows]) const {
#pragma unroll
    for (int flips = 0; flips <= axes; flips += planes) {
      if ((flips & ~axes) != 0) continue;
      const auto share = neighbours.read(neighbour_index(axes, mirrored | flips));
#pragma unroll
      for (int r = 0; r < Tile::rows; ++r) {
        const Rows<T> next = {gather(first, share.link[2 * r]),
                              gather(first, share.link[2 * r + 1])};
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

  /// Adds the terms (D, m) with D from `axes` on, whose m is `odd` off the shared axes.
  template <int odd, int axes = 1>
  FARFOLD_INLINE void add_terms(int source_class, int chunk) {
    if constexpr ((odd & ~axes) == 0) {
      constexpr int mirrors = axes & shared_axes;
      const Pack<T>* first = first_pack(product.sources, source_class, chunk);
      Rows<T> terms[planes][Tile::rows];
#pragma unroll
      for (int m = 0; m <= mirrors; ++m) {
        if ((m & ~mirrors) == 0) gather_term<axes, odd>(first, m, terms[m]);
      }
      mirror<mirrors>(terms);
#pragma unroll
      for (int m = 0; m <= mirrors; ++m) {
        if ((m & ~mirrors) != 0) continue;
        feed.add(sums[m], terms[m], chunk, folded_matrix(source_class, axes, odd | m));
      }
    }
    if constexpr (axes < 7) add_terms<odd, axes + 1>(source_class, chunk);
  }

  /// Adds all that comes from the source classes that are `shared_part` on the shared axes.
  template <int odd = 0>
  FARFOLD_INLINE void add_classes(int shared_part) {
#pragma unroll 1
    for (int chunk = 0; chunk < product.sources.chunks; ++chunk) {
      add_terms<odd>((work.plane_group * planes ^ odd) | shared_part, chunk);
    }
    if constexpr (odd + planes < 8) add_classes<odd + planes>(shared_part);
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
#pragma unroll 1
    for (int step = 0; step < planes; ++step) {
      if (step != 0) swap_sums(gray_code(step) ^ gray_code(step - 1));
      add_classes(gray_code(step));
    }
#pragma unroll
    for (int m = 0; m < planes; ++m) {
      work.store(product, work.plane_group * planes | (gray_code(planes - 1) ^ m), sums[m]);
    }
  }
};

}  // namespace farfold::detail::gpu
