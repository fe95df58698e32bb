#pragma once

// The arithmetic of M2M and L2L, in the terms of kernels/interpolation.hpp. An expansion passes
// between a parent and a child along x, then z, then y.

#include "interpolation.hpp"

namespace farfold::detail {

/// The expansions of `slots` siblings, on their way. Odd rows avoid bank conflicts.
template <class Real, int width, int slots>
struct StagedSiblings {
  static constexpr int row = width + 1;
  static constexpr int plane = width * row;
  Real values[slots][width * plane];
};

/// The nodes along one axis.
template <class Real>
struct Line {
  Real* first;
  int stride;

  [[nodiscard]] FARFOLD_STAGE Line mirrored(bool mirror, int order) const {
    return mirror ? Line{first + (order - 1) * stride, -stride} : *this;
  }
  FARFOLD_STAGE Real& operator[](int i) const { return first[i * stride]; }
};

/// `to` may be `from`.
template <int width, class Real>
FARFOLD_STAGE void transfer_line(const Transfer<Real>& job, bool upper, Line<Real> from,
                                 Line<Real> to) {
  from = from.mirrored(upper, job.order);
  to = to.mirrored(upper, job.order);
  // A local is mostly a constant. Passed on apart, it leaves less rounding for the gradient to see.
  const Real constant = job.upward ? 0 : from[0];
  Real values[width];
  Real sums[width] = {};
  FARFOLD_UNROLL_INNERMOST
  for (int a = 0; a < width; ++a) values[a] = a < job.order ? from[a] - constant : 0;
  FARFOLD_UNROLL_INNERMOST
  for (int a = 0; a < width; ++a) {
    FARFOLD_VECTORISE
    for (int b = 0; b < width; ++b) sums[b] += values[a] * job.matrix[a][b];
  }
  FARFOLD_UNROLL_INNERMOST
  for (int b = 0; b < width; ++b) {
    if (b < job.order) to[b] = sums[b] + constant;
  }
}

/// Calls `visit(slot, u, v)` for this lane's share of the lines of `slots` cells.
template <int width, int slots, class Team, class Visit>
FARFOLD_STAGE void for_each_line(Team team, int order, Visit visit) {
  for (int item = team.lane(); item < slots * width * width; item += team.lanes()) {
    const int u = item / width % width;
    const int v = item % width;
    if (u < order && v < order) visit(item / (width * width), u, v);
  }
}

/// Fills the slots of the children that exist, from `first_seat` on.
template <class Real, int width, int slots, class Team>
FARFOLD_STAGE void stage_siblings(Team team, const Transfer<Real>& job, std::int64_t first_seat,
                                  StagedSiblings<Real, width, slots>& staged) {
  constexpr int row = StagedSiblings<Real, width, slots>::row;
  constexpr int plane = StagedSiblings<Real, width, slots>::plane;
  const int p = job.order;
  const std::int32_t parent = job.parents[first_seat / 8];
  for (int pass = 0; pass < 3; ++pass) {
    for_each_line<width, slots>(team, p, [&](int slot, int u, int v) {
      const std::int32_t child = job.children[first_seat + slot];
      if (child < 0) return;
      Real* const cell = staged.values[slot];
      const Line<Real> to = pass == 0   ? Line<Real>{cell + u * row + v, plane}
                            : pass == 1 ? Line<Real>{cell + u * plane + v * row, 1}
                                        : Line<Real>{cell + u * plane + v, row};
      Real* const given = expansion_of(job.expansions, job.upward ? child : parent, p);
      const Line<Real> from = pass == 0 ? Line<Real>{given + u * p + v, p * p} : to;
      transfer_line<width>(job, ((first_seat + slot) & (pass == 0 ? 4 : pass)) != 0, from, to);
    });
    team.wait();
  }
}

/// Adds to each of `cells` expansions an equal share of the slots.
template <int cells, class Real, int width, int slots, class Team>
FARFOLD_STAGE void add_staged(Team team, const Transfer<Real>& job, const std::int32_t* targets,
                              const std::int32_t* children, bool overwrite,
                              const StagedSiblings<Real, width, slots>& staged) {
  using Staged = StagedSiblings<Real, width, slots>;
  constexpr int share = slots / cells;
  const int p = job.order;
  // The lanes of the slots that add to one cell share out its planes.
  for_each_line<width, slots>(team, p, [&](int slot, int j, int k) {
    const int cell = slot / share;
    if (targets[cell] < 0) return;
    Real* const line = expansion_of(job.expansions, targets[cell], p) + j * p + k;
    constexpr int planes = (width + share - 1) / share;
    Real sums[planes];
    FARFOLD_UNROLL_INNERMOST
    for (int step = 0; step < planes; ++step) {
      const int i = slot % share + step * share;
      sums[step] = i < p && !overwrite ? line[i * p * p] : 0;
    }
    FARFOLD_UNROLL_INNERMOST
    for (int step = 0; step < planes; ++step) {
      const int i = slot % share + step * share;
      if (i >= p) break;
      for (int from = cell * share; from < (cell + 1) * share; ++from) {
        if (children[from] < 0) continue;
        sums[step] += staged.values[from][i * Staged::plane + j * Staged::row + k];
      }
      line[i * p * p] = sums[step];
    }
  });
  team.wait();
}

/// Transfers between `seats` consecutive children and their parent: going up, all 8.
template <class Real, int width, int slots, class Team>
FARFOLD_STAGE void transfer_siblings(Team team, const Transfer<Real>& job, std::int64_t first_seat,
                                     int seats, StagedSiblings<Real, width, slots>& staged) {
  const std::int32_t* const parent = job.parents + first_seat / 8;
  if (*parent < 0) return;
  bool overwrite = job.overwrite;
  for (std::int64_t seat = first_seat; seat < first_seat + seats; seat += slots) {
    const std::int32_t* const children = job.children + seat;
    if (slots == 1 && *children < 0) continue;
    stage_siblings(team, job, seat, staged);
    if (job.upward) {
      add_staged<1>(team, job, parent, children, overwrite, staged);
    } else {
      add_staged<slots>(team, job, children, children, false, staged);
    }
    overwrite = false;
  }
}

}  // namespace farfold::detail
