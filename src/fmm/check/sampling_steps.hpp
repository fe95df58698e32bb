#pragma once

// The steps of fmm/check/sampling.cpp, for `for_each_row`.
//
// A target is drawn in two races, first among blocks of targets and then within the winner. In a
// race each takes an exponential time whose rate is its weight, so it wins in proportion to that.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "fmm/arrays/scramble.hpp"
#include "fmm/check/sum.hpp"
#include "m2l/norm.hpp"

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
template <class Real>
struct WeighedTargets {
  LeafPoints targets;
  double root_width;
  Strided<Real> fields[field_count];
  Strided<RoughSize> far_sizes;
  std::int64_t in_cells;  ///< the targets before the copies in heaps, which have no `far_sizes`
  std::int64_t blocks, block_size;
  double* block_norms;  ///< [weighting][block]

  [[nodiscard]] FARFOLD_HOST_DEVICE bool has(int weighting) const {
    if (weighting == by_far_part) return far_sizes.first != nullptr;
    return weighting < by_potential || fields[weighting - by_potential].first != nullptr;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t block_end(std::int64_t block) const {
    const std::int64_t end = (block + 1) * block_size;
    return end < targets.points.size ? end : targets.points.size;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double amplitude(int weighting, std::int64_t item) const {
    if (weighting >= by_potential) {
      const Strided<Real>& field = fields[weighting - by_potential];
      Norm norm;
      for (int i = 0; i < field.item_step; ++i) norm.add(field.at(item, 0)[i]);
      return norm.value();
    }
    if (weighting == by_far_part) {
      double size = 0;
      for (int i = 0; item < in_cells && i < far_sizes.item_step; ++i) {
        size += far_sizes.at(item, 0)[i].value();
      }
      return size;
    }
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
template <class Real>
struct WeighBlocks {
  static constexpr int lanes = row_block_threads;

  WeighedTargets<Real> all;
  int first_weighting;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int weighting = first_weighting + static_cast<int>(row / all.blocks);
    if (!all.has(weighting)) return;
    const std::int64_t begin = row % all.blocks * all.block_size;
    const std::int64_t end = all.block_end(row % all.blocks);
    Norm norm;
    if (weighting < by_potential) {
      for (std::int64_t i = begin + lane; i < end; i += width)
        norm.add(all.amplitude(weighting, i));
    } else {
      const Strided<Real>& field = all.fields[weighting - by_potential];
      for (std::int64_t i = begin * field.item_step + lane; i < end * field.item_step; i += width) {
        norm.add(field.first[i]);
      }
    }
    const double whole = norm.of_row(width);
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
template <class Real>
struct Picks {
  /// A record has the place along the curve, each amplitude, and the values of `DirectJob::fields`.
  static constexpr int first_value = 1 + weighting_count;

  WeighedTargets<Real> all;
  int components, outputs;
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
    double* to = records + std::int64_t{pick} * (first_value + components * outputs);
    *to++ = place;
    for (int weighting = 0; weighting < weighting_count; ++weighting) {
      const std::int32_t index = weighting < by_potential ? place : item;
      *to++ = all.has(weighting) ? all.amplitude(weighting, index) : 0;
    }
    for (int component = 0; component < components; ++component) {
      for (int index = 0; index < field_count && field_begin(index) < outputs; ++index) {
        const Strided<Real>& field = all.fields[index];
        for (int i = 0; i < field_begin(index + 1) - field_begin(index); ++i) {
          *to++ = field.first != nullptr ? field.at(item, component)[i * field.value_step] : 0;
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
template <class Real>
struct DrawTargets {
  static constexpr int lanes = row_block_threads;

  Picks<Real> picks;
  Allotment allotment;
  int round;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const WeighedTargets<Real>& all = picks.all;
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
  /// Other charges get other targets, and a power of 2 times the same charges the same.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::uint64_t seed_of_result() const {
    int weighting = by_potential;
    while (!picks.all.has(weighting)) ++weighting;
    std::uint64_t bits = 0;
    std::memcpy(&bits, picks.all.block_norms + weighting * picks.all.blocks, sizeof bits);
    return bits << 12;
  }

  FARFOLD_HOST_DEVICE void add_up(int weighting, int lane, int width) const {
    const WeighedTargets<Real>& all = picks.all;
    Norm norm;
    for (std::int64_t i = lane; i < all.blocks && all.has(weighting); i += width) {
      norm.add(all.block_norms[weighting * all.blocks + i]);
    }
    const double total = norm.of_row(width);
    if (lane == 0) picks.totals[weighting] = total;
  }
};

/// Finds the places of the picks from `first_pick` on, which were drawn in the caller's order. A
/// row is a block.
template <class Real>
struct Locate {
  static constexpr int lanes = row_block_threads;

  Picks<Real> picks;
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
