#pragma once

// The arithmetic of M2M and L2L, in the terms of kernels/team.hpp.
//
// Going up, siblings merge along x, then z, then y, and going down they part in the opposite order.
// So a family takes 14 passes over an expansion, where its children one by one would take 24.

#include "team.hpp"

namespace farfold::detail {

/// The quarters of a family, in each of which two siblings along x are one: all four, or the two of
/// one half along y. Odd rows avoid bank conflicts.
template <class Real, int width, int halves>
struct StagedQuarters {
  static constexpr int row = width | 1;
  static constexpr int plane = width * row;
  Real values[2 * halves][width * plane];

  FARFOLD_STAGE Line<Real> along_x(int quarter, int j, int k) {
    return {values[quarter] + j * row + k, plane};
  }
  FARFOLD_STAGE Line<Real> along_y(int half, int i, int k) {
    return {values[2 * half] + i * plane + k, row};
  }
  FARFOLD_STAGE Line<Real> along_z(int quarter, int i, int j) {
    return {values[quarter] + i * plane + j * row, 1};
  }
};

/// Returns `sums` plus what `from` gives, between a parent and its lower or `upper` child.
template <bool upward, class Real, int width>
FARFOLD_STAGE Nodes<Real, width> transferred(const Transfer<Real>& job, int upper,
                                             const Nodes<Real, width>& from,
                                             Nodes<Real, width> sums = {}) {
  // A local is mostly a constant. Passed on apart, it leaves less rounding for the gradient to see.
  const Real constant = upward ? 0 : from.values[0];
  Nodes<Real, width> rest = upward ? sums : Nodes<Real, width>{};
  FARFOLD_UNROLL_INNERMOST
  for (int a = upward ? 0 : 1; a < width; ++a) {
    const Real value = from.values[a] - constant;
    FARFOLD_VECTORISE
    for (int b = 0; b < width; ++b) rest.values[b] += value * job.matrices[upper][a][b];
  }
  if constexpr (!upward) {
    FARFOLD_VECTORISE
    for (int b = 0; b < width; ++b) rest.values[b] = sums.values[b] + (rest.values[b] + constant);
  }
  return rest;
}

/// A parent and its children in one component: all, or those of one half along y.
template <class Real, int width, int halves>
class Siblings {
  using Values = Nodes<Real, width>;
  using Staged = StagedQuarters<Real, width, halves>;

 public:
  FARFOLD_STAGE Siblings(const Transfer<Real>& job, int order, std::uint32_t task, int first_half)
      : job_(job),
        children_(job.children + 8 * std::int64_t{task / job.components} + 2 * first_half),
        parent_(job.parents[task / job.components]),
        component_(static_cast<int>(task % job.components)),
        order_(order),
        first_half_(first_half) {}

  [[nodiscard]] FARFOLD_STAGE bool is_empty() const {
    std::int32_t absent = -1;
    FARFOLD_UNROLL_INNERMOST
    for (int quarter = 0; quarter < 2 * halves; ++quarter) {
      absent &= children_[quarter] & children_[4 + quarter];
    }
    return (parent_ | absent) < 0;
  }

  template <class Team>
  FARFOLD_STAGE void clear(Team team) const {
    for_each_line<width, 1>(team, order_, [&](int /*half*/, int i, int k) {
      Values{}.write(parent_line(i, k), order_);
    });
  }

  template <class Team>
  FARFOLD_STAGE void merge(Team team, bool overwrite, Staged& staged) const {
    const auto merged = [&](const Values& lower, const Values& upper) {
      return transferred<true>(job_, 1, upper, transferred<true>(job_, 0, lower));
    };
    for_each_line<width, 2 * halves>(team, order_, [&](int quarter, int j, int k) {
      merged(child_line(0, quarter, j, k).read(), child_line(1, quarter, j, k).read())
          .write(staged.along_x(quarter, j, k), order_);
    });
    team.wait();
    for_each_line<width, halves>(team, order_, [&](int half, int i, int j) {
      const Line<Real> lower = staged.along_z(2 * half, i, j);
      merged(read(lower), read(staged.along_z(2 * half + 1, i, j))).write(lower, order_);
    });
    team.wait();
    for_each_line<width, 1>(team, order_, [&](int /*half*/, int i, int k) {
      Values sums = Values::read(parent_line(i, k), overwrite ? 0 : order_);
      FARFOLD_UNROLL_INNERMOST
      for (int half = 0; half < halves; ++half) {
        sums = transferred<true>(job_, first_half_ + half, read(staged.along_y(half, i, k)), sums);
      }
      sums.write(parent_line(i, k), order_);
    });
  }

  template <class Team>
  FARFOLD_STAGE void part(Team team, Staged& staged) const {
    for_each_line<width, 1>(team, order_, [&](int /*half*/, int i, int k) {
      const Values from = read(parent_line(i, k));
      FARFOLD_UNROLL_INNERMOST
      for (int half = 0; half < halves; ++half) {
        transferred<false>(job_, first_half_ + half, from)
            .write(staged.along_y(half, i, k), order_);
      }
    });
    team.wait();
    for_each_line<width, halves>(team, order_, [&](int half, int i, int j) {
      const Values from = read(staged.along_z(2 * half, i, j));
      FARFOLD_UNROLL_INNERMOST
      for (int z = 0; z < 2; ++z) {
        transferred<false>(job_, z, from).write(staged.along_z(2 * half + z, i, j), order_);
      }
    });
    team.wait();
    for_each_line<width, 2 * halves>(team, order_, [&](int quarter, int j, int k) {
      const ChildLine to[] = {child_line(0, quarter, j, k), child_line(1, quarter, j, k)};
      const Values before[] = {to[0].read(), to[1].read()};
      const Values from = read(staged.along_x(quarter, j, k));
      FARFOLD_UNROLL_INNERMOST
      for (int x = 0; x < 2; ++x) {
        transferred<false>(job_, x, from, before[x]).write(to[x].line, to[x].length);
      }
    });
  }

 private:
  struct ChildLine {
    Line<Real> line;
    int length;  ///< 0 for a child that does not exist

    [[nodiscard]] FARFOLD_STAGE Values read() const { return Values::read(line, length); }
  };

  [[nodiscard]] FARFOLD_STAGE Values read(Line<Real> line) const {
    return Values::read(line, order_);
  }

  /// Along x.
  [[nodiscard]] FARFOLD_STAGE ChildLine child_line(int x, int quarter, int j, int k) const {
    const std::int32_t child = children_[4 * x + quarter];
    return {
        line_along_x(job_.expansions, child < 0 ? 0 : child, component_, order_, j * order_ + k),
        child < 0 ? 0 : order_};
  }

  /// Along y.
  [[nodiscard]] FARFOLD_STAGE Line<Real> parent_line(int i, int k) const {
    const int step = job_.expansions.value_step;
    return {job_.expansions.at(parent_, component_) + (i * order_ * order_ + k) * step,
            order_ * step};
  }

  const Transfer<Real>& job_;
  const std::int32_t* children_;
  std::int32_t parent_;
  int component_;
  int order_;
  int first_half_;
};

/// There is a task for each component of each family. Going down, its halves need not wait for each
/// other.
template <class Real>
FARFOLD_HOST_DEVICE std::int64_t task_count(const Transfer<Real>& job, int halves) {
  return std::int64_t{job.families} * job.components * (job.upward ? 1 : 2 / halves);
}

template <class Real, int width, int halves, class Team>
FARFOLD_STAGE void merge_family(Team team, const Transfer<Real>& job, int order, std::uint32_t task,
                                StagedQuarters<Real, width, halves>& staged) {
  bool overwrite = job.overwrite;
  FARFOLD_UNROLL
  for (int half = 0; half < 2; half += halves) {
    const Siblings<Real, width, halves> siblings(job, order, task, half);
    if (siblings.is_empty()) continue;
    if (task / job.components < static_cast<std::uint32_t>(job.cleared))
      return siblings.clear(team);
    if (half != 0) team.wait();
    siblings.merge(team, overwrite, staged);
    overwrite = false;
  }
}

template <class Real, int width, int halves, class Team>
FARFOLD_STAGE void part_family(Team team, const Transfer<Real>& job, int order, std::uint32_t task,
                               StagedQuarters<Real, width, halves>& staged) {
  constexpr int parts = 2 / halves;
  const Siblings<Real, width, halves> siblings(job, order, task / parts,
                                               static_cast<int>(task % parts));
  if (!siblings.is_empty()) siblings.part(team, staged);
}

}  // namespace farfold::detail
