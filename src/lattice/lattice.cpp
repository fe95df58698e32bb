#include "lattice/lattice.hpp"

#include <algorithm>
#include <cfloat>
#include <vector>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

/// A lattice vector, and how far the rounding of the given ones may have moved it.
struct Side {
  std::array<long double, 3> vector;
  long double doubt;

  [[nodiscard]] long double dot(const Side& other) const {
    return vector[0] * other.vector[0] + vector[1] * other.vector[1] + vector[2] * other.vector[2];
  }
  [[nodiscard]] long double square() const { return dot(*this); }
  [[nodiscard]] Side minus(long double count, const Side& other) const {
    Side result = {vector, doubt + std::abs(count) * other.doubt};
    for (int i = 0; i < 3; ++i) result.vector[i] -= count * other.vector[i];
    return result;
  }
};

/// The shortest that multiples of `a` and `b`, which are reduced, can make of `c`.
Side reduced_by(const Side& c, const Side& a, const Side& b) {
  const long double along_b = (c.dot(b) * a.square() - c.dot(a) * a.dot(b)) /
                              (a.square() * b.square() - a.dot(b) * a.dot(b));
  Side best = c;
  for (const int step : {0, -1, 1}) {
    Side other = c.minus(std::round(along_b) + step, b);
    other = other.minus(std::round(other.dot(a) / a.square()), a);
    if (other.square() < best.square()) best = other;
  }
  return best;
}

/// The greedy reduction, which is Minkowski's in up to three dimensions. Ties stay as they are.
void reduce(std::vector<Side>& sides) {
  const auto shortens = [](Side& side, const Side& other) {
    if (other.square() >= (1 - 1e-12L) * side.square()) return false;
    side = other;
    return true;
  };
  for (bool changed = true; changed;) {
    std::ranges::stable_sort(sides, {}, &Side::square);
    if (std::ranges::any_of(
            sides, [](const Side& side) { return std::sqrt(side.square()) <= 8 * side.doubt; })) {
      fail(ErrorCode::invalid_argument, "period is singular: its vectors that are not 0 lie ",
           sides.size() == 2 ? "along one line" : "in one plane", ", to rounding");
    }
    if (sides.size() < 2) return;
    const Side& first = sides[0];
    changed = shortens(sides[1],
                       sides[1].minus(std::round(sides[1].dot(first) / first.square()), first)) ||
              (sides.size() == 3 && shortens(sides[2], reduced_by(sides[2], first, sides[1])));
  }
}

std::vector<Side> sides_of(const Period& period) {
  std::vector<Side> sides;
  for (int row = 0; row < 3; ++row) {
    const Point& vector = period.vectors()[row];
    if (period.is_lengths() && !(std::isfinite(period[row]) && period[row] >= 0)) {
      fail(ErrorCode::invalid_argument, "period[", row, "] is ", period[row],
           ", but must be finite and not negative");
    }
    for (int i = 0; i < 3; ++i) {
      if (std::isfinite(vector[i])) continue;
      fail(ErrorCode::invalid_argument, "period[", row, "][", i, "] is ", vector[i],
           ", but must be finite");
    }
    const double length = std::hypot(vector[0], vector[1], vector[2]);
    if (length == 0) continue;
    check_extent(length, "a period is ");
    sides.push_back({{vector[0], vector[1], vector[2]}, DBL_EPSILON / 2 * length});
  }
  return sides;
}

/// The axis that a vector lies along, to rounding, or -1.
int axis_of(const Side& side) {
  for (int axis = 0; axis < 3; ++axis) {
    const long double across = std::hypot(side.vector[(axis + 1) % 3], side.vector[(axis + 2) % 3]);
    if (across <= 2 * DBL_EPSILON * std::abs(side.vector[axis])) return axis;
  }
  return -1;
}

Point over(Point x, double divisor) {
  for (double& value : x) value /= divisor;
  return x;
}

Point unit(const Point& x) { return over(x, std::hypot(x[0], x[1], x[2])); }

}  // namespace

// The near field takes that power.
void check_extent(double width, std::string_view subject) {
  constexpr double least = 1e-90;
  constexpr double most = 1e100;
  if (least <= width && width <= most) return;
  fail(ErrorCode::invalid_argument, subject, width, ", but the limits are ", least, " and ", most,
       ": change their unit");
}

Lattice::Lattice(const Period& period) {
  std::vector<Side> sides = sides_of(period);
  if (sides.empty()) return;
  reduce(sides);
  const auto ratio = static_cast<double>(std::sqrt(sides.back().square() / sides[0].square()));
  if (ratio > most_elongation) {
    fail(ErrorCode::unsupported, "the sides of the reduced cell differ by ", ratio,
         " to 1, but the limit is ", most_elongation);
  }
  is_aligned = std::ranges::all_of(sides, [](const Side& side) { return axis_of(side) >= 0; });
  for (int row = 0; const Side& side : sides) {
    const int axis = is_aligned ? axis_of(side) : row++;
    repeats[axis] = true;
    const auto rounding = DBL_EPSILON / 2 * std::sqrt(side.square());
    skew = std::max(skew, static_cast<double>(side.doubt / rounding));
    for (int i = 0; i < 3; ++i) {
      const auto value = static_cast<double>(side.vector[i]);
      vectors[axis][i] = !is_aligned ? value : i == axis ? std::abs(value) : 0;
    }
  }
  if (!is_aligned && !repeats[1]) {
    Point least{};
    least[std::ranges::min({0, 1, 2}, {}, [&](int i) { return std::abs(vectors[0][i]); })] = 1;
    vectors[1] = unit(cross(vectors[0], least));
  }
  if (!is_aligned && !repeats[2]) vectors[2] = unit(cross(vectors[0], vectors[1]));
  complete();
}

void Lattice::complete() {
  for (int axis = 0; axis < 3; ++axis) {
    const Point normal = unit(cross(vectors[(axis + 1) % 3], vectors[(axis + 2) % 3]));
    duals[axis] = over(normal, dot(normal, vectors[axis]));
  }
  gauge = shortest();
  inradius_square = std::pow(gauge / 2, 2);
}

Point Lattice::lengths() const {
  Point all{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto [x, y, z] = vectors[axis];
    all[axis] = !repeats[axis] ? 0 : is_aligned ? vectors[axis][axis] : std::hypot(x, y, z);
  }
  return all;
}

double Lattice::shortest() const {
  double least = std::ranges::max(lengths());
  for (const double length : lengths()) least = length == 0 ? least : std::min(least, length);
  return least;
}

}  // namespace farfold::detail
