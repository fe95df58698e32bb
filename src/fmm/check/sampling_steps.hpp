#pragma once

// The steps of fmm/check/sampling.cpp, for `for_each_row`.
//
// A target is drawn in two races, first among blocks of targets and then within the winner. In a
// race each takes an exponential time whose rate is its weight, so it wins in proportion to that.
// Two ways read no more than they need: `by_sparsity` races leaves, and `by_faces`, whose weights
// differ little, races a random subset of the targets.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "farfold/p2p/number.hpp"
#include "fmm/arrays/read_ahead.hpp"
#include "fmm/arrays/scramble.hpp"
#include "lattice/lattice.hpp"
#include "m2l/norm.hpp"
#include "stages.hpp"

namespace farfold::detail {

/// The ways to weigh targets. The first three follow the tree's
/// order, and the others, one for each field of the result, the caller's.
enum Weighting {
  by_faces,
  by_sparsity,
  by_far_part,
  by_potential,
  weighting_count = by_potential + field_count
};

FARFOLD_HOST_DEVICE inline std::uint32_t any_below(std::uint32_t count, std::uint64_t counter) {
  return static_cast<std::uint32_t>((scramble(counter) >> 32) * count >> 32);
}

/// The targets of one sum, and their amplitudes: the roots of their weights.
struct WeighedTargets {
  LeafPoints targets;
  double root_width;
  FieldValues fields;
  std::int64_t in_cells;  ///< the targets before the copies in heaps, which have no `far_sizes`
  std::int64_t blocks, block_size, leaves_a_block;
  double* block_norms;  ///< [weighting][block]

  [[nodiscard]] FARFOLD_HOST_DEVICE bool has(int weighting) const {
    if (weighting == by_far_part) return fields.far_sizes.first != nullptr;
    return weighting < by_potential || fields.arrays[weighting - by_potential].first != nullptr;
  }

  /// Of targets, or with `by_sparsity` of leaves.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t block_begin(int weighting,
                                                             std::int64_t block) const {
    const bool of_leaves = weighting == by_sparsity;
    const std::int64_t begin = block * (of_leaves ? leaves_a_block : block_size);
    const std::int64_t size = of_leaves ? targets.leaf_count : targets.points.size;
    return begin < size ? begin : size;
  }

  /// Calls `take(first, last, step, value)` for the values of consecutive targets or leaves. Each
  /// has `step` of them, whose norm is its amplitude. Not for `by_faces`.
  template <class Take>
  [[nodiscard]] FARFOLD_HOST_DEVICE auto with_values(int weighting, std::int64_t begin,
                                                     std::int64_t end, const Take& take) const {
    if (weighting == by_sparsity) {
      return take(begin, end, 1, [&](std::int64_t i) { return root_of_volume(targets.leaves[i]); });
    }
    if (weighting == by_far_part) {
      const Strided<RoughSize>& sizes = fields.far_sizes;
      return take(begin * sizes.item_step, (end < in_cells ? end : in_cells) * sizes.item_step,
                  sizes.item_step, [&](std::int64_t i) { return sizes.first[i].value(); });
    }
    return fields.arrays[weighting - by_potential].typed([&](auto field) {
      return take(begin * field.item_step, end * field.item_step, field.item_step,
                  [&](std::int64_t i) { return field.first[i]; });
    });
  }

  /// Calls `take(amplitude)`, with a function of a target for `by_faces`.
  template <class Take>
  [[nodiscard]] FARFOLD_HOST_DEVICE auto with_faces(const Take& take) const {
    const auto in = [&](const auto* points) {
      return take([&](std::int64_t item) { return nearness_to_faces(points, item); });
    };
    return targets.points.is_float ? in(static_cast<const float*>(targets.points.first))
                                   : in(static_cast<const double*>(targets.points.first));
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double amplitude(int weighting, std::int64_t item) const {
    if (weighting == by_faces) return with_faces([&](auto value) { return value(item); });
    if (weighting == by_sparsity) {
      if (item >= in_cells) return 0;
      const Leaf& leaf = targets.leaves[targets.leaf_of[item]];
      return root_of_volume(leaf) / ::sqrtf(static_cast<float>(leaf.points));
    }
    const auto take = [](std::int64_t i, std::int64_t end, int /*step*/, auto value) {
      if (end - i == 1) return std::fabs(static_cast<double>(value(i)));
      Norm norm;
      for (; i < end; ++i) norm.add(value(i));
      return norm.value();
    };
    return with_values(weighting, item, item + 1, take);
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE float root_of_volume(const Leaf& leaf) const {
    const Number<float> cells = leaf.inverse_half_width[0] * root_width;
    return rsqrt(cells * cells * cells).raw;
  }

  /// The `index`-th of a random subset. Eight at a time are consecutive, and so quicker to read.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t any_target(std::uint64_t seed,
                                                            std::uint64_t index) const {
    const auto size = static_cast<std::uint32_t>(targets.points.size);
    const std::uint32_t item = any_below(size, seed + index / 8) + index % 8;
    return item < size ? item : size > 8 ? item - size : 0;
  }

  /// An interpolant's derivatives err the most in a thin layer along the cell's faces.
  template <class Real>
  [[nodiscard]] FARFOLD_HOST_DEVICE float nearness_to_faces(const Real* points,
                                                            std::int64_t item) const {
    const Leaf& leaf = targets.leaves[targets.leaf_of[item]];
    float nearest = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double apart =
          points[3 * item + axis] - points[std::int64_t{3} * leaf.first_point + axis];
      const auto x = static_cast<float>(leaf.place[axis] + apart * leaf.inverse_half_width[axis]);
      const float depth = 1 - x * x;
      nearest = depth < nearest ? depth : nearest;
    }
    return rsqrt(Number<float>::of((0.08F + nearest) * (0.08F + nearest))).raw;
  }
};

/// `row_norm`, for long rows.
template <class Value>
FARFOLD_HOST_DEVICE double long_row_norm(std::int64_t begin, std::int64_t end, int lane, int width,
                                         const Value& value) {
#ifdef __CUDA_ARCH__
  double square = 0;
  read_ahead(begin, end, lane, width, value, [&](std::int64_t, double x) { square += x * x; });
  square = row_sum(square, width);
  if (square > 0x1p-800 && square < 0x1p800) return std::sqrt(square);
#endif
  return row_norm(begin, end, lane, width, value);
}

/// A row is [weighting][block], from `by_sparsity` on.
struct WeighBlocks {
  static constexpr int lanes = row_block_threads;

  WeighedTargets all;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int weighting = by_sparsity + static_cast<int>(row) / static_cast<int>(all.blocks);
    if (!all.has(weighting)) return;
    const int block = static_cast<int>(row) % static_cast<int>(all.blocks);
    const auto take = [&](std::int64_t begin, std::int64_t end, int /*step*/, auto value) {
      return begin < end ? long_row_norm(begin, end, lane, width, value) : 0;
    };
    const double whole = all.with_values(weighting, all.block_begin(weighting, block),
                                         all.block_begin(weighting, block + 1), take);
    if (lane == 0) all.block_norms[weighting * all.blocks + block] = whole;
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

  /// The lanes of a row share that work.
  FARFOLD_HOST_DEVICE void record(int pick, std::int32_t place, int lane, int width) const {
    const int size = first_value + values;
    // Entries of different kinds go to different warps.
    for (int entry = lane % 32 * (width / 32) + lane / 32; entry < size; entry += width) {
      records[std::int64_t{pick} * size + entry] = entry_at(place, entry);
    }
    if (lane != 0) return;
    places[pick] = place;
    points[pick] = all.targets.points[place];
  }

 private:
  [[nodiscard]] FARFOLD_HOST_DEVICE double entry_at(std::int32_t place, int entry) const {
    if (entry == 0) return place;
    const int weighting = entry - 1;
    const std::int32_t item = weighting < by_potential ? place : all.targets.order[place];
    if (entry < first_value) return all.has(weighting) ? all.amplitude(weighting, item) : 0;
    const int outputs = field_values(all.fields.derivatives());
    const int value = (entry - first_value) % outputs;
    const int field = value < field_begin(1) ? 0 : value < field_begin(2) ? 1 : 2;
    return all.fields.arrays[field].read(item, (entry - first_value) / outputs,
                                         value - field_begin(field));
  }
};

/// The index below `count` that wins, at the speeds `amplitude(index)`.
template <class Amplitude>
FARFOLD_HOST_DEVICE std::int64_t race(std::uint64_t seed, std::int64_t count, int lane, int width,
                                      const Amplitude& amplitude) {
  double best = 0;
  long long winner = 0;
  read_ahead(0, count, lane, width, amplitude, [&](std::int64_t i, double value) {
    const float chance = (static_cast<float>(scramble(seed + i) >> 41) + 0.5F) * 0x1p-23F;
    const double speed = std::fabs(value) * 0x1p-16;
    // The time is at least `chance`, which spares most of them the logarithm.
    if (!(speed * rsqrt(Number<float>::of(chance)).raw > best)) return;
    const double score = speed * rsqrt(Number<float>::of(-::log1pf(-chance))).raw;
    if (score <= best) return;
    best = score;
    winner = i;
  });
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
      place = weighting == by_faces ? draw_by_faces(seed, lane, width)
                                    : draw_in_blocks(weighting, seed, lane, width);
      if (weighting >= by_potential) {
        if (lane == 0) picks.items[pick] = static_cast<std::int32_t>(place);
        return;
      }
    }
    picks.record(pick, static_cast<std::int32_t>(place), lane, width);
  }

 private:
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t draw_in_blocks(int weighting, std::uint64_t seed,
                                                                int lane, int width) const {
    const WeighedTargets& all = picks.all;
    const double* const norms = all.block_norms + weighting * all.blocks;
    const std::int64_t block =
        race(seed, all.blocks, lane, width, [&](std::int64_t i) { return norms[i]; });
    const auto take = [&](std::int64_t begin, std::int64_t end, int step, auto value) {
      const auto from_begin = [&](std::int64_t i) { return value(begin + i); };
      return static_cast<int>(race(scramble(seed), end - begin, lane, width, from_begin)) / step;
    };
    const std::int64_t first = all.block_begin(weighting, block);
    const std::int64_t winner =
        first + all.with_values(weighting, first, all.block_begin(weighting, block + 1), take);
    if (weighting != by_sparsity) return winner;
    const Leaf& leaf = all.targets.leaves[winner];
    return leaf.first_point + any_below(leaf.points, ~seed);
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t draw_by_faces(std::uint64_t seed, int lane,
                                                               int width) const {
    const WeighedTargets& all = picks.all;
    const std::int64_t entrants = all.block_size < 256 ? 256 : 1024;
    const std::int64_t winner = all.with_faces([&](auto amplitude) {
      return race(seed, entrants, lane, width,
                  [&](std::int64_t i) { return amplitude(all.any_target(~seed, i)); });
    });
    return all.any_target(~seed, winner);
  }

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
    double total = 0;
    if (weighting == by_faces) {
      constexpr int subset = 1024;
      const std::uint64_t seed = seed_of_result() + round * subset;
      total = all.with_faces([&](auto amplitude) {
        return long_row_norm(0, subset, lane, width,
                             [&](std::int64_t i) { return amplitude(all.any_target(seed, i)); });
      });
      total *= std::sqrt(static_cast<double>(all.targets.points.size) / subset);
    } else if (all.has(weighting)) {
      total = long_row_norm(0, all.blocks, lane, width, [&](std::int64_t i) { return norms[i]; });
    }
    if (lane == 0) picks.totals[weighting] = total;
  }
};

/// Finds the places of the picks from `first_pick` on, which were drawn in the caller's order. A
/// row is a block.
struct Locate {
  static constexpr int lanes = row_block_threads;
  /// The number of those picks is a multiple of this.
  static constexpr int batch = 8;

  Picks picks;
  int first_pick;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const auto visit = [&](const auto& use) {
      const auto read = [&](std::int64_t place) { return picks.all.targets.order[place]; };
      read_ahead(picks.all.block_begin(by_potential, row),
                 picks.all.block_begin(by_potential, row + 1), lane, width, read, use);
    };
    for (int first = first_pick; first < picks.count; first += batch) {
      std::int32_t items[batch];
      for (int k = 0; k < batch; ++k) items[k] = picks.items[first + k];
      int here = 0;
      visit([&](std::int64_t, std::int32_t item) {
        for (int k = 0; k < batch; ++k) here |= item == items[k] ? 1 << k : 0;
      });
      here = across_row(here, [](int a, int b) { return a | b; }, width);
      for (int pick = first; here != 0; ++pick, here /= 2) {
        if (here % 2 == 0) continue;
        std::int32_t found = 0;
        visit([&, wanted = picks.items[pick]](std::int64_t place, std::int32_t item) {
          if (item == wanted) found = static_cast<std::int32_t>(place);
        });
        picks.record(pick, row_maximum(found, width), lane, width);
      }
    }
  }
};

/// For each of some `seeds` among `others`, the nearest of `points`. A row is [block][seed].
struct FindNearest {
  static constexpr int lanes = row_block_threads;

  PointArray points, others;
  std::int32_t seeds[most_certain];
  Lattice lattice;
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
      Point gap = points[i];
      for (int axis = 0; axis < 3; ++axis) gap[axis] -= seed[axis];
      if (lattice.is_set()) gap = lattice.shifted(gap, lattice.to_nearest(gap));
      double square = 0;
      for (const double along : gap) square += (along * scale) * (along * scale);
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
