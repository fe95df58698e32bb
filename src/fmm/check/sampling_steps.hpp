#pragma once

// The steps of fmm/check/sampling.cpp, for `for_each_row`.
//
// A target is drawn in two races, first among blocks of targets and then within the winner. In a
// race each takes an exponential time whose rate is its weight, so it wins in proportion to that.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "fmm/arrays/scramble.hpp"
#include "m2l/norm.hpp"
#include "stages.hpp"

namespace farfold::detail {

/// The ways to weigh targets. The first two depend on the tree alone. The first three follow its
/// order, and the others, one for each field of the result, the caller's.
enum Weighting {
  by_faces,
  by_sparsity,
  by_far_part,
  by_potential,
  weighting_count = by_potential + field_count
};

/// The targets of one sum, and their amplitudes: the roots of their weights.
struct WeighedTargets {
  LeafPoints targets;
  double root_width;
  FieldValues fields;
  std::int64_t in_cells;  ///< the targets before the copies in heaps, which have no `far_sizes`
  std::int64_t blocks, block_size;
  double* block_norms;  ///< [weighting][block]

  [[nodiscard]] FARFOLD_HOST_DEVICE bool has(int weighting) const {
    if (weighting == by_far_part) return fields.far_sizes.first != nullptr;
    return weighting < by_potential || fields.arrays[weighting - by_potential].first != nullptr;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t block_end(std::int64_t block) const {
    const std::int64_t end = (block + 1) * block_size;
    return end < targets.points.size ? end : targets.points.size;
  }

  /// The norm of the amplitudes of consecutive targets, which `norm(first, last, value)` takes.
  template <class Take>
  [[nodiscard]] FARFOLD_HOST_DEVICE double norm_of(int weighting, std::int64_t begin,
                                                   std::int64_t end, const Take& norm) const {
    if (weighting < by_far_part) {
      return norm(begin, end, [&](std::int64_t i) { return from_tree(weighting, i); });
    }
    if (weighting == by_far_part) {
      const Strided<RoughSize>& sizes = fields.far_sizes;
      return norm(begin * sizes.item_step, (end < in_cells ? end : in_cells) * sizes.item_step,
                  [&](std::int64_t i) { return sizes.first[i].value(); });
    }
    return fields.arrays[weighting - by_potential].typed([&](auto field) {
      return norm(begin * field.item_step, end * field.item_step,
                  [&](std::int64_t i) { return field.first[i]; });
    });
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double amplitude(int weighting, std::int64_t item) const {
    return norm_of(weighting, item, item + 1, [](std::int64_t i, std::int64_t end, auto value) {
      if (end - i == 1) return std::fabs(static_cast<double>(value(i)));
      Norm norm;
      for (; i < end; ++i) norm.add(value(i));
      return norm.value();
    });
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double from_tree(int weighting, std::int64_t item) const {
    const Leaf& leaf = targets.leaves[targets.leaf_of[item]];
    if (weighting == by_sparsity) {
      const auto width = static_cast<float>(1 / (leaf.inverse_half_width[0] * root_width));
      return width * ::sqrtf(width / static_cast<float>(leaf.points));
    }
    // An interpolant's derivatives err the most in a thin layer along the cell's faces.
    float nearest = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double apart =
          targets.points.coordinate(item, axis) - targets.points.coordinate(leaf.first_point, axis);
      const auto x = static_cast<float>(leaf.place[axis] + apart * leaf.inverse_half_width[axis]);
      const float depth = 1 - x * x;
      nearest = depth < nearest ? depth : nearest;
    }
    return 1 / (0.08F + nearest);
  }
};

/// A row is [weighting][block], from `first_weighting` on.
struct WeighBlocks {
  static constexpr int lanes = row_block_threads;

  WeighedTargets all;
  int first_weighting;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int weighting = first_weighting + static_cast<int>(row / all.blocks);
    if (!all.has(weighting)) return;
    const std::int64_t block = row % all.blocks;
    const double whole = all.norm_of(weighting, block * all.block_size, all.block_end(block),
                                     [&](std::int64_t begin, std::int64_t end, auto value) {
                                       return row_norm(begin, end, lane, width, value);
                                     });
    if (lane == 0) all.block_norms[first_weighting * all.blocks + row] = whole;
  }
};

/// The most targets that are always sampled.
inline constexpr int most_certain = 8;

/// Which pick is drawn how: first the certain ones, then the even ones, then those of each
/// weighting.
struct Allotment {
  int certain = 0;  ///< beyond `most_certain`, all targets
  std::int32_t places[most_certain] = {};
  int even = 0;
  int weighted[weighting_count] = {};
};

/// The picks, and what the host needs to know of them.
struct Picks {
  /// A record has the place along the curve, each amplitude, and the values of `DirectJob::fields`.
  static constexpr int first_value = 1 + weighting_count;

  WeighedTargets all;
  int values;  ///< that a target receives
  int count;
  std::int32_t* places;  ///< along the curve
  std::int32_t* items;   ///< the caller's indices, for the picks that `Locate` completes
  Point* points;
  double* totals;  ///< [weighting]: the norm of all amplitudes
  double* records;

  FARFOLD_HOST_DEVICE void record(int pick, std::int32_t place) const {
    const std::int32_t item = all.targets.order[place];
    places[pick] = place;
    points[pick] = all.targets.points[place];
    double* to = records + std::int64_t{pick} * (first_value + values);
    *to++ = place;
    for (int weighting = 0; weighting < weighting_count; ++weighting) {
      const std::int32_t index = weighting < by_potential ? place : item;
      *to++ = all.has(weighting) ? all.amplitude(weighting, index) : 0;
    }
    for (int component = 0; component < all.fields.components; ++component) {
      for (int field = 0; field <= all.fields.derivatives(); ++field) {
        for (int i = 0; i < field_begin(field + 1) - field_begin(field); ++i) {
          *to++ = all.fields.arrays[field].read(item, component, i);
        }
      }
    }
  }
};

/// The index below `count` that wins, at the speeds `amplitude(index)`.
template <class Amplitude>
FARFOLD_HOST_DEVICE std::int64_t race(std::uint64_t seed, std::int64_t count, int lane, int width,
                                      const Amplitude& amplitude) {
  double best = 0;
  long long winner = 0;
  for (std::int64_t i = lane; i < count; i += width) {
    const float chance = (static_cast<float>(scramble(seed + i) >> 41) + 0.5F) * 0x1p-23F;
    const double speed = amplitude(i) * 0x1p-16;
    // The time is at least `chance`, which spares most of them the logarithm.
    if (!(speed > best * ::sqrtf(chance))) continue;
    const double score = speed / ::sqrtf(-::log1pf(-chance));
    if (score <= best) continue;
    best = score;
    winner = i;
  }
  return row_maximum(best == row_maximum(best, width) ? winner : 0, width);
}

/// A row is a pick, and after those a weighting, whose total it takes.
struct DrawTargets {
  static constexpr int lanes = row_block_threads;

  Picks picks;
  Allotment allotment;
  int round;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const WeighedTargets& all = picks.all;
    const auto pick = static_cast<int>(row);
    if (pick >= picks.count) return add_up(pick - picks.count, lane, width);
    const std::uint64_t seed = scramble(seed_of_result() + (std::uint64_t{1} << 20) * round + pick);
    int index = pick - allotment.certain;
    std::int64_t place = 0;
    if (index < 0) {
      place = allotment.certain > most_certain ? pick : allotment.places[pick];
    } else if (index < allotment.even) {
      const std::int64_t size = all.targets.points.size;
      place = (index * size + static_cast<std::int64_t>(seed % size)) / allotment.even;
    } else {
      index -= allotment.even;
      int weighting = 0;
      while (index >= allotment.weighted[weighting]) index -= allotment.weighted[weighting++];
      const double* const norms = all.block_norms + weighting * all.blocks;
      const std::int64_t block =
          race(seed, all.blocks, lane, width, [&](std::int64_t i) { return norms[i]; });
      const std::int64_t first = block * all.block_size;
      place = first + race(scramble(seed), all.block_end(block) - first, lane, width,
                           [&](std::int64_t i) { return all.amplitude(weighting, first + i); });
      if (weighting >= by_potential) {
        if (lane == 0) picks.items[pick] = static_cast<std::int32_t>(place);
        return;
      }
    }
    if (lane == 0) picks.record(pick, static_cast<std::int32_t>(place));
  }

 private:
  /// Other charges get other targets, and a power of 2 times the same charges the same. Even
  /// draws alone are always the same.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::uint64_t seed_of_result() const {
    if (allotment.weighted[by_faces] == 0) return 0;
    int weighting = by_potential;
    while (!picks.all.has(weighting)) ++weighting;
    std::uint64_t bits = 0;
    std::memcpy(&bits, picks.all.block_norms + weighting * picks.all.blocks, sizeof bits);
    return bits << 12;
  }

  FARFOLD_HOST_DEVICE void add_up(int weighting, int lane, int width) const {
    const WeighedTargets& all = picks.all;
    const double* const norms = all.block_norms + weighting * all.blocks;
    const double total = row_norm(0, all.has(weighting) ? all.blocks : 0, lane, width,
                                  [&](std::int64_t i) { return norms[i]; });
    if (lane == 0) picks.totals[weighting] = total;
  }
};

/// Finds the places of the picks from `first_pick` on, which were drawn in the caller's order. A
/// row is a block.
struct Locate {
  static constexpr int lanes = row_block_threads;

  Picks picks;
  int first_pick;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int32_t* const order = picks.all.targets.order;
    const std::int64_t begin = row * picks.all.block_size + lane;
    const std::int64_t end = picks.all.block_end(row);
    for (int pick = first_pick; pick < picks.count; ++pick) {
      const std::int32_t item = picks.items[pick];
      std::int32_t found = 0;
      for (std::int64_t i = begin; i < end; i += width) {
        found |= order[i] == item ? static_cast<std::int32_t>(i + 1) : 0;
      }
      if (found != 0) picks.record(pick, found - 1);
    }
  }
};

/// For each of some `seeds` among `others`, the nearest of `points`. A row is [block][seed].
struct FindNearest {
  static constexpr int lanes = row_block_threads;

  PointArray points, others;
  std::int32_t seeds[most_certain];
  Point period;
  double root_width;
  std::int64_t block_size;
  /// [row]: the largest has the nearest point in its low 32 bits.
  unsigned long long* keys;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const Point seed = others[seeds[row % most_certain]];
    const std::int64_t begin = row / most_certain * block_size;
    const std::int64_t end = begin + block_size < points.size ? begin + block_size : points.size;
    const double scale = 1 / root_width;
    unsigned long long best = 0;
    for (std::int64_t i = begin + lane; i < end; i += width) {
      double square = 0;
      for (int axis = 0; axis < 3; ++axis) {
        double gap = std::fabs(points.coordinate(i, axis) - seed[axis]);
        if (period[axis] != 0 && 2 * gap > period[axis]) gap = period[axis] - gap;
        square += (gap * scale) * (gap * scale);
      }
      const auto rounded = static_cast<float>(square);
      std::uint32_t bits = 0;
      std::memcpy(&bits, &rounded, sizeof bits);
      const unsigned long long key = static_cast<unsigned long long>(~bits) << 32 | i;
      best = key > best ? key : best;
    }
    best = row_maximum(best, width);
    if (lane == 0) keys[row] = best;
  }
};

}  // namespace farfold::detail
