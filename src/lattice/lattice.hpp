#pragma once

#include <cmath>
#include <string_view>

#include "core/point_array.hpp"
#include "farfold/period.hpp"

namespace farfold::detail {

FARFOLD_HOST_DEVICE inline double dot(const Point& a, const Point& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

FARFOLD_HOST_DEVICE inline Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

/// Refuses a length whose third power is out of range. `subject` leads up to it in the message.
void check_extent(double width, std::string_view subject);

/// Of a reduced cell's longest side to its shortest. Points may span as many of the shortest along
/// an open axis.
inline constexpr double most_elongation = 5e4;

/// The translations under which space repeats, in a basis that is as short as can be (Minkowski's).
/// Its angles are then from 60 to 120 degrees. Open axes complete it with unit vectors that are
/// normal to the others.
struct Lattice {
  /// Open space.
  Lattice() = default;
  /// @throws Error `invalid_argument` for a cell that is singular or not finite, and `unsupported`
  ///   past `most_elongation`.
  explicit Lattice(const Period& period);

  [[nodiscard]] FARFOLD_HOST_DEVICE int periods() const {
    return int{repeats[0]} + int{repeats[1]} + int{repeats[2]};
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE bool is_set() const { return periods() != 0; }

  /// Of each vector, with 0 for an open axis.
  [[nodiscard]] Point lengths() const;
  /// The distance between the cell's two faces across an axis.
  [[nodiscard]] double height(int axis) const {
    return 1 / std::sqrt(dot(duals[axis], duals[axis]));
  }
  /// No two images of a point are closer.
  [[nodiscard]] double shortest() const;

  /// A point's coordinate in this basis.
  [[nodiscard]] FARFOLD_HOST_DEVICE double fraction(const Point& x, int axis) const {
    return dot(x, duals[axis]);
  }

  /// x, plus so many of each vector.
  [[nodiscard]] FARFOLD_HOST_DEVICE Point shifted(Point x, const Point& counts) const {
    for (int axis = 2; axis >= 0; --axis) {
      for (int i = 0; i < 3; ++i) x[i] = std::fma(counts[axis], vectors[axis][i], x[i]);
    }
    return x;
  }

  /// The counts for `shifted` that make a displacement shortest.
  [[nodiscard]] FARFOLD_HOST_DEVICE Point to_nearest(const Point& r) const {
    Point counts{};
    for (int axis = 0; axis < 3; ++axis) {
      if (repeats[axis]) counts[axis] = -std::rint(fraction(r, axis));
    }
    for (bool improves = !is_aligned; improves;) {
      const Point image = shifted(r, counts);
      double least = dot(image, image);
      if (!(least > inradius_square)) break;
      // In a reduced basis, these steps reach every neighbour of the Wigner-Seitz cell.
      const Point from = counts;
      improves = false;
      for (int step = 0; step < 27; ++step) {
        const int by[3] = {step / 9 - 1, step / 3 % 3 - 1, step % 3 - 1};
        Point other = from;
        for (int axis = 0; axis < 3; ++axis) other[axis] += repeats[axis] ? by[axis] : 0;
        const Point candidate = shifted(r, other);
        if (dot(candidate, candidate) >= least) continue;
        least = dot(candidate, candidate);
        counts = other;
        improves = true;
      }
    }
    return counts;
  }

  bool operator==(const Lattice&) const = default;

  /// If aligned, these are along x, y and z. Otherwise the shortest come first, and open axes last.
  Point vectors[3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  Point duals[3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  bool repeats[3] = {};
  bool is_aligned = true;
  /// A displacement whose square is less is its own nearest image.
  double inradius_square = 0;
  /// By how much reducing the given vectors has magnified their rounding.
  double skew = 1;
  /// With one period, the potential of a net charge tends to 0 at this distance from the line.
  double gauge = 0;

 private:
  void complete();
};

}  // namespace farfold::detail
