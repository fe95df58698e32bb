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

  /// The value at a position of an image, or -1. A node on a mirror is in its first image only.
  [[nodiscard]] int node(int image, int position) const {
    if (!folded) {
      const int value = position * image_count + image;
      return value < space.size() ? value : -1;
    }
    if (position % component_positions() >= space.positions()) return -1;
    const std::array<int, 8> nodes = space.mirror_images(position % component_positions());
    if (std::ranges::find(nodes, nodes[image]) != nodes.begin() + image) return -1;
    return space.index(position / component_positions(), nodes[image]);
  }
};

std::vector<NodePlace> place_nodes(const Images& images) {
  const int width = images.width;
  std::vector<NodePlace> places;
  for (int first = 0; first < images.positions(); first += width) {
    for (int image = 0; image < image_count; ++image) {
      for (int i = 0; i < width; ++i) {
        places.push_back({images.node(image, first + i), image * padded(width) + i});
      }
    }
    std::stable_sort(places.end() - std::ptrdiff_t{image_count} * width, places.end(),
                     [](NodePlace a, NodePlace b) {
                       return static_cast<std::uint16_t>(a.node) <
                              static_cast<std::uint16_t>(b.node);
                     });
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
        classes[folded ? basis.space.digits_of(basis.parity[mode]) : 0].push_back(mode);
      }
    }
    for (int c = 0; c < image_count; ++c) {
      modes.insert(modes.end(), classes[c].begin(), classes[c].end());
      modes.resize(round_up(modes.size(), tile_columns), -1);
      class_begin[c + 1] = static_cast<std::int16_t>(modes.size() / tile_columns);
    }
  }

  [[nodiscard]] int tiles() const { return class_begin.back(); }

  std::vector<int> modes;                                   ///< [column]: its mode, or -1
  std::array<std::int16_t, image_count + 1> class_begin{};  ///< in tiles
};

/// The most tiles that the registers of `compress` or the shared memory of `expand` hold.
template <class Real, class Tile>
int panel_capacity(Side side) {
  int tiles = image_count * Tile::tiles;
  const std::size_t limit = shared_limit() - 1024;  // leaves room for the static part
  while (side == Side::target && shared_bytes<Real, Tile>(tiles) > limit) --tiles;
  return tiles;
}

std::vector<ModePlace> place_modes(const CompressedRequest& request, Side side, int first_mode,
                                   int count, const std::vector<int>& column_modes) {
  const OperatorSet& set = *request.set;
  std::vector<ModePlace> places(column_modes.size());
  int empty = count;
  for (int column = 0; column < std::ssize(column_modes); ++column) {
    const int mode = column_modes[column];
    int parity = 0;
    if (request.folded && mode >= 0 && mode < set.modes) {
      parity = basis_of(request, side).parity[mode];
    }
    places[mode < 0 ? empty++ : mode - first_mode] = {static_cast<std::int16_t>(column),
                                                      static_cast<std::int16_t>(parity)};
  }
  return places;
}

/// A mode that is even or odd along each axis is known from the first image, so when folding its
/// weights are that image's, whichever class they meet.
template <class Real>
std::vector<Weights<Real>> pack_basis(const CompressedRequest& request, Side side,
                                      const Images& images, const std::vector<int>& column_modes) {
  const int width = images.width;
  const auto entry = [&](int column, int image, int position) {
    const int mode = column_modes[column];
    const int node = images.node(image, position);
    if (mode < 0 || mode >= request.set->modes || node < 0) return 0.0;
    return basis_of(request, side)(mode, node);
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
  int capacity = 0;
  with_basis_tile<Real>(space.nodes(), [&]<class Tile>(Tile) {
    images.width = Tile::width;
    capacity = panel_capacity<Real, Tile>(side);
  });
  constexpr const char* what = "the basis";
  node_places = {request.device, place_nodes(images), what};

  for (int first = 0, last = 0; first < modes; first = last) {
    last = modes;
    while (Columns(basis, request.folded, first, last).tiles() > capacity) last -= tile_columns;
    const Columns columns(basis, request.folded, first, last);
    mode_places.emplace_back(request.device,
                             place_modes(request, side, first, last - first, columns.modes), what);
    weights.emplace_back(request.device, pack_basis<Real>(request, side, images, columns.modes),
                         what);
    BasisPanel<Real> panel = {.nodes = space.nodes(),
                              .slices = ceil_div(images.positions(), images.width),
                              .component_slices = images.component_positions() / images.width,
                              .component_classes = {},
                              .folded = request.folded,
                              .first_mode = first,
                              .modes = last - first,
                              .tiles = columns.tiles(),
                              .class_begin = {},
                              .node_places = node_places.data(),
                              .mode_places = mode_places.back().data(),
                              .weights = weights.back().data()};
    std::ranges::copy(columns.class_begin, panel.class_begin);
    for (int c = 0; c < space.components; ++c) {
      panel.component_classes[c] = static_cast<std::uint8_t>(space.digits_of(space.parity[c]));
    }
    panels.push_back(panel);
  }
}

template struct DeviceBasis<float>;
template struct DeviceBasis<double>;

}  // namespace farfold::detail::gpu
