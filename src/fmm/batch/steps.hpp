#pragma once

// What all small systems of a batch go through, as steps for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "core/point_array.hpp"
#include "fmm/batch/systems.hpp"
#include "fmm/sums/net_charge.hpp"
#include "lattice/lattice.hpp"
#include "point_values.hpp"
#include "tree/search.hpp"

namespace farfold::detail {

struct SmallSystem : System {
  Lattice lattice;
};

/// Around the fractions of a system's points, as they were given.
struct FractionBounds {
  Point low, high;
};

/// The small systems on the device. Without separate targets, those are the sources.
struct SmallSystems {
  const SmallSystem* systems;
  std::int32_t count;
  PointArray given_sources, given_targets;
  Point *sources, *targets;  ///< wrapped around 0
  FractionBounds* bounds;
  bool* failed;  ///< [system]: it must run alone after all
};

/// Wraps and bounds the points. A row is a system.
struct WrapSystems : SmallSystems {
  static constexpr int lanes = 32;

  ValueArray neutral;  ///< the charges, if a periodic system must have no net charge
  std::int64_t nrhs;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const SmallSystem& system = systems[row];
    const Lattice& lattice = system.lattice;
    Point low = {HUGE_VAL, HUGE_VAL, HUGE_VAL};
    Point high = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    const auto wrap = [&](PointRange range, PointArray given, Point* to) {
      for (std::int32_t i = range.first + lane; i < range.first + range.size; i += width) {
        Point x = given[i];
        for (int axis = 0; axis < 3; ++axis) {
          low[axis] = std::fmin(low[axis], lattice.fraction(x, axis));
          high[axis] = std::fmax(high[axis], lattice.fraction(x, axis));
        }
        for (int turn = 0; turn < 2; ++turn) {
          Point counts{};
          for (int axis = 0; axis < 3; ++axis)
            counts[axis] = lattice.repeats[axis] ? -std::rint(lattice.fraction(x, axis)) : 0;
          x = lattice.shifted(x, counts);
        }
        to[i] = x;
      }
    };
    wrap(system.sources, given_sources, sources);
    if (targets != sources) wrap(system.targets, given_targets, targets);
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = -row_maximum(-low[axis]);
      high[axis] = row_maximum(high[axis]);
    }
    bool is_charged = false;
    for (int rhs = 0; neutral.first != nullptr && lattice.is_set() && rhs < nrhs; ++rhs) {
      const auto [first, size] = system.sources;
      is_charged = ChargeSum::of(neutral, first, first + size, rhs, lane, width)
                       .is_charged(neutral.is_float) ||
                   is_charged;
    }
    if (lane != 0) return;
    bounds[row] = {low, high};
    failed[row] = is_charged;
  }
};

/// A step whose row is a target of any system. It leaves those of large systems alone.
template <class Test>
struct FailSystems : SmallSystems {
  static constexpr int lanes = 1;

  Test test;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int32_t index =
        partition_point(0, count, [&](std::int32_t i) { return systems[i].targets.first <= row; }) -
        1;
    if (index < 0 || row >= systems[index].targets.first + systems[index].targets.size) return;
    if (test(*this, index, row)) failed[index] = true;
  }
};

/// Whether a target may be whole lattice vectors from a source, by a wider margin than `Wrapping`
/// would merge them within.
struct MayHaveCopy {
  FARFOLD_HOST_DEVICE bool operator()(const SmallSystems& all, std::int32_t index,
                                      std::int64_t target) const {
    const Lattice& lattice = all.systems[index].lattice;
    const auto [low, high] = all.bounds[index];
    double size = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double farthest =
          std::fmax(std::fmax(-low[axis], high[axis]), lattice.repeats[axis] ? 1 : 0);
      size += farthest * std::sqrt(dot(lattice.vectors[axis], lattice.vectors[axis]));
    }
    const double slack = 0x1p-19 * size;
    bool spans = false;
    for (int axis = 0; axis < 3; ++axis) {
      const double margin = slack * std::sqrt(dot(lattice.duals[axis], lattice.duals[axis]));
      spans = spans || (lattice.repeats[axis] && high[axis] - low[axis] + margin >= 1);
    }
    const Point x = all.given_targets[target];
    const auto [first, count] = all.systems[index].sources;
    for (std::int32_t source = first; spans && source < first + count; ++source) {
      const Point y = all.given_sources[source];
      const Point apart = {x[0] - y[0], x[1] - y[1], x[2] - y[2]};
      Point counts{};
      for (int axis = 0; axis < 3; ++axis)
        counts[axis] = lattice.repeats[axis] ? -std::rint(lattice.fraction(apart, axis)) : 0;
      const Point rest = lattice.shifted(apart, counts);
      if (dot(rest, rest) <= slack * slack && dot(counts, counts) != 0) return true;
    }
    return false;
  }
};

/// Whether a target's sums are NaN, or beyond the range of the caller's type.
struct IsNotFinite {
  const double* sums;
  int values;
  double most;

  FARFOLD_HOST_DEVICE bool operator()(const SmallSystems& /*all*/, std::int32_t /*index*/,
                                      std::int64_t target) const {
    bool is_finite = true;
    for (int i = 0; i < values; ++i)
      is_finite = is_finite && std::fabs(sums[target * values + i]) <= most;
    return !is_finite;
  }
};

/// The images of one system's sources: so many cells to each side, and the cell itself first.
struct ImageBlock {
  std::int32_t system;
  std::int32_t first;  ///< among those of all blocks
  std::int32_t sides[3];
};

/// Gives images their places and inputs, for a `DirectJob`. A row is one of them.
struct PlaceImages : SmallSystems {
  static constexpr int lanes = 1;

  const ImageBlock* blocks;
  std::int32_t block_count;
  SourceValues values;
  int inputs;  ///< of a source
  Point* places;
  double* packed;
  std::int32_t* own_sources;  ///< null without `exclude_self`

  FARFOLD_STAGE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const ImageBlock block =
        blocks[partition_point(0, block_count,
                               [&](std::int32_t i) { return blocks[i].first <= row; }) -
               1];
    const SmallSystem& system = systems[block.system];
    const auto index = static_cast<std::int32_t>(row - block.first);
    const std::int32_t source = system.sources.first + index % system.sources.size;
    std::int32_t image = index / system.sources.size;
    if (image == 0 && own_sources != nullptr) own_sources[source] = static_cast<std::int32_t>(row);
    Point counts{};
    for (int axis = 0; axis < 3; ++axis) {
      const std::int32_t side = block.sides[axis];
      const std::int32_t digit = image % (2 * side + 1);
      counts[axis] = digit <= side ? digit : side - digit;
      image /= 2 * side + 1;
    }
    places[row] = system.lattice.shifted(sources[source], counts);
    gather_point(values, source, 0, packed + row * inputs);
  }
};

}  // namespace farfold::detail
