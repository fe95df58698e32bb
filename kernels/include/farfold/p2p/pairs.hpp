#pragma once

// One source acting on one target, for the CPU and the GPU. The loops of both take a Pair:
//
//     static constexpr int inputs, outputs;
//     template <class N> void add(const N (&r)[3], const N& square, const N* in, N* sums) const;
//
// It adds what a source's `in` gives at r != 0, whose square is `square`, to a target's `sums`.
// A Pair may also take `square` as a class derived from N, whose `rsqrt` is then already known.

#include <cstdint>
#include <type_traits>

#include "farfold/p2p/elementary.hpp"
#include "farfold/p2p/job.hpp"

namespace farfold::detail {

/// A job's precision as a constant.
template <Precision precision>
struct DirectMode {
  using Real = std::conditional_t<precision == Precision::full, double, float>;
  using Coordinate = std::conditional_t<precision == Precision::single, float, double>;

  FARFOLD_HOST_DEVICE static const Coordinate* point(const void* points, std::int64_t index) {
    return static_cast<const Coordinate*>(points) + 3 * index;
  }

  FARFOLD_HOST_DEVICE static bool is_periodic(const DirectJob& job) { return job.period.is_set; }

  /// Moves a source to its image nearest the group's first target.
  FARFOLD_HOST_DEVICE static void wrap(const DirectJob& job, const TargetGroup& group,
                                       Coordinate (&x)[3]) {
    const Coordinate* const anchor = point(job.targets, group.first_target);
    for (int axis = 0; axis < 3; ++axis) {
      const double gap = static_cast<double>(x[axis]) - anchor[axis];
      const double turns = std::rint(gap * job.period.inverse[axis]);
      x[axis] = static_cast<Coordinate>(x[axis] - turns * job.period[axis]);
    }
  }
};

template <class Visit>
auto with_mode(const DirectJob& job, const Visit& visit) {
  if (job.precision == Precision::single) return visit(DirectMode<Precision::single>{});
  if (job.precision == Precision::full) return visit(DirectMode<Precision::full>{});
  return visit(DirectMode<Precision::detailed>{});
}

template <class N>
FARFOLD_HOST_DEVICE N square_of(const N (&r)[3]) {
  return r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
}

/// The source that a target leaves out, or -1.
FARFOLD_HOST_DEVICE inline std::int32_t excluded_source(const DirectJob& job, std::int32_t target) {
  if (!job.exclude_self) return -1;
  return job.own_sources != nullptr ? job.own_sources[target] : target;
}

/// What `core_share` needs of a radius that is not 0.
template <class Real>
FARFOLD_HOST_DEVICE Real core_slope(double core) {
  const Real inverse = rsqrt(Number<Real>(core * core)).raw;
  return 2 * inverse * inverse;
}

/// The factor on a pair's term: 1 from the core's radius on, and 0 within 0.71 of it. It has no
/// jump, so passes that round r differently still agree on it (docs/fmm-method.md).
template <class N>
FARFOLD_HOST_DEVICE N core_share(const N& square, const N& slope) {
  const N share = square * slope - 1;
  return where_positive(share, min(share, 1));
}

/// Calls `visit(source, r, apart, factor)` for the pairs of a target in a job's list.
template <class Mode, class Visit>
FARFOLD_HOST_DEVICE void for_each_listed(const DirectJob& job, std::int32_t target,
                                         const Visit& visit) {
  using Real = typename Mode::Real;
  const PairList& list = job.list;
  const std::int32_t own = job.own_sources != nullptr ? job.own_sources[target] : target;
  const std::int32_t row = list.rows != nullptr ? list.rows[own] : own;
  const double core = job.target_cores != nullptr ? job.target_cores[target] : 0;
  const auto* const x = Mode::point(job.targets, target);
  for (std::int64_t at = list.offsets[row], end = list.offsets[row + 1]; at < end; ++at) {
    const auto [source, image, kind] = list.sources[at];
    const bool is_taken = list.taken == PairKind::all || list.taken == kind;
    const bool is_moved = image[0] != 0 || image[1] != 0 || image[2] != 0;
    double lever = list.lever.share_of(image);
    if (!is_taken || lever == 0 || (job.exclude_self && source == own)) continue;
    Number<Real> r[3];
    bool apart = false;
    for (int axis = 0; axis < 3; ++axis) {
      double shift = 0;
      for (int i = 0; i < 3 && is_moved; ++i) shift += image[i] * list.lattice[i][axis];
      const double gap = (x[axis] - Mode::point(job.sources, source)[axis]) - shift;
      if (axis == list.lever.axis) lever *= list.lever.whole ? gap : shift;
      apart |= gap != 0;
      r[axis] = gap;
    }
    const double share =
        core != 0 && apart ? core_share(square_of(r), Number<Real>(core_slope<Real>(core))).raw : 1;
    const double scale = list.scales != nullptr ? list.scales[at] : list.scale;
    const double factor = lever * (scale * (list.scales_faded ? share : 1) - share);
    if (factor != 0) visit(source, r, apart, static_cast<Real>(factor));
  }
}

/// A functor of the squared distance, rather than of x, y and z.
template <class Functor>
inline constexpr bool is_radial = requires(const Functor& f, Number<double> s) { f(s); };

/// The Pair of a scalar functor, for the potential of one right-hand side of charges.
template <class Functor>
struct FunctorPair {
  static constexpr int inputs = 1, outputs = 1;

  template <class N>
  FARFOLD_HOST_DEVICE void add(const N (&r)[3], const N& square, const N* in, N* sums) const {
    if constexpr (is_radial<Functor>) {
      sums[0] += in[0] * functor(square);
    } else {
      sums[0] += in[0] * functor(r[0], r[1], r[2]);
    }
  }

  Functor functor;
};

}  // namespace farfold::detail
