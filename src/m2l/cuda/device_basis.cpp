#include <algorithm>
#include <array>

#include "core/arithmetic.hpp"
#include "cuda/limits.hpp"
#include "m2l/cuda/device_operators.hpp"

namespace farfold::detail::gpu {
namespace {

/// How a cell's values are dealt into images and positions. When folding, each component fills
/// whole slices.
struct Images {
  Space space;
  bool folded;
  int width;

  [[nodiscard]] int component_positions() const { return round_up(space.positions(), width); }
  [[nodiscard]] int positions() const {
    return folded ? space.components * component_positions() : ceil_div(space.size(), image_count);
  }

  /// The values at the images of a position, or -1. A node on a mirror is in several.
  [[nodiscard]] std::array<int, image_count> nodes(int position) const {
    std::array<int, image_count> found{};
    if (!folded) {
      // Consecutive positions of two images interleave, as `expand` writes them.
      for (int image = 0; image < image_count; ++image) {
        const int value = (image / 2 * positions() + position) * 2 + image % 2;
        found[image] = position < positions() && value < space.size() ? value : -1;
      }
    } else if (position % component_positions() >= space.positions()) {
      found.fill(-1);
    } else {
      found = space.mirror_images(position % component_positions());
      for (int& node : found) node = space.index(position / component_positions(), node);
    }
    return found;
  }
};

std::vector<ImageNodes> place_nodes(const Images& images, Side side) {
  const int positions = round_up(images.positions(), images.width);
  std::vector<ImageNodes> places(std::size_t{2} * positions);
  for (int position = 0; position < positions; ++position) {
    const auto nodes = images.nodes(position);
    for (int image = 0; image < image_count; ++image) {
      const int node = nodes[image];
      const bool repeated = std::ranges::find(nodes, node) != nodes.begin() + image;
      places[2 * position + image % 2].node[image / 2] = side == Side::source ? std::max(node, 0)
                                                         : repeated           ? -1
                                                                              : node;
    }
  }
  return places;
}

/// A range of modes, sorted by class into tiles.
struct Columns {
  Columns(const Basis& basis, bool folded, int first_mode, int last_mode) {
    std::array<std::vector<int>, image_count> classes;
    const auto room = [](const std::vector<int>& members) {
      return round_up(members.size(), tile_columns) - members.size();
    };
    for (int mode = first_mode; mode < last_mode; ++mode) {
      if (folded && mode >= std::ssize(basis.parity)) {
        // A mode that is zero goes where it costs least.
        std::ranges::max_element(classes, {}, room)->push_back(mode);
      } else {
        const int in_turn = (mode - first_mode) / tile_columns % image_count;
        classes[folded ? basis.space.digits_of(basis.parity[mode]) : in_turn].push_back(mode);
      }
    }
    for (int c = 0; c < image_count; ++c) {
      modes.insert(modes.end(), classes[c].begin(), classes[c].end());
      modes.resize(round_up(modes.size(), tile_columns), -1);
      class_begin[c + 1] = static_cast<std::int16_t>(modes.size() / tile_columns);
    }
  }

  [[nodiscard]] int tiles() const { return class_begin.back(); }
  [[nodiscard]] int most_class_tiles() const {
    int most = 0;
    for (int c = 0; c < image_count; ++c)
      most = std::max(most, class_begin[c + 1] - class_begin[c]);
    return most;
  }

  std::vector<int> modes;                                   ///< [column]: its mode, or -1
  std::array<std::int16_t, image_count + 1> class_begin{};  ///< in tiles
};

/// The shared memory of a block, less some room for its static part.
std::size_t shared_room() { return shared_limit() - 1024; }

template <class Real, class Tiles>
BasisShape choose_shape(const Space& space, bool folded, int modes) {
  if (!folded) return BasisShape::plain;
  if (space.positions() <= Tiles::Narrow::width) return BasisShape::narrow;
  const bool has_room = expand_bytes<Real, typename Tiles::Deep>(image_count) <= shared_room();
  return modes > Tiles::wide_modes && has_room ? BasisShape::deep : BasisShape::wide;
}

/// Whether one launch has the registers and the shared memory for these modes.
template <class Real>
bool fits(const Columns& columns, Side side, BasisShape shape) {
  if (side == Side::target) {
    return with_basis_tile<ExpandTiles<Real>>(shape, [&]<class Tile>(Tile) {
      return expand_bytes<Real, Tile>(columns.tiles()) <= shared_room();
    });
  }
  return with_basis_tile<CompressTiles<Real>>(shape, [&]<class Tile>(Tile) {
    return columns.most_class_tiles() <= Tile::tiles * Tile::class_warps &&
           compress_bytes<Real, Tile>(columns.tiles()) <= shared_room();
  });
}

std::vector<std::int32_t> place_modes(int first_mode, int count,
                                      const std::vector<int>& column_modes) {
  std::vector<std::int32_t> columns(column_modes.size());
  int empty = count;
  for (int column = 0; column < std::ssize(column_modes); ++column) {
    const int mode = column_modes[column];
    columns[mode < 0 ? empty++ : mode - first_mode] = column;
  }
  return columns;
}

/// A mode that is even or odd along each axis is known from the first image, so when folding its
/// weights are that image's, whichever class they meet.
template <class Real>
std::vector<Weights<Real>> pack_basis(const CompressedRequest& request, Side side,
                                      const Images& images, const std::vector<int>& column_modes) {
  const int width = images.width;
  std::vector<std::array<int, image_count>> nodes(round_up(images.positions(), width));
  std::vector<double> shares(nodes.size(), 1);
  for (int position = 0; position < std::ssize(nodes); ++position) {
    nodes[position] = images.nodes(position);
    if (side != Side::source || !images.folded) continue;
    shares[position] /=
        static_cast<double>(std::ranges::count(nodes[position], nodes[position][0]));
  }
  const auto entry = [&](int column, int image, int position) {
    const int mode = column_modes[column];
    const int node = nodes[position][image];
    if (mode < 0 || mode >= request.set->modes || node < 0) return 0.0;
    return shares[position] * basis_of(request, side)(mode, node);
  };
  std::vector<Weights<Real>> weights;
  for (int slice = 0; slice < images.positions(); slice += width) {
    for (int column = 0; column < std::ssize(column_modes); column += tile_columns) {
      for (int image = 0; image < (images.folded ? 1 : image_count); ++image) {
        for (int position = slice; position < slice + width; position += tile_columns) {
          weights.resize(weights.size() + block_weights);
          pack_block(&weights[weights.size() - block_weights], [&](int summed, int kept) {
            return side == Side::source ? entry(column + kept, image, position + summed)
                                        : entry(column + summed, image, position + kept);
          });
        }
      }
    }
  }
  return weights;
}

}  // namespace

template <class Real>
DeviceBasis<Real>::DeviceBasis(const CompressedRequest& request, Side side, int modes) {
  const Basis& basis = basis_of(request, side);
  const Space& space = basis.space;
  Images images = {space, request.folded, 0};
  const auto choose = [&]<class Tiles>(Tiles) {
    const BasisShape chosen = choose_shape<Real, Tiles>(space, request.folded, modes);
    images.width = with_basis_tile<Tiles>(chosen, []<class Tile>(Tile) { return Tile::width; });
    return chosen;
  };
  const BasisShape shape =
      side == Side::source ? choose(CompressTiles<Real>{}) : choose(ExpandTiles<Real>{});
  constexpr const char* what = "the basis";
  image_nodes = {request.device, place_nodes(images, side), what};
  zeros = {request.device, std::vector<Real>(space.size()), what};

  for (int first = 0, last = 0; first < modes; first = last) {
    last = modes;
    while (!fits<Real>(Columns(basis, request.folded, first, last), side, shape))
      last -= tile_columns;
    const Columns columns(basis, request.folded, first, last);
    mode_columns.emplace_back(request.device, place_modes(first, last - first, columns.modes),
                              what);
    weights.emplace_back(request.device, pack_basis<Real>(request, side, images, columns.modes),
                         what);
    BasisPanel<Real> panel = {.shape = shape,
                              .slices = ceil_div(images.positions(), images.width),
                              .component_slices = images.component_positions() / images.width,
                              .component_classes = {},
                              .class_parities = {},
                              .first_mode = first,
                              .modes = last - first,
                              .tiles = columns.tiles(),
                              .class_begin = {},
                              .images = image_nodes.data(),
                              .zeros = zeros.data(),
                              .columns = mode_columns.back().data(),
                              .weights = weights.back().data()};
    std::ranges::copy(columns.class_begin, panel.class_begin);
    for (int c = 0; c < space.components; ++c) {
      panel.component_classes[c] = static_cast<std::uint8_t>(space.digits_of(space.parity[c]));
    }
    for (std::uint8_t axes = 0; axes < image_count && request.folded; ++axes) {
      panel.class_parities[space.digits_of(axes)] = axes;
    }
    panels.push_back(panel);
  }
}

template struct DeviceBasis<float>;
template struct DeviceBasis<double>;

}  // namespace farfold::detail::gpu
