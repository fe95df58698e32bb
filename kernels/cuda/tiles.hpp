#pragma once

// Every tile size of M2L's CUDA kernels. They were tuned on an H100 and an H200
// (docs/performance.md).

#include <tuple>

#include "cuda/modes.hpp"

namespace farfold::detail::gpu {

/// A block of the change of basis. Each class of modes has one or two of its warps.
template <int cells_, int width_, int warps_, int blocks_, bool folded_ = true>
struct BasisTile {
  static constexpr int cells = cells_;
  static constexpr int width = width_;  ///< it takes the nodes in slices of 8 * width
  static constexpr int warps = warps_;
  static constexpr int blocks = blocks_;  ///< resident on a multiprocessor
  static constexpr bool folded = folded_;

  static constexpr int threads = 32 * warps;
  static constexpr int class_warps = warps / 8;
};

template <class Block, int tiles_, int ahead_>
struct CompressTile : Block {
  static constexpr int tiles = tiles_;  ///< the most tiles of modes a warp takes in one launch
  static constexpr int ahead = ahead_;  ///< chunks by which its weights run ahead of their use
};

/// When folding, `Narrow` serves the orders that fit into one of its slices. The others take `Wide`
/// up to `wide_modes` modes, and `Deep` beyond. `Plain` does not fold.
template <class Real>
struct CompressTiles;
template <class Real>
struct ExpandTiles;

/// A block of the product.
template <int columns_, int rows_, int planes_, int warps_, int blocks_>
struct ProductTile {
  static constexpr int columns = columns_;  ///< tiles of target modes a warp
  static constexpr int rows = rows_;        ///< tiles of families a warp
  static constexpr int planes = planes_;  ///< classes a warp, which share their gathered neighbours
  static constexpr int warps = warps_;
  static constexpr int blocks = blocks_;  ///< resident on a multiprocessor
};

/// The tuples ascend in width. `Streamed` serves sm_90, where its warps are the most that a block
/// has, and `Folded` the other architectures. `Small` serves the levels that one round of its
/// blocks covers.
template <class T>
struct Tiles;

// clang-format off
template <>
struct CompressTiles<float> {
  using Narrow = CompressTile<BasisTile<64,  8, 8, 5>,        1, 1>;
  using Wide =   CompressTile<BasisTile<32, 32, 8, 4>,        2, 2>;
  using Deep =   CompressTile<BasisTile<32, 32, 8, 3>,        3, 2>;
  using Plain =  CompressTile<BasisTile<32, 32, 8, 2, false>, 4, 1>;
  static constexpr int wide_modes = 96;
};

template <>
struct CompressTiles<double> {
  using Narrow = CompressTile<BasisTile<32,  8,  8, 4>,        1, 1>;
  using Wide =   CompressTile<BasisTile<16, 32,  8, 2>,        3, 4>;
  using Deep =   CompressTile<BasisTile<32, 32, 16, 1>,        3, 4>;
  using Plain =  CompressTile<BasisTile<16, 32,  8, 2, false>, 6, 1>;
  static constexpr int wide_modes = 128;
};

template <>
struct ExpandTiles<float> {
  using Narrow = BasisTile<64,  8, 8, 5>;
  using Wide =   BasisTile<32, 32, 8, 3>;
  using Deep =   Wide;
  using Plain =  BasisTile<32, 32, 8, 2, false>;
  static constexpr int wide_modes = 0;
};

template <>
struct ExpandTiles<double> {
  using Narrow = BasisTile<32,  8, 8, 4>;
  using Wide =   BasisTile<16, 32, 8, 3>;
  using Deep =   BasisTile<16, 32, 8, 2>;
  using Plain =  BasisTile<16, 32, 8, 2, false>;
  static constexpr int wide_modes = 192;
};

template <>
struct Tiles<Half> {
  using Folded = std::tuple<ProductTile< 4, 1, 4, 8, 2>,
                            ProductTile< 8, 2, 1, 4, 3>,
                            ProductTile<16, 2, 1, 4, 2>>;
  using Streamed = std::tuple<ProductTile< 4, 1, 4, 16, 1>,
                              ProductTile< 8, 1, 2, 16, 1>,
                              ProductTile<12, 1, 2, 12, 1>,
                              ProductTile<16, 1, 2,  8, 1>>;
  using Small =             ProductTile< 4, 1, 1, 1, 8>;
  using Listed = std::tuple<ProductTile< 4, 2, 1, 4, 4>,
                            ProductTile< 8, 2, 1, 4, 3>,
                            ProductTile<16, 2, 1, 4, 2>>;
};

template <>
struct Tiles<float> {
  using Folded = std::tuple<ProductTile< 1, 1, 8, 4, 2>,
                            ProductTile< 2, 1, 4, 4, 3>,
                            ProductTile< 4, 1, 2, 4, 3>>;
  using Streamed = std::tuple<ProductTile< 1, 1, 8, 16, 1>,
                              ProductTile< 2, 1, 4, 16, 1>,
                              ProductTile< 4, 1, 2, 16, 1>>;
  using Small =             ProductTile< 1, 1, 1, 1, 8>;
  using Listed = std::tuple<ProductTile< 1, 2, 1, 4, 4>,
                            ProductTile< 4, 2, 1, 4, 3>>;
};

template <>
struct Tiles<double> {
  using Folded = std::tuple<ProductTile< 1, 1, 4, 4, 4>,
                            ProductTile< 3, 1, 2, 4, 3>,
                            ProductTile< 4, 1, 2, 4, 3>,
                            ProductTile< 8, 1, 1, 4, 3>>;
  using Streamed = std::tuple<ProductTile< 1, 1, 4, 16, 1>,
                              ProductTile< 3, 1, 4,  8, 1>,
                              ProductTile< 4, 1, 4,  8, 1>>;
  using Small =             ProductTile< 1, 1, 1, 1, 8>;
  using Listed = std::tuple<ProductTile< 1, 2, 1, 4, 4>,
                            ProductTile< 4, 2, 1, 4, 3>>;
};
// clang-format on

}  // namespace farfold::detail::gpu
