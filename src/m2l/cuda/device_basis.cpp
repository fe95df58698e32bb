#include "m2l/cuda/device_basis.hpp"

#include <algorithm>
#include <array>

#include "core/arithmetic.hpp"
#include "cuda/limits.hpp"
#include "m2l/cuda/formats.hpp"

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
class Columns {
 public:
  Columns(const Basis& basis, bool folded, int first_mode, int last_mode) {
    for (int mode = first_mode; mode < last_mode; ++mode) {
      const int parity_class = !folded ? 0
                               : mode < std::ssize(basis.parity)
                                   ? basis.space.digits_of(basis.parity[mode])
                                   : roomiest_class();
      classes_[parity_class].push_back(mode);
    }
  }

  [[nodiscard]] int tiles_before(int parity_class) const {
    int tiles = 0;
    for (int c = 0; c < parity_class; ++c) {
      tiles += ceil_div(static_cast<int>(classes_[c].size()), tile_columns);
    }
    return tiles;
  }

  [[nodiscard]] int tiles() const { return tiles_before(image_count); }

  /// [column]: its mode, or -1.
  [[nodiscard]] std::vector<int> modes() const {
    std::vector<int> modes;
    for (const std::vector<int>& members : classes_) {
      modes.insert(modes.end(), members.begin(), members.end());
      modes.resize(round_up(modes.size(), tile_columns), -1);
    }
    return modes;
  }

 private:
  /// Where a mode that is zero costs least.
  [[nodiscard]] int roomiest_class() const {
    const auto room = [](const std::vector<int>& members) {
      return round_up(members.size(), tile_columns) - members.size();
    };
    return static_cast<int>(std::ranges::max_element(classes_, {}, room) - classes_.begin());
  }

  std::array<std::vector<int>, image_count> classes_;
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
  node_places_ = {request.device, place_nodes(images), what};

  for (int first = 0, last = 0; first < modes; first = last) {
    last = modes;
    while (Columns(basis, request.folded, first, last).tiles() > capacity) last -= tile_columns;
    const Columns columns(basis, request.folded, first, last);
    const std::vector<int> column_modes = columns.modes();
    mode_places_.emplace_back(request.device,
                              place_modes(request, side, first, last - first, column_modes), what);
    weights_.emplace_back(request.device, pack_basis<Real>(request, side, images, column_modes),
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
                              .node_places = node_places_.data(),
                              .mode_places = mode_places_.back().data(),
                              .weights = weights_.back().data()};
    for (int c = 0; c <= image_count; ++c) {
      panel.class_begin[c] = static_cast<std::int16_t>(columns.tiles_before(c));
    }
    for (int c = 0; c < space.components; ++c) {
      panel.component_classes[c] = static_cast<std::uint8_t>(space.digits_of(space.parity[c]));
    }
    panels_.push_back(panel);
  }
}

template class DeviceBasis<float>;
template class DeviceBasis<double>;

}  // namespace farfold::detail::gpu
