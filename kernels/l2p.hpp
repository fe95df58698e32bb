#pragma once

// The arithmetic of L2P, in the terms of kernels/team.hpp.

#include <cmath>

#include "interpolation.hpp"
#include "point_values.hpp"

namespace farfold::detail {

/// One component of a local, less a constant. The padding is finite, and meets only polynomials
/// that are 0.
template <class Real, int width>
struct StagedLocal {
  static constexpr int plane = round_up(width * width, 16 / sizeof(Real));

  alignas(16) Real nodes[in_odd_words<Real>(width * plane)];
};

/// Some consecutive points of a leaf, in one component.
template <class Real>
struct Piece {
  std::int32_t cell, first_point, points;
  int component;
  Real constant;  ///< what its staged local lacks
  LeafFrame frame;
};

/// A task of L2P takes `batch` pieces, whose points fill a team better than one's would.
template <class Real, int width, int batch>
struct StagedPieces {
  StagedLocal<Real, width> locals[batch];
  Piece<Real> pieces[batch];
};

/// sums[b][c] += the Taylor coefficient, of degree b along y and c along z, of one line's share.
template <int derivatives, int width, class Real, class N>
FARFOLD_STAGE void add_line(const Real* nodes, const Taylor<N, derivatives>& along_y,
                            const Taylor<N, derivatives> (&along_z)[width],
                            N (&sums)[derivatives + 1][derivatives + 1]) {
  FARFOLD_UNROLL_INNERMOST
  for (int c = 0; c <= derivatives; ++c) {
    N line = along_z[0].terms[c] * nodes[0];
    FARFOLD_UNROLL_INNERMOST
    for (int k = 1; k < width; ++k) line += along_z[k].terms[c] * nodes[k];
    FARFOLD_UNROLL_INNERMOST
    for (int b = 0; b + c <= derivatives; ++b) sums[b][c] += line * along_y.terms[b];
  }
}

/// A local's value and derivatives at `place`, in the order of `DirectJob::fields`. `scale` takes
/// a derivative from the cell's own coordinates to those of space.
template <int derivatives, int width, class Real, class N>
FARFOLD_STAGE void interpolate(const Lagrange<Real>& basis, int order,
                               const StagedLocal<Real, width>& local, const N (&place)[3],
                               const N (&scale)[3], N (&field)[field_values(derivatives)]) {
  using T = Taylor<N, derivatives>;
  constexpr int terms = derivatives + 1;
  T along_y[width];
  T along_z[width];
  evaluate_polynomials(basis, order, place[1], along_y);
  evaluate_polynomials(basis, order, place[2], along_z);
  // A GPU cannot index its registers by i, so the planes are summed as by Horner's rule: each takes
  // the roots before it from `left`, and those after it as they come.
  T left = T::constant(1);
  T sums[terms][terms];
  FARFOLD_UNROLL_INNERMOST
  for (int bc = 0; bc < terms * terms; ++bc) sums[bc / terms][bc % terms] = T::constant(0);
  FARFOLD_KEEP_LOOP
  for (int i = 0; i < order; ++i) {
    N plane[terms][terms];
    FARFOLD_UNROLL_INNERMOST
    for (int bc = 0; bc < terms * terms; ++bc) plane[bc / terms][bc % terms] = 0;
    FARFOLD_UNROLL
    for (int j = 0; j < width; ++j) {
      if (j >= order) break;
      add_line(local.nodes + i * local.plane + j * width, along_y[j], along_z, plane);
    }
    const N root = place[0] - basis.nodes[i];
    const T weighted = left.times(basis.weights[i]);
    left.add_root(root);
    FARFOLD_UNROLL_INNERMOST
    for (int bc = 0; bc < terms * terms; ++bc) {
      const int b = bc / terms;
      const int c = bc % terms;
      if (b + c > derivatives) continue;
      sums[b][c].add_root(root);
      FARFOLD_UNROLL_INNERMOST
      for (int a = 0; a < terms; ++a) sums[b][c].terms[a] += weighted.terms[a] * plane[b][c];
    }
  }
  field[0] = sums[0][0].terms[0];
  if constexpr (derivatives >= 1) {
    field[1] = sums[0][0].terms[1] * scale[0];
    field[2] = sums[1][0].terms[0] * scale[1];
    field[3] = sums[0][1].terms[0] * scale[2];
  }
  if constexpr (derivatives == 2) {
    field[4] = sums[0][0].terms[2] * 2 * scale[0] * scale[0];
    field[5] = sums[2][0].terms[0] * 2 * scale[1] * scale[1];
    field[6] = sums[0][2].terms[0] * 2 * scale[2] * scale[2];
    field[7] = sums[1][0].terms[1] * scale[0] * scale[1];
    field[8] = sums[0][1].terms[1] * scale[0] * scale[2];
    field[9] = sums[1][1].terms[0] * scale[1] * scale[2];
  }
}

/// Writes the outputs of `count` <= N::lanes points of a piece.
template <int derivatives, class N, class Real, int width>
FARFOLD_STAGE void write_points(const LocalsToPoints<Real>& job, int order,
                                const Piece<Real>& piece, const StagedLocal<Real, width>& local,
                                std::int32_t first, int count) {
  constexpr int values = field_values(derivatives);
  const int component = piece.component;
  // All is read first, so that a GPU waits for its memory only once.
  Places<N> places;
  PackedField<Real, values> fields[N::lanes];
  std::int64_t items[N::lanes];
  FARFOLD_KEEP_LOOP
  for (int lane = 0; lane < count; ++lane) {
    const std::int64_t point = first + lane;
    items[lane] = item_of(job.fields.order, point);
#ifndef __CUDACC__
    for (int field = 0; field <= derivatives; ++field) {
      __builtin_prefetch(address_of(job.fields.arrays[field], items[lane], component, 0), 1);
    }
#endif
    fields[lane] = PackedField<Real, values>::read(
        job.near, point * (job.near_nrhs * job.fields.components) + component);
    piece.frame.locate(job.targets.points, first + lane, places, lane);
  }
  N place[3];
  N scale[3];
  FARFOLD_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    place[axis] = places.along(axis);
    scale[axis] = N(piece.frame.inverse_half_width[axis]);
  }
  N far[values];
  interpolate<derivatives>(job.basis, order, local, place, scale, far);
  far[0] += piece.constant;
  FARFOLD_KEEP_LOOP
  for (int lane = 0; lane < count; ++lane) {
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < values; ++i) fields[lane].values[i] += far[i][lane];
    if (job.packed != nullptr) {
      fields[lane].write(job.packed, items[lane] * job.fields.components + component);
    } else {
      write_field(job.fields, items[lane], component, 0, fields[lane].values);
    }
    if (job.fields.far_sizes.first == nullptr) continue;
    Real size = job.fields.rounding * std::fabs(far[0][lane]);
    FARFOLD_UNROLL_INNERMOST
    for (int d = 0; d < derivatives; ++d) size *= scale[0][0];
    FARFOLD_UNROLL_INNERMOST
    for (int i = field_values(derivatives - 1); i < values; ++i) size += std::fabs(far[i][lane]);
    *job.fields.far_sizes.at(first + lane, component) = RoughSize(size);
  }
}

/// Leaves are cut into pieces at the multiples of this many points, so that a large one is shared
/// out. The pieces that begin a leaf come first.
inline constexpr std::int32_t longest_piece = 1024;

template <class Real>
FARFOLD_HOST_DEVICE std::int64_t piece_count(const LocalsToPoints<Real>& job) {
  const std::int64_t cuts = (job.targets.points.size - 1) / longest_piece;
  return (job.targets.leaf_count + cuts) * job.fields.components;
}

/// Calls `visit(width, derivatives)`. Hessians get by with few widths, which shortens the build.
template <class Widths, class Real, class Visit>
void with_width_and_derivatives(const LocalsToPoints<Real>& job, Visit visit) {
  const int derivatives = job.fields.derivatives();
  if (derivatives == 2) {
    return Constants<8, 14, 18>::select(job.basis.order,
                                        [&](auto width) { visit(width, Constant<2>{}); });
  }
  Widths::select(job.basis.order, [&](auto width) {
    derivatives == 0 ? visit(width, Constant<0>{}) : visit(width, Constant<1>{});
  });
}

/// It may have no points.
template <class Real>
FARFOLD_STAGE Piece<Real> find_piece(const LocalsToPoints<Real>& job, std::uint32_t index) {
  if (index >= piece_count(job)) return {};
  const LeafPoints& targets = job.targets;
  const auto piece = static_cast<std::int32_t>(index / job.fields.components);
  const int component = static_cast<int>(index % job.fields.components);
  const bool after_cut = piece >= targets.leaf_count;
  const std::int32_t cut = after_cut ? (piece - targets.leaf_count + 1) * longest_piece : 0;
  const Leaf leaf = targets.leaves[after_cut ? targets.leaf_of[cut] : piece];
  const std::int32_t begin = after_cut ? cut : leaf.first_point;
  const std::int32_t to_cut = longest_piece - begin % longest_piece;
  const std::int32_t to_end = leaf.first_point + leaf.points - begin;
  // The copies in heaps follow all leaves.
  if (to_end <= 0 || (after_cut && cut == leaf.first_point)) return {};
  // As in L2L (kernels/transfer.hpp). Doubles have digits to spare.
  const Real constant = sizeof(Real) == sizeof(float) ? *job.locals.at(leaf.cell, component) : 0;
  return {leaf.cell, begin,    to_end < to_cut ? to_end : to_cut,
          component, constant, LeafFrame::of(targets.points, leaf)};
}

template <int derivatives, class N, class Real, int width, int batch, class Team>
FARFOLD_STAGE void locals_to_points(Team team, const LocalsToPoints<Real>& job, int order,
                                    std::uint32_t task, StagedPieces<Real, width, batch>& staged) {
  FARFOLD_KEEP_LOOP
  for (int slot = team.lane(); slot < batch; slot += Team::lanes) {
    staged.pieces[slot] = find_piece(job, task * batch + slot);
  }
  team.wait();
  for_each_line<width, batch>(team, width, [&](int slot, int j, int k) {
    const Piece<Real>& piece = staged.pieces[slot];
    if (piece.points == 0) return;
    const bool inside = j < order && k < order;
    const auto line = Nodes<Real, width>::read(
        line_along_x(job.locals, piece.cell, piece.component, order, inside ? j * order + k : 0),
        inside ? order : 0);
    const Real constant = piece.constant;
    StagedLocal<Real, width>& local = staged.locals[slot];
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < width; ++i) {
      local.nodes[i * local.plane + j * width + k] = line.values[i] - constant;
    }
  });
  team.wait();
  // The lanes go through the points of all pieces as if they were one run.
  int slot = 0;
  FARFOLD_KEEP_LOOP
  for (int offset = team.lane() * N::lanes;; offset += Team::lanes * N::lanes) {
    FARFOLD_KEEP_LOOP
    for (; slot < batch && offset >= staged.pieces[slot].points; ++slot) {
      offset -= staged.pieces[slot].points;
    }
    if (slot == batch) return;
    const Piece<Real>& piece = staged.pieces[slot];
    write_points<derivatives, N>(job, order, piece, staged.locals[slot], piece.first_point + offset,
                                 in_vector<N>(piece.points - offset));
  }
}

}  // namespace farfold::detail
