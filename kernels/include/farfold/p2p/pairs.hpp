#pragma once

// One source acting on one target, for the CPU and the GPU. The loops of both take a Pair:
//
//     static constexpr int inputs, outputs;
//     template <class N> void add(const N (&r)[3], const N& square, const N* in, N* sums) const;
//
// It adds what a source's `in` gives at r != 0, whose square is `square`, to a target's `sums`.
// A Pair may also take `square` as a class derived from N, whose `rsqrt` is then already known.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "farfold/p2p/elementary.hpp"
#include "farfold/p2p/job.hpp"

namespace farfold::detail {

/// Rounds on the bits, because GCC 12 drops a conversion to float and back where it vectorises one.
FARFOLD_HOST_DEVICE inline double with_float_digits(double x) {
  constexpr std::uint64_t half = std::uint64_t{1} << 28;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  bits = (bits + half) & ~(2 * half - 1);
  std::memcpy(&x, &bits, sizeof x);
  return x;
}

/// A job's precision as a constant.
template <Precision precision>
struct DirectMode {
  using Real = std::conditional_t<precision == Precision::full, double, float>;
  using Coordinate = std::conditional_t<precision == Precision::single, float, double>;
  /// Values a point: x, y and z, and then perhaps what their rounding left over.
  static constexpr int parts = precision == Precision::detailed ? 6 : 3;

  FARFOLD_HOST_DEVICE static const Coordinate* point(const void* points, std::int64_t index) {
    return static_cast<const Coordinate*>(points) + 3 * index;
  }

  /// Reads a point, with `put(part, value)`.
  template <class Put>
  FARFOLD_HOST_DEVICE static void read(const Coordinate* x, const Coordinate* origin, Put put) {
    for (int axis = 0; axis < 3; ++axis) {
      if constexpr (parts == 3) {
        put(axis, x[axis]);
      } else {
        const double near = settled(Number<double>(x[axis] - origin[axis])).raw;
        const double leading = with_float_digits(near);
        put(axis, static_cast<float>(leading));
        put(3 + axis, static_cast<float>(near - leading));
      }
    }
  }

  FARFOLD_HOST_DEVICE static bool is_periodic(const DirectJob& job) {
    return job.period[0] != 0 || job.period[1] != 0 || job.period[2] != 0;
  }

  /// Moves a source to its image nearest the group's first target.
  FARFOLD_HOST_DEVICE static void wrap(const DirectJob& job, const TargetGroup& group,
                                       Coordinate (&x)[3]) {
    const Coordinate* const anchor = point(job.targets, group.first_target);
    for (int axis = 0; axis < 3; ++axis) {
      const double period = job.period[axis];
      const double gap = static_cast<double>(x[axis]) - anchor[axis];
      if (period == 0 || 2 * std::fabs(gap) <= period) continue;
      // On a GPU a division is a call, which would cost the whole kernel registers.
      const double root = rsqrt(Number<double>(period)).raw;
      x[axis] = static_cast<Coordinate>(x[axis] - period * std::rint(gap * root * root));
    }
  }

  /// The group's target nearest to 0. Measured from there, no target is more than twice as far out
  /// as it was, so an outlier cannot round the others away.
  FARFOLD_HOST_DEVICE static const Coordinate* origin(const DirectJob& job,
                                                      const TargetGroup& group) {
    const Coordinate* first = point(job.targets, group.first_target);
    const auto size = [](const Coordinate* x) { return x[0] * x[0] + x[1] * x[1] + x[2] * x[2]; };
    const Coordinate* nearest = first;
    for (const Coordinate* x = first; parts == 6 && x < first + 3 * group.targets; x += 3) {
      if (size(x) < size(nearest)) nearest = x;
    }
    return nearest;
  }
};

template <class Visit>
auto with_mode(const DirectJob& job, const Visit& visit) {
  if (job.precision == Precision::single) return visit(DirectMode<Precision::single>{});
  if (job.precision == Precision::full) return visit(DirectMode<Precision::full>{});
  return visit(DirectMode<Precision::detailed>{});
}

/// Target minus source.
template <class N>
struct Separation {
  template <int parts>
  FARFOLD_HOST_DEVICE Separation(const N (&target)[parts], const N (&source)[parts]) {
    for (int axis = 0; axis < 3; ++axis) {
      r[axis] = target[axis] - source[axis];
      if constexpr (parts == 6)
        r[axis] = settled(r[axis]) + settled(target[3 + axis] - source[3 + axis]);
    }
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE N square() const {
    return r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
  }
  /// 0 for coincident points alone, where the square would also underflow for close ones.
  [[nodiscard]] FARFOLD_HOST_DEVICE N apart() const { return abs(r[0]) + abs(r[1]) + abs(r[2]); }

  N r[3];
};

/// The source that a target leaves out, or -1.
FARFOLD_HOST_DEVICE inline std::int32_t excluded_source(const DirectJob& job, std::int32_t target) {
  if (!job.exclude_self) return -1;
  return job.own_sources != nullptr ? job.own_sources[target] : target;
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
