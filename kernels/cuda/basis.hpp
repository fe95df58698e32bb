#pragma once

// The change of basis between nodal values and modes, fused with the sibling transform.
//
// A cell's nodes are dealt into 8 images and taken in slices. When folding, the images are the
// mirror images of the first octant's nodes: a butterfly turns them into the 8 parity classes, and
// each mode needs one class alone. Otherwise each mode needs all 8 images.

#include <cstddef>
#include <cstdint>

#include "cuda/modes.hpp"
#include "cuda/tiles.hpp"
#include "expansions.hpp"
#include "farfold/device.hpp"

namespace farfold::detail::gpu {

inline constexpr int image_count = 8;
inline constexpr int most_components = 18;

/// Calls `visit` with the `BasisTile` for cells of `nodes` nodes.
template <class Real, class Visit>
void with_basis_tile(int nodes, Visit visit) {
  if (nodes <= image_count * Tiles<Real>::Narrow::width) {
    visit(typename Tiles<Real>::Narrow{});
  } else {
    visit(typename Tiles<Real>::Wide{});
  }
}

/// Strides in shared memory, padded against bank conflicts.
FARFOLD_HOST_DEVICE constexpr int padded(int count) { return count % 16 == 8 ? count : count + 8; }
FARFOLD_HOST_DEVICE constexpr int cell_stride(int width) { return image_count * padded(width) + 8; }

/// The shared memory that holds a slice of a block's cells, and `tiles` tiles of their modes.
template <class Real, class Tile>
constexpr std::size_t shared_bytes(int tiles = 0) {
  const int modes = tiles == 0 ? 0 : padded(tiles * tile_columns);
  return sizeof(Real) * Tile::cells * (cell_stride(Tile::width) + modes);
}

/// One of a slice's 8 * width places: image * padded(width) + position. `node` is -1 if it's empty.
struct NodePlace {
  std::int32_t node : 17;
  std::int32_t place : 15;
};

/// Where a mode stands among its panel's tiles, and the parity that its sibling transform has.
struct alignas(4) ModePlace {
  std::int16_t column;
  std::int16_t parity;
};

/// A range of modes that one launch handles, sorted by class into tiles of 8.
template <class Real>
struct BasisPanel {
  int nodes;  ///< of one component
  int slices;
  /// When folding, a component has this many slices, and in them a mode meets its own class xor the
  /// component's.
  int component_slices;
  std::uint8_t component_classes[most_components];
  bool folded;
  int first_mode;
  int modes;
  int tiles;
  /// When folding, [class]: its first tile.
  std::int16_t class_begin[image_count + 1];
  /// [slice][8 * width], ascending in `node` so that a warp's accesses coalesce.
  const NodePlace* node_places;
  /// [mode - first_mode], followed by the columns that hold no mode.
  const ModePlace* mode_places;
  /// [slice][tile][image, unless folding][8 positions of the slice][lane]
  const Weights<Real>* weights;
};

template <class Real>
struct Compression {
  Expansions<const Real> multipoles;
  /// [box], for each row of `modes` but the last. That row becomes zero, and stands for absent
  /// sources.
  const std::int32_t* cells;
  SplitModes<Real> modes;
  /// Turns the exponent of the largest nodal value into one that keeps the tail in range.
  int headroom;
};

template <class Real>
struct Expansion {
  SplitModes<Real> modes;
  /// Multiplies the tail, beside its exponents.
  Real tail_scale;
  const std::int32_t* cells;   ///< [box], for each row of `modes`
  const std::uint8_t* levels;  ///< [row]
  double factors[max_level + 1];
  double scale;
  Expansions<Real> locals;
  bool overwrite;
};

template <class Real>
void compress(const BasisPanel<Real>& panel, const Compression<Real>& job, Stream stream);

template <class Real>
void expand(const BasisPanel<Real>& panel, const Expansion<Real>& job, Stream stream);

}  // namespace farfold::detail::gpu
