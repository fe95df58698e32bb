#pragma once

// The arithmetic of P2M and L2P, in the terms of kernels/team.hpp.

#include <cmath>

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
FARFOLD_STAGE void evaluate_polynomials(const Lagrange<Real>& basis, const N& x,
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
    if (i < basis.order) product.add_root(x - basis.nodes[i]);
  }
}

FARFOLD_STAGE double place_in_leaf(const PointArray& points, const Leaf& leaf, std::int32_t point,
                                   int axis) {
  const double apart = points.coordinate(point, axis) - points.coordinate(leaf.first_point, axis);
  return leaf.place[axis] + apart * leaf.inverse_half_width[axis];
}

/// Some terms of a multipole, each a product of one factor for each axis. A charge is one term, and
/// a charge with a dipole three.
template <class Real, int width>
struct StagedTerms {
  static constexpr int capacity = 42;
  /// An odd number of 16-byte words, which avoids bank conflicts.
  static constexpr int row = ((width * sizeof(Real) + 15) / 16 | 1) * 16 / sizeof(Real);
  /// A lane sums this many lines along x, for which it reads a term's first factor only once.
  static constexpr int lines = width >= 8 ? 2 : 1;

  alignas(16) Real factors[capacity][3][row];
};

/// A term's factor along `axis`.
template <int width, class Real>
FARFOLD_STAGE void stage_factor(const PointsToMultipoles<Real>& job, const Leaf& leaf,
                                int component, std::int64_t term, int axis, Real* factor) {
  using N = Number<Real>;
  const bool dipoles = job.values.dipoles.first != nullptr;
  const auto point = static_cast<std::int32_t>(leaf.first_point + (dipoles ? term / 3 : term));
  const std::int64_t item = item_of(job.values.order, point);
  const ValueArray& charges = job.values.charges;
  const N x = place_in_leaf(job.sources.points, leaf, point, axis);
  if (dipoles && term % 3 == axis) {
    const N charge = axis == 0 ? charges.read<Real>(item, component) : 0;
    const N dipole =
        read_dipole<Real>(job.values, item, component, axis) * leaf.inverse_half_width[axis];
    Taylor<N, 1> values[width];
    evaluate_polynomials(job.basis, x, values);
    FARFOLD_UNROLL
    for (int i = 0; i < width; ++i) {
      factor[i] = (charge * values[i].terms[0] + dipole * values[i].terms[1]).raw;
    }
    return;
  }
  const Real charge = axis == 0 && !dipoles ? charges.read<Real>(item, component) : 1;
  Taylor<N, 0> values[width];
  evaluate_polynomials(job.basis, x, values);
  FARFOLD_UNROLL
  for (int i = 0; i < width; ++i) factor[i] = charge * values[i].terms[0].raw;
}

template <class Real, int width, class Team>
FARFOLD_STAGE void add_staged_terms(Team team, const PointsToMultipoles<Real>& job,
                                    std::int32_t cell, int component,
                                    const StagedTerms<Real, width>& staged, int count,
                                    bool overwrite) {
  constexpr int lines = StagedTerms<Real, width>::lines;
  const int order = job.basis.order;
  const int rows = (order + lines - 1) / lines;
  for (int item = team.lane(); item < rows * order; item += team.lanes()) {
    const int j = item / order;
    const int k = item % order;
    const auto line = [&](int which) {
      return line_along_x(job.multipoles, cell, component, order, item + which * rows * order);
    };
    const auto length = [&](int which) { return j + which * rows < order ? order : 0; };
    Nodes<Real, width> sums[lines];
    FARFOLD_UNROLL_INNERMOST
    for (int which = 0; which < lines; ++which) {
      sums[which] = Nodes<Real, width>::read(line(which), overwrite ? 0 : length(which));
    }
    for (int term = 0; term < count; ++term) {
      const Real* along_x = staged.factors[term][0];
      const Real* along_y = staged.factors[term][1];
      const Real* along_z = staged.factors[term][2];
      FARFOLD_UNROLL_INNERMOST
      for (int which = 0; which < lines; ++which) {
        const Real across = along_y[j + which * rows] * along_z[k];
        FARFOLD_VECTORISE
        for (int i = 0; i < width; ++i) sums[which].values[i] += across * along_x[i];
      }
    }
    FARFOLD_UNROLL_INNERMOST
    for (int which = 0; which < lines; ++which) sums[which].write(line(which), length(which));
  }
}

/// P2M has a task for each component of each leaf.
template <class Real>
std::int64_t task_count(const PointsToMultipoles<Real>& job) {
  return std::int64_t{job.sources.leaf_count} * job.values.components;
}

template <class Real, int width, class Team>
FARFOLD_STAGE void points_to_multipole(Team team, const PointsToMultipoles<Real>& job,
                                       std::uint32_t task, StagedTerms<Real, width>& staged) {
  constexpr int capacity = StagedTerms<Real, width>::capacity;
  const Leaf& leaf = job.sources.leaves[task / job.values.components];
  const int component = static_cast<int>(task % job.values.components);
  const std::int64_t terms =
      std::int64_t{leaf.points} * (job.values.dipoles.first != nullptr ? 3 : 1);
  for (std::int64_t done = 0; done < terms; done += capacity) {
    const int count = terms - done < capacity ? static_cast<int>(terms - done) : capacity;
    for (int item = team.lane(); item < 3 * count; item += team.lanes()) {
      stage_factor<width>(job, leaf, component, done + item / 3, item % 3,
                          staged.factors[item / 3][item % 3]);
    }
    team.wait();
    add_staged_terms(team, job, leaf.cell, component, staged, count, done == 0);
    team.wait();
  }
}

/// One component of a local. The padding is finite, and meets only polynomials that are 0.
template <class Real, int width>
struct StagedLocal {
  alignas(16) Real nodes[width][width][width];
};

/// Returns the constant that it took off all nodes.
template <class Real, int width, class Team>
FARFOLD_STAGE Real stage_local(Team team, const LocalsToPoints<Real>& job, std::int32_t cell,
                               int component, StagedLocal<Real, width>& staged) {
  const int order = job.basis.order;
  // As in L2L (kernels/transfer.hpp). Doubles have digits to spare.
  const Real constant = sizeof(Real) == sizeof(float) ? *job.locals.at(cell, component) : 0;
  for (int item = team.lane(); item < width * width; item += team.lanes()) {
    const int j = item / width;
    const int k = item % width;
    const bool inside = j < order && k < order;
    const auto line = Nodes<Real, width>::read(
        line_along_x(job.locals, cell, component, order, inside ? j * order + k : 0),
        inside ? order : 0);
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < width; ++i) staged.nodes[i][j][k] = line.values[i] - constant;
  }
  team.wait();
  return constant;
}

/// sums[b][c] += the Taylor coefficient, of degree b along y and c along z, of one line's share.
template <int derivatives, int width, class Real, class N>
FARFOLD_STAGE void add_line(const Real (&nodes)[width], const Taylor<N, derivatives>& along_y,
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
FARFOLD_STAGE void interpolate(const Lagrange<Real>& basis, const StagedLocal<Real, width>& local,
                               const N (&place)[3], const N (&scale)[3],
                               N (&field)[field_values(derivatives)]) {
  using T = Taylor<N, derivatives>;
  constexpr int terms = derivatives + 1;
  T along_y[width];
  T along_z[width];
  evaluate_polynomials(basis, place[1], along_y);
  evaluate_polynomials(basis, place[2], along_z);
  // A GPU cannot index its registers by i, so the planes are summed as by Horner's rule: each takes
  // the roots before it from `left`, and those after it as they come.
  T left = T::constant(1);
  T sums[terms][terms];
  FARFOLD_UNROLL_INNERMOST
  for (int bc = 0; bc < terms * terms; ++bc) sums[bc / terms][bc % terms] = T::constant(0);
  FARFOLD_KEEP_LOOP
  for (int i = 0; i < basis.order; ++i) {
    N plane[terms][terms];
    FARFOLD_UNROLL_INNERMOST
    for (int bc = 0; bc < terms * terms; ++bc) plane[bc / terms][bc % terms] = 0;
    FARFOLD_UNROLL
    for (int j = 0; j < width; j += 2) {
      if (j >= basis.order) break;
      add_line(local.nodes[i][j], along_y[j], along_z, plane);
      add_line(local.nodes[i][j + 1], along_y[j + 1], along_z, plane);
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

/// Writes one component of the outputs of `count` <= N::lanes points of one leaf.
template <int derivatives, class N, class Real, int width>
FARFOLD_STAGE void write_points(const LocalsToPoints<Real>& job, const Leaf& leaf, int component,
                                const StagedLocal<Real, width>& local, Real constant,
                                std::int32_t first, int count) {
  constexpr int values = field_values(derivatives);
  N place[3];
  N scale[3];
  FARFOLD_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    Real lanes[N::lanes] = {};
    for (int lane = 0; lane < count; ++lane) {
      lanes[lane] = static_cast<Real>(place_in_leaf(job.targets.points, leaf, first + lane, axis));
    }
    place[axis] = N::load(lanes);
    scale[axis] = N(leaf.inverse_half_width[axis]);
  }
  N far[values];
  interpolate<derivatives>(job.basis, local, place, scale, far);
  far[0] += constant;
  FARFOLD_KEEP_LOOP
  for (int lane = 0; lane < count; ++lane) {
    const std::int64_t point = first + lane;
    const std::int64_t near = (point * job.fields.components + component) * values;
    Real field[values];
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < values; ++i) {
      field[i] = far[i][lane] + (job.near != nullptr ? job.near[near + i] : 0);
    }
    write_field(job.fields, item_of(job.fields.order, point), component, 0, field);
    if (job.fields.far_sizes.first == nullptr) continue;
    Real size = 0;
    FARFOLD_UNROLL_INNERMOST
    for (int i = field_values(derivatives - 1); i < values; ++i) size += std::fabs(far[i][lane]);
    *job.fields.far_sizes.at(point, component) = RoughSize(size);
  }
}

/// L2P has a task for each component of each piece. Leaves are cut into pieces at the multiples of
/// this many points, so that a large one is shared out.
inline constexpr std::int32_t longest_piece = 2048;

template <class Real>
std::int64_t task_count(const LocalsToPoints<Real>& job) {
  const std::int64_t cuts = (job.targets.points.size - 1) / longest_piece;
  return (job.targets.leaf_count + cuts) * job.fields.components;
}

template <int derivatives, class N, class Real, int width, class Team>
FARFOLD_STAGE void local_to_points(Team team, const LocalsToPoints<Real>& job, std::uint32_t task,
                                   StagedLocal<Real, width>& staged) {
  const LeafPoints& targets = job.targets;
  const auto piece = static_cast<std::int32_t>(task / job.fields.components);
  const int component = static_cast<int>(task % job.fields.components);
  const bool after_cut = piece >= targets.leaf_count;
  const std::int32_t cut = after_cut ? (piece - targets.leaf_count + 1) * longest_piece : 0;
  const Leaf& leaf = targets.leaves[after_cut ? targets.leaf_of[cut] : piece];
  if (after_cut && cut == leaf.first_point) return;
  const std::int32_t begin = after_cut ? cut : leaf.first_point;
  const std::int32_t next_cut = (begin / longest_piece + 1) * longest_piece;
  const std::int32_t leaf_end = leaf.first_point + leaf.points;
  const std::int32_t end = leaf_end < next_cut ? leaf_end : next_cut;

  const Real constant = stage_local(team, job, leaf.cell, component, staged);
  FARFOLD_KEEP_LOOP
  for (std::int32_t first = begin + team.lane() * N::lanes; first < end;
       first += team.lanes() * N::lanes) {
    const int count = N::lanes == 1 || end - first > N::lanes ? N::lanes : end - first;
    write_points<derivatives, N>(job, leaf, component, staged, constant, first, count);
  }
}

}  // namespace farfold::detail
