#pragma once

// The arithmetic of P2M and L2P, in the terms of kernels/team.hpp.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/arithmetic.hpp"
#include "farfold/p2p/number.hpp"
#include "point_values.hpp"

namespace farfold::detail {

/// A polynomial's Taylor coefficients at a point: its value, its slope and half its curvature.
template <class N, int derivatives>
struct Taylor {
  N terms[derivatives + 1];

  FARFOLD_STAGE static Taylor constant(double value) {
    Taylor result;
    FARFOLD_UNROLL_INNERMOST
    for (int d = 0; d <= derivatives; ++d) result.terms[d] = d == 0 ? value : 0;
    return result;
  }

  /// Multiplies by x - root, given the value of that.
  FARFOLD_STAGE void add_root(const N& factor) {
    FARFOLD_UNROLL_INNERMOST
    for (int d = derivatives; d > 0; --d) terms[d] = terms[d] * factor + terms[d - 1];
    terms[0] *= factor;
  }

  FARFOLD_STAGE void multiply(const Taylor& other) {
    FARFOLD_UNROLL_INNERMOST
    for (int d = derivatives; d >= 0; --d) {
      terms[d] *= other.terms[0];
      FARFOLD_UNROLL_INNERMOST
      for (int e = 1; e <= d; ++e) terms[d] += terms[d - e] * other.terms[e];
    }
  }

  [[nodiscard]] FARFOLD_STAGE Taylor times(const N& factor) const {
    Taylor result;
    FARFOLD_UNROLL_INNERMOST
    for (int d = 0; d <= derivatives; ++d) result.terms[d] = terms[d] * factor;
    return result;
  }
};

/// All polynomials at `x`, as products from the left times products from the right. Nothing is
/// divided, so `x` may be a node.
template <int width, class Real, class N, int derivatives>
FARFOLD_STAGE void evaluate_polynomials(const Lagrange<Real>& basis, int order, const N& x,
                                        Taylor<N, derivatives> (&values)[width]) {
  auto product = Taylor<N, derivatives>::constant(1);
  FARFOLD_UNROLL
  for (int i = 0; i < width; ++i) {
    values[i] = product.times(basis.weights[i]);
    product.add_root(x - basis.nodes[i]);
  }
  product = Taylor<N, derivatives>::constant(1);
  FARFOLD_UNROLL
  for (int i = width - 1; i >= 0; --i) {
    values[i].multiply(product);
    if (i < order) product.add_root(x - basis.nodes[i]);
  }
}

/// Where a vector of points lie in their leaf. Its spare lanes are 0.
template <class N>
struct Places {
  typename N::Real lanes[3][N::lanes];

  FARFOLD_STAGE Places() {
    // One by one, as GCC would else clear them with a slow string instruction.
    const N zero = 0;
    FARFOLD_UNROLL_INNERMOST
    for (auto& axis : lanes) std::memcpy(axis, &zero.raw, sizeof axis);
  }

  [[nodiscard]] FARFOLD_STAGE N along(int axis) const { return N::load(lanes[axis]); }
};

/// Takes a point's coordinates to those of its leaf, from -1 to 1.
struct LeafFrame {
  double first[3], place[3], inverse_half_width[3];

  FARFOLD_STAGE static LeafFrame of(const PointArray& points, const Leaf& leaf) {
    LeafFrame frame;
    FARFOLD_UNROLL_INNERMOST
    for (int axis = 0; axis < 3; ++axis) {
      frame.first[axis] = points.coordinate(leaf.first_point, axis);
      frame.place[axis] = leaf.place[axis];
      frame.inverse_half_width[axis] = leaf.inverse_half_width[axis];
    }
    return frame;
  }

  template <class N>
  FARFOLD_STAGE void locate(const PointArray& points, std::int32_t point, Places<N>& to,
                            int lane) const {
    const auto from = [&](const auto* coordinates) {
      FARFOLD_UNROLL_INNERMOST
      for (int axis = 0; axis < 3; ++axis) {
        const double apart = coordinates[3 * std::int64_t{point} + axis] - first[axis];
        to.lanes[axis][lane] =
            static_cast<typename N::Real>(place[axis] + apart * inverse_half_width[axis]);
      }
    };
    points.is_float ? from(static_cast<const float*>(points.first))
                    : from(static_cast<const double*>(points.first));
  }
};

/// How many of the points that are `left`, at least one, the next vector takes.
template <class N>
FARFOLD_STAGE int in_vector(int left) {
  return N::lanes == 1 || left > N::lanes ? N::lanes : left;
}

/// At least `count` values in an odd number of 16-byte words, which avoids bank conflicts.
template <class Real>
FARFOLD_HOST_DEVICE constexpr int in_odd_words(int count) {
  constexpr int word = 16 / sizeof(Real);
  return (ceil_div(count, word) | 1) * word;
}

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
template <int... widths, class Real, class Visit>
void with_width_and_derivatives(const LocalsToPoints<Real>& job, Visit visit) {
  const int derivatives = job.fields.derivatives();
  if (derivatives == 2) {
    return with_width<8, 14, 18>(job.basis.order, [&](auto width) { visit(width, Constant<2>{}); });
  }
  with_width<widths...>(job.basis.order, [&](auto width) {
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
