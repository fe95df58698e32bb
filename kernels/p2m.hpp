#pragma once

// The arithmetic of P2M, in the terms of kernels/team.hpp.

#include <algorithm>
#include <bit>

#include "interpolation.hpp"
#include "point_values.hpp"

namespace farfold::detail {

/// Some terms of a multipole, each a product of one factor for each axis. A charge is one term, and
/// a charge with a dipole three.
template <class Real, int width, int lanes>
struct StagedTerms {
  static constexpr int capacity = lanes == 1 || lanes > 64 ? 64 : lanes;
  /// An item is this many lines along x, for which a lane reads a term's first factor only once.
  static constexpr int lines = lanes == 1 ? (width == 4 ? 4 : 3) : ceil_div(width, lanes / width);
  static constexpr int items_a_lane = ceil_div(ceil_div(width, lines) * width, lanes);

  /// [term][axis][node]
  alignas(16) Real factors[capacity][in_odd_words<Real>(3 * width)];
  LeafFrame frame;
};

/// The terms of the charges of `count` <= N::lanes points, or with a `dipole_axis` of their dipoles
/// along that axis. The first of those have the charges too.
template <int width, class N, class Real, int row>
FARFOLD_STAGE void stage_terms(const PointsToMultipoles<Real>& job, int order,
                               const LeafFrame& frame, std::int32_t first, int count, int component,
                               int dipole_axis, Real (*factors)[row]) {
  Real charges[N::lanes] = {};
  Real dipoles[N::lanes] = {};
  Places<N> places;
  FARFOLD_KEEP_LOOP
  for (int lane = 0; lane < count; ++lane) {
    const std::int64_t item = item_of(job.values.order, first + lane);
    if (dipole_axis <= 0) charges[lane] = job.values.charges.template read<Real>(item, component);
    frame.locate(job.sources.points, first + lane, places, lane);
    if (dipole_axis < 0) continue;
    dipoles[lane] = static_cast<Real>(read_dipole<Real>(job.values, item, component, dipole_axis) *
                                      frame.inverse_half_width[dipole_axis]);
  }
  const auto write = [&](int index, const N& values) {
    FARFOLD_UNROLL_INNERMOST
    for (int lane = 0; lane < N::lanes; ++lane) factors[lane][index] = values[lane];
  };
  const N charge = N::load(charges);
  FARFOLD_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const N factor = axis == 0 && dipole_axis < 0 ? charge : N(1);
    Taylor<N, 0> values[width];
    evaluate_polynomials(job.basis, order, places.along(axis), values);
    FARFOLD_UNROLL
    for (int i = 0; i < width; ++i) write(axis * width + i, factor * values[i].terms[0]);
  }
  if (dipole_axis < 0) return;
  // A GPU cannot index its registers by the axis.
  const N x = dipole_axis == 0   ? places.along(0)
              : dipole_axis == 1 ? places.along(1)
                                 : places.along(2);
  Taylor<N, 1> values[width];
  evaluate_polynomials(job.basis, order, x, values);
  FARFOLD_UNROLL
  for (int i = 0; i < width; ++i) {
    write(dipole_axis * width + i,
          charge * values[i].terms[0] + N::load(dipoles) * values[i].terms[1]);
  }
}

/// The lines of a multipole through (0, j, k), (0, j + rows, k) and so on, in vectors up to `N`.
template <class N, int width, int lines>
struct LineSums {
  using Real = typename N::Real;
  static constexpr int lanes = std::min<int>(N::lanes, std::bit_ceil<unsigned>(width));
  static constexpr int vectors = ceil_div(width, lanes);
  using Vector = Number<Real, lanes * sizeof(Real)>;

  Vector sums[lines][vectors];

  /// Adds `count` terms. The first of all overwrite the sums.
  template <int row>
  FARFOLD_STAGE void add(const Real (*terms)[row], int count, bool overwrite, int j, int rows,
                         int k) {
    Vector held[lines * vectors];
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < lines * vectors; ++i) {
      held[i] = overwrite ? Vector(0) : sums[i / vectors][i % vectors];
    }
    FARFOLD_UNROLL_TWICE
    for (int term = 0; term < count; ++term) {
      const Real* const factors = terms[term];
      FARFOLD_UNROLL_INNERMOST
      for (int which = 0; which < lines; ++which) {
        const Real across = factors[width + j + which * rows] * factors[2 * width + k];
        FARFOLD_UNROLL_INNERMOST
        for (int i = 0; i < vectors; ++i) {
          held[which * vectors + i].raw += across * load<Vector>(factors + i * lanes).raw;
        }
      }
    }
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < lines * vectors; ++i) sums[i / vectors][i % vectors] = held[i];
  }

  FARFOLD_STAGE void write(int which, Line<Real> line, int order) const {
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < width; ++i) {
      if (i < order) line[i] = sums[which][i / lanes][i % lanes];
    }
  }
};

/// P2M has a task for each component of each leaf.
template <class Real>
FARFOLD_HOST_DEVICE std::int64_t task_count(const PointsToMultipoles<Real>& job) {
  return std::int64_t{job.sources.leaf_count} * job.values.components;
}

template <class N, class Real, int width, class Team>
FARFOLD_STAGE void points_to_multipole(Team team, const PointsToMultipoles<Real>& job, int order,
                                       std::uint32_t task,
                                       StagedTerms<Real, width, Team::lanes>& staged) {
  using Staged = StagedTerms<Real, width, Team::lanes>;
  const Leaf leaf = job.sources.leaves[task / job.values.components];
  const int component = static_cast<int>(task % job.values.components);
  if (team.lane() == 0) staged.frame = LeafFrame::of(job.sources.points, leaf);
  team.wait();
  const int rows = ceil_div(order, Staged::lines);
  LineSums<N, width, Staged::lines> shares[Staged::items_a_lane];
  bool overwrite = true;
  const auto for_each_share = [&](auto visit) {
    FARFOLD_UNROLL
    for (int share = 0; share < Staged::items_a_lane; ++share) {
      const int item = team.lane() + share * Team::lanes;
      if (item < rows * order) visit(shares[share], item / order, item % order);
    }
  };
  const bool dipoles = job.values.dipoles.first != nullptr;
  FARFOLD_KEEP_LOOP
  for (int dipole_axis = dipoles ? 0 : -1; dipole_axis < (dipoles ? 3 : 0); ++dipole_axis) {
    FARFOLD_KEEP_LOOP
    for (std::int32_t left = leaf.points; left > 0; left -= Staged::capacity) {
      const int count = left < Staged::capacity ? left : Staged::capacity;
      FARFOLD_UNROLL
      for (int first = 0; first < Staged::capacity; first += Team::lanes * N::lanes) {
        const int term = first + team.lane() * N::lanes;
        if (term >= count) break;
        stage_terms<width, N>(
            job, order, staged.frame, leaf.first_point + (leaf.points - left) + term,
            in_vector<N>(count - term), component, dipole_axis, staged.factors + term);
      }
      team.wait();
      for_each_share([&](auto& share, int j, int k) {
        share.add(staged.factors, count, overwrite, j, rows, k);
      });
      overwrite = false;
      team.wait();
    }
  }
  for_each_share([&](const auto& share, int j, int k) {
    FARFOLD_UNROLL_INNERMOST
    for (int which = 0; which < Staged::lines; ++which) {
      const int row = j + which * rows;
      if (row >= order) break;
      share.write(which, line_along_x(job.multipoles, leaf.cell, component, order, row * order + k),
                  order);
    }
  });
}

}  // namespace farfold::detail
