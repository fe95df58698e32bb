#include "fmm/sums/ewald_layout.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "fmm/sums/ewald_short_range.hpp"

namespace farfold::detail {
namespace {

constexpr double pi = std::numbers::pi;
constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr EwaldTuning on_a_cpu = {1 << 14, 256, 256, 2e8, 4, 60, 1, 1.2, 2, 0.2, 0, 16, 20, 200};
constexpr EwaldTuning on_a_gpu = {1 << 18, 512, 4096, long_work, 32, 30, 0.7,
                                  0.7,     1,   0.08, 1e5,       8,  16, 100};
/// The cost in float, over that in double.
constexpr double float_cost = 0.4;

/// Of the arrays over the modes, in doubles.
constexpr double most_mode_values = 1 << 25;
/// In shortest periods.
constexpr double most_cutoff = 2e4;
constexpr std::array tile_sides = {1, ModeGrid::tile_y, ModeGrid::tile_z};

/// The window's error is the same everywhere, but the kernel and its derivatives may be those of a
/// pair `farthest` cutoffs apart. Each derivative also steepens what the window leaves out.
double band_for(double accuracy, int orders, double farthest) {
  const double to_rounding = 33.5 + 2 * orders;
  if (accuracy == 0) return to_rounding;
  const double band =
      orders * (std::log(std::max(farthest, 3.0)) + 1) - std::log(std::min(accuracy, 0.01));
  return std::min(std::floor(2 * band) / 2, to_rounding);
}

/// The targets of a rough sum lie among the sources, so that near pairs set the size of the terms.
double rough_band_for(double accuracy, int orders) {
  return std::floor(2 * (0.5 * orders - std::log(std::min(accuracy, 0.01)))) / 2;
}

/// Of `mean` events a lane, how many a vector of lanes goes through.
double with_company(double mean, double lanes) {
  const double turns = std::max(std::ceil(mean - 1e-9), 1.0);
  return std::max(mean, -turns * std::expm1(-lanes * mean / turns));
}

/// One axis of the modes.
struct ModeAxis {
  Point frequency;
  double last;  ///< the highest mode that may count
  bool is_open;
};

/// In a long cell, the short axes have no mode but 0, and most of a tile's products would be idle.
/// So an idle axis takes the high digit of another's modes, which are m + base n for signed m and
/// n.
void share_digits(ModeAxis& idle, ModeAxis& busy, int side) {
  if (idle.last != 0 || busy.last < 2 * side) return;
  const double last = side * std::ceil(std::cbrt(busy.last) / side) - 1;
  const double base = 2 * last + 1;
  idle = {scaled(busy.frequency, base), std::ceil((busy.last - last) / base), busy.is_open};
  busy.last = last;
}

class Planner {
 public:
  Planner(const EwaldTuning& tuning, int components, double kappa, const DirectProblem& problem,
          const Layers& layers, const PairSet& pairs)
      : tuning_(tuning),
        components_(components),
        kappa_(kappa),
        orders_((components == 1 ? 1 : 2) + problem.shape.derivatives +
                (problem.shape.dipoles ? 1 : 0)),
        problem_(problem),
        layers_(layers),
        pairs_(pairs) {
    for (int layer = 0; layer < 3; ++layer) {
      lengths_[layer] = std::sqrt(dot(layers.vector(layer), layers.vector(layer)));
      if (layers.repeats(layer)) {
        diagonal_ = std::hypot(diagonal_, lengths_[layer]);
        least_height_ = std::min(least_height_, layers.lattice.height(layers.axes[layer]));
      } else {
        spread_ = std::hypot(spread_, pairs.spread[layer]);
      }
    }
    diagonal_ = std::hypot(diagonal_, spread_);
  }

  [[nodiscard]] EwaldLayout cheapest(double accuracy) const {
    EwaldLayout best{};
    best.cost = infinity;
    // Returns whether cutoffs beyond this one may still be better.
    const auto consider = [&](double cutoff) {
      // The smooth part depends on kappa times the cutoff, and then outlasts a small strain.
      if (kappa_ != 0) cutoff = std::exp2(std::floor(16 * std::log2(cutoff)) / 16);
      if (cutoff < problem_.most_core) return false;
      const EwaldLayout layout = lay_out(cutoff, accuracy);
      if (layout.cost < best.cost) best = layout;
      return layout.cost <= 1.5 * best.cost;
    };
    // Each half height takes one more image.
    int halves = 1;
    while (halves < 2 * most_cutoff && consider(least_height_ / 2 * halves)) {
      halves += 1 + halves / 5;
    }
    int thirds = 1;
    while (thirds <= 12 && consider(least_height_ / 2 * std::exp2(-thirds / 3.0))) ++thirds;
    best.pairs = pairs_;
    return best;
  }

 private:
  [[nodiscard]] EwaldLayout lay_out(double cutoff, double accuracy) const {
    EwaldLayout layout{};
    layout.cutoff = cutoff;
    layout.orders = orders_;
    layout.in_float = problem_.rough && !problem_.sources.is_float &&
                      2 * cutoff <= (1 + 1e-12) * least_height_ &&
                      pairs_.sources.side == Selection::Side::both &&
                      pairs_.targets.side == Selection::Side::both;
    // The window errs at each image within the cutoff.
    double crowd = 1;
    for (int layer = 0; layer < layers_.periods; ++layer) {
      crowd *= std::max(cutoff / layers_.heights[layer], 1.0);
    }
    const double band = problem_.rough ? rough_band_for(accuracy / crowd, orders_)
                                       : band_for(accuracy / crowd, orders_, diagonal_ / cutoff);
    // At a distance d, a step h aliases exp(-2 pi d / h) of a line of images.
    layout.thinning = 2 * pi / (band + 2 * orders_);
    layout.spectrum.grid.split = {band, kappa_ * cutoff};
    const auto [tiles, used] = lay_out_modes(layout);

    const auto sources = static_cast<double>(problem_.sources.size);
    const auto targets = static_cast<double>(problem_.target_count);
    const double lanes = std::min(tuning_.together, sources);
    const double idle =
        tuning_.together > few_sources && sources <= few_sources ? 1 : tuning_.together / lanes;
    const int inputs = components_ * problem_.shape.inputs();
    const double hit = tuning_.hit * (kappa_ == 0 ? 1 : 2) +
                       tuning_.term * (orders_ * (band / 2 + 5) + problem_.values * inputs);
    const double pair = tuning_.pair + pairs_.source_count / sources * (tuning_.image + hit) *
                                           images_a_pair(layout, lanes);
    // The sample may have missed each target's nearest source.
    const double nearest = std::max(images_at(layout, 0) - 8, 0.0);
    layout.cost_a_source =
        tuning_.source + used * inputs * tuning_.source_tile +
        pairs_.target_count * (idle * pair + nearest * hit * tuning_.together / sources);
    layout.cost_a_value = tuning_.source + used * tuning_.target_tile;
    layout.cost = (layout.in_float ? float_cost : 1) * layout.cost_a_source * sources +
                  layout.cost_a_value * std::min(pairs_.target_count, targets) * problem_.values +
                  nearest * tuning_.hit_alone + tiles * ModeGrid::tile_modes * tuning_.mode;
    if (tiles * ModeGrid::tile_values * (2 * inputs + problem_.values) > most_mode_values) {
      layout.cost = infinity;
    }
    return layout;
  }

  /// Returns the number of tiles, and about how many of them count.
  std::array<double, 2> lay_out_modes(EwaldLayout& layout) const {
    const double cutoff = layout.cutoff;
    EwaldSpectrum& spectrum = layout.spectrum;
    ModeGrid& grid = spectrum.grid;
    grid.sources = problem_.sources;
    spectrum.periods = layers_.periods;
    spectrum.reach = spread_ / cutoff + 1;
    spectrum.length = layers_.lattice.gauge / cutoff;
    spectrum.inverse_volume = 1;
    const auto [band, kappa] = grid.split;
    const double turns = std::sqrt(std::max(band * band - kappa * kappa, 0.0)) / (2 * pi * cutoff);
    std::array<ModeAxis, 3> axes{};
    for (int layer = 0; layer < 3; ++layer) {
      const bool open = !layers_.repeats(layer);
      const double multiple = open ? pairs_.spread[layer] + spread_ + 2 * cutoff : 1;
      const double height = multiple * layers_.heights[layer] / cutoff;
      layout.multiples[layer] = multiple;
      layout.images[layer] = open ? 1 : std::max(std::ceil(2 / height - 1e-9), 1.0);
      spectrum.inverse_volume /= height;
      axes[layer] = {scaled(layers_.dual(layer), 1 / multiple),
                     std::floor(turns * multiple * lengths_[layer]), open};
    }
    for (const int i : {0, 1, 0}) {
      if (axes[i + 1].last < axes[i].last) std::swap(axes[i], axes[i + 1]);
    }
    double used = 1;  // the share of the tiles
    for (int axis = 0; axis < 3; ++axis) {
      used *= 1 - 0.19 * (1 - 1 / (std::floor(axes[axis].last / tile_sides[axis]) + 1));
    }
    const int busy = axes[1].last == 0 ? 1 : 2;
    share_digits(axes[1], axes[2], tile_sides[2]);
    share_digits(axes[0], axes[busy], tile_sides[busy]);

    double tiles = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double count = std::floor(axes[axis].last / tile_sides[axis]) + 1;
      grid.tiles[axis] = static_cast<int>(std::min(count, most_mode_values));
      grid.frequencies[axis] = axes[axis].frequency;
      grid.waves[axis] = scaled(axes[axis].frequency, 2 * pi * cutoff);
      if (axes[axis].is_open) spectrum.open_axes |= 4 >> axis;
      tiles *= count;
    }
    return {tiles, used * tiles};
  }

  /// Whether a source's images are better thought of as planes than as lines.
  [[nodiscard]] bool has_planes(const EwaldLayout& layout) const {
    return layout.images[1] > ShortRangeJob::few_images;
  }

  /// The images that a target visits in a line or a plane that is so many cutoffs away.
  [[nodiscard]] double images_at(const EwaldLayout& layout, double distance) const {
    const auto step = [&](int layer) {
      return std::max(layers_.heights[layer] / layout.cutoff, layout.thinning * distance);
    };
    const double square = 1 - distance * distance;
    if (!has_planes(layout)) return 2 * std::sqrt(square) / step(0);
    return 4 * square / (step(1) * layout.thinning) *
           std::log1p(pi / 4 * layout.thinning / step(0));
  }

  /// The lines or planes of a source's images within a distance of a target.
  [[nodiscard]] double layers_within(bool planes, double distance) const {
    double even = 1;
    double corners = planes ? 1 : pi / 4;
    for (int layer = planes ? 2 : 1; layer < 3; ++layer) {
      if (layers_.repeats(layer)) {
        even *= 2 * distance / layers_.heights[layer];
      } else if (2 * distance < pairs_.spread[layer]) {
        even *= 2 * distance / pairs_.spread[layer];
      } else {
        corners = 1;
      }
    }
    const int octave = std::ilogb(std::max(distance / layers_.shortest(), 1.0) * 1.41);
    const auto& sampled = pairs_.sampled[planes ? 1 : 0];
    return std::max<double>(corners * even, sampled[std::min(octave, PairSet::octaves - 1)]);
  }

  /// On average, for vectors of so many sources. It goes inwards by octaves of the distance.
  [[nodiscard]] double images_a_pair(const EwaldLayout& layout, double lanes) const {
    const auto within = [&](double distance) {
      return with_company(layers_within(has_planes(layout), distance * layout.cutoff),
                          pairs_.is_sorted ? 1 : lanes);
    };
    double images = 0;
    for (double distance = 1, outer = within(1); outer != 0; distance /= 2) {
      const bool is_last =
          distance < 1 && layout.thinning * distance * layout.cutoff < layers_.shortest();
      const double inner = is_last ? 0 : within(distance / 2);
      images += (outer - inner) * with_company(images_at(layout, 0.75 * distance), lanes);
      outer = inner;
    }
    return images;
  }

  const EwaldTuning& tuning_;
  int components_;
  double kappa_;
  int orders_;
  const DirectProblem& problem_;
  const Layers& layers_;
  const PairSet& pairs_;
  Point lengths_{};
  double diagonal_ = 0;
  double spread_ = 0;  ///< along all open axes
  double least_height_ = infinity;
};

}  // namespace

const EwaldTuning& ewald_tuning(const Device& device) {
  return device.is_cuda() ? on_a_gpu : on_a_cpu;
}

EwaldLayout lay_out_ewald(const EwaldTuning& tuning, int components, double kappa,
                          const DirectProblem& problem, const Layers& layers, const PairSet& pairs,
                          double accuracy) {
  return Planner(tuning, components, kappa, problem, layers, pairs).cheapest(accuracy);
}

}  // namespace farfold::detail
