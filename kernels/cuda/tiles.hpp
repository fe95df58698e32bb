#pragma once

// Every tile size of M2L's CUDA kernels. They were tuned on an H100 (docs/performance.md).

#include <tuple>

#include "cuda/modes.hpp"

namespace farfold::detail::gpu {

/// A block of the change of basis.
template <int cells_, int width_, int tiles_, int blocks_>
struct BasisTile {
  static constexpr int cells = cells_;
  static constexpr int width = width_;    ///< its 8 warps take the nodes in slices of 8 * width
  static constexpr int tiles = tiles_;    ///< the most tiles of modes a warp takes in one launch
  static constexpr int blocks = blocks_;  ///< resident on a multiprocessor
};

/// A block of the product.
template <int columns_, int rows_, int planes_, int warps_, int blocks_>
struct ProductTile {
  static constexpr int columns = columns_;  ///< tiles of target modes a warp
  static constexpr int rows = rows_;        ///< tiles of families a warp
  static constexpr int planes = planes_;  ///< classes a warp, which share their gathered neighbours
  static constexpr int warps = warps_;
  static constexpr int blocks = blocks_;  ///< resident on a multiprocessor
};

/// `Narrow` serves the orders that fit into one of its slices, and `Wide` the others. `Folded` and
/// `Listed` ascend in width. `Small` serves the levels that one round of its blocks covers.
template <class T>
struct Tiles;

/// The ring of a `Streamed` block, and the products that one stage serves. That number divides the
/// products of a block.
inline constexpr int ring_stages = 4;
template <class Tile>
inline constexpr int ring_stage_terms = Tile::planes * (Tile::columns * Tile::planes > 16 ? 1 : 2);

// clang-format off
template <>
struct Tiles<Half> {
  using Folded = std::tuple<ProductTile< 4, 1, 4, 8, 2>,
                            ProductTile< 8, 2, 1, 4, 3>,
                            ProductTile<16, 2, 1, 4, 2>>;
  using Streamed = std::tuple<ProductTile< 4, 1, 4, 16, 1>,
                              ProductTile< 8, 1, 2, 16, 1>,
                              ProductTile<12, 1, 2, 12, 1>,
                              ProductTile<16, 1, 1, 16, 1>>;
  using Small =             ProductTile< 4, 1, 1, 1, 8>;
  using Listed = std::tuple<ProductTile< 4, 2, 1, 4, 4>,
                            ProductTile< 8, 2, 1, 4, 3>,
                            ProductTile<16, 2, 1, 4, 2>>;
};

template <>
struct Tiles<float> {
  using Narrow = BasisTile<64,  8, 1, 5>;
  using Wide =   BasisTile<32, 32, 3, 4>;
  using Folded = std::tuple<ProductTile< 1, 1, 8, 4, 2>,
                            ProductTile< 2, 1, 4, 4, 3>,
                            ProductTile< 4, 1, 2, 4, 3>>;
  using Small =             ProductTile< 1, 1, 1, 1, 8>;
  using Listed = std::tuple<ProductTile< 1, 2, 1, 4, 4>,
                            ProductTile< 4, 2, 1, 4, 3>>;
};

template <>
struct Tiles<double> {
  using Narrow = BasisTile<32,  8, 1, 4>;
  using Wide =   BasisTile<16, 32, 5, 3>;
  using Folded = std::tuple<ProductTile< 1, 1, 4, 4, 4>,
                            ProductTile< 3, 1, 2, 4, 3>,
                            ProductTile< 4, 1, 2, 4, 3>,
                            ProductTile< 8, 1, 1, 4, 3>>;
  using Small =             ProductTile< 1, 1, 1, 1, 8>;
  using Listed = std::tuple<ProductTile< 1, 2, 1, 4, 4>,
                            ProductTile< 4, 2, 1, 4, 3>>;
};
// clang-format on

}  // namespace farfold::detail::gpu
