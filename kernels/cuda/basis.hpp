#pragma once

// The change of basis between nodal values and modes, fused with the sibling transform.
//
// A cell's nodes are dealt into 8 images and taken in slices. When folding, the images are the
// mirror images of the first octant's nodes: a butterfly turns them into the 8 parity classes, and
// each mode needs one class alone. Otherwise each mode needs all 8 images.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cuda/modes.hpp"
#include "cuda/tiles.hpp"
#include "expansions.hpp"
#include "farfold/device.hpp"

namespace farfold::detail::gpu {

inline constexpr int image_count = 8;
inline constexpr int most_components = 18;

enum class BasisShape : std::uint8_t { narrow, wide, deep, plain };

/// Calls `visit` with one of `CompressTiles` or `ExpandTiles`.
template <class Tiles, class Visit>
auto with_basis_tile(BasisShape shape, Visit visit) {
  if (shape == BasisShape::narrow) return visit(typename Tiles::Narrow{});
  if (shape == BasisShape::wide) return visit(typename Tiles::Wide{});
  if (shape == BasisShape::deep) return visit(typename Tiles::Deep{});
  return visit(typename Tiles::Plain{});
}

/// Strides in shared memory, padded against bank conflicts: a slice lies as
/// [cell][image][position], and modes as [column][cell].
template <class Tile>
inline constexpr int slice_stride = image_count * Tile::width + 8;
template <class Real, class Tile>
inline constexpr int mode_stride = Tile::cells + 16 / sizeof(Real);

template <class Real, class Tile>
constexpr std::size_t slice_bytes() {
  return sizeof(Real) * Tile::cells * slice_stride<Tile>;
}

template <class Real, class Tile>
constexpr std::size_t mode_bytes(int tiles) {
  return sizeof(Real) * tiles * tile_columns * mode_stride<Real, Tile>;
}

/// `compress` puts its modes in the slice's place.
template <class Real, class Tile>
constexpr std::size_t compress_bytes(int tiles) {
  return std::max(slice_bytes<Real, Tile>(), mode_bytes<Real, Tile>(tiles));
}

template <class Real, class Tile>
constexpr std::size_t expand_bytes(int tiles) {
  return slice_bytes<Real, Tile>() + mode_bytes<Real, Tile>(tiles);
}

/// A cell's values at those images of one position that agree in their last bit. `compress` reads
/// them all, so there a node on a mirror appears more than once, and the weights make up for it.
/// `expand` has -1 in those places.
struct alignas(16) ImageNodes {
  std::int32_t node[image_count / 2];
};

/// A range of modes that one launch handles, sorted by class into tiles of 8.
template <class Real>
struct BasisPanel {
  BasisShape shape;
  int slices;
  /// When folding, a component has this many slices, and in them a mode meets its own class xor the
  /// component's.
  int component_slices;
  std::uint8_t component_classes[most_components];
  /// [class]: the axes along which its modes are odd, or 0 without folding.
  std::uint8_t class_parities[image_count];
  int first_mode;
  int modes;
  int tiles;
  /// [class]: its first tile. Without folding the classes only share the tiles among warps.
  std::int16_t class_begin[image_count + 1];
  const ImageNodes* images;  ///< [slice][position][last bit]
  const Real* zeros;         ///< an expansion that stands for absent ones
  /// [mode - first_mode]: its place among the tiles. Those that hold no mode follow.
  const std::int32_t* columns;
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
  bool early;  ///< whether it may start before the kernel ahead of it has ended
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
  bool early;  ///< as in `Compression`
};

template <class Real>
void compress(const BasisPanel<Real>& panel, const Compression<Real>& job, Stream stream);

template <class Real>
void expand(const BasisPanel<Real>& panel, const Expansion<Real>& job, Stream stream);

}  // namespace farfold::detail::gpu
