#pragma once

// What the images add to a virial, as terms for `VirialSum::add`.

#include <array>
#include <cstdint>

#include "farfold/operators.hpp"
#include "farfold/p2p/job.hpp"
#include "fmm/arrays/virial_steps.hpp"

namespace farfold::detail {

/// `factor` times (x - origin) ⊗ charge times gradient, from arrays as in `DirectJob`.
template <class Real>
struct PackedMoment {
  const Point* points;
  const Real* charges;
  const Real* fields;
  const std::int32_t* order;  ///< [point]: its place among the fields, or null for its own
  int values;
  double factor;
  const Point* origin;
  const Scale* scale;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t point, VirialTerms& terms) const {
    const Real* const field = fields + (order != nullptr ? order[point] : point) * values;
    Point lever = points[point];
    for (int axis = 0; axis < 3; ++axis) lever[axis] -= (*origin)[axis];
    terms.add(unscaled(factor * charges[point], scale), lever, {field[1], field[2], field[3]});
  }
};

/// Places a supercell's nodes in each supercell of the block, and gives the first ones the charges
/// `own` + `share` `all`. A row is [supercell][node].
struct PlaceNodes {
  static constexpr int lanes = 1;

  int order;
  double nodes[max_order];
  std::array<Point, 3> sides;
  const Point* middles;
  const double *own, *all;
  double share;
  Point* points;
  double* charges;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const int p = order;
    const auto node = static_cast<int>(row % (p * p * p));
    for (int i = 0; i < 3; ++i) {
      points[row][i] = middles[row / (p * p * p)][i] +
                       (nodes[node / p / p] * sides[0][i] + nodes[node / p % p] * sides[1][i] +
                        nodes[node % p] * sides[2][i]) /
                           2;
    }
    if (row == node) charges[node] = own[node] + share * all[node];
  }
};

/// The virial of those charges in the whole lattice, less that in the block. An item is a row of
/// `PlaceNodes`, where `fields` has the first supercell's. A force on a node's image pulls on the
/// node too, as the opposite image would.
struct FarMoment {
  int nodes;
  const Point* points;
  const double* charges;
  const Field<double>* fields;
  const double* of_lattice;
  double factor;
  const Scale* scale;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t item, VirialTerms& terms) const {
    const double weight = unscaled(factor, scale);
    for (int i = 0; item == 0 && i < VirialTerms::entries; ++i) {
      terms.values[i] += weight * of_lattice[i];
    }
    Point lever = points[item];
    for (int axis = 0; axis < 3; ++axis) lever[axis] += points[item % nodes][axis];
    const double* const field = fields[item].values;
    terms.add(weight * charges[item % nodes] / 2, lever, {field[1], field[2], field[3]});
  }
};

}  // namespace farfold::detail
