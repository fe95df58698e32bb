#include "load/simulations.hpp"

#include <algorithm>
#include <numbers>

namespace farfold::test {
namespace {

using Rows = std::array<Point, 3>;

/// To a multiple of about a millionth of `unit`. Sums of such values are exact.
double shortened(double value, double unit) {
  const int shift = 20 - std::ilogb(unit);
  return std::ldexp(std::round(std::ldexp(value, shift)), -shift);
}

Point combined(const Point& counts, const Rows& rows) {
  Point sum{};
  for (int i = 0; i < 9; ++i) sum[i % 3] += counts[i / 3] * rows[i / 3][i % 3];
  return sum;
}

Rows periods_of(const DrawnCell& cell) {
  Rows rows{};
  for (int a = 0; a < 3; ++a) rows[a] = cell.repeats[a] ? cell.sides[a] : Point{};
  return rows;
}

/// Sides of 1 to 2.
Rows draw_shape(Draw& draw) {
  const int kind = draw.weighted({1, 2, 1, 1, 1, 6});
  draw.note("cell", std::array{"cube", "box", "fcc", "bcc", "hexagonal", "triclinic"}[kind]);
  if (kind == 2) return {{{0, 1, 1}, {1, 0, 1}, {1, 1, 0}}};
  if (kind == 3) return {{{-1, 1, 1}, {1, -1, 1}, {1, 1, -1}}};
  if (kind == 4) return {{{1, 0, 0}, {-0.5, std::numbers::sqrt3 / 2, 0}, {0, 0, draw.scale(1, 2)}}};
  Rows rows{};
  for (int a = 0; a < 3; ++a) {
    rows[a][a] = kind == 0 ? 1 : draw.scale(1, 2);
    for (int b = 0; b < a && kind == 5; ++b) rows[a][b] = rows[b][b] * uniform(draw.random) / 2;
  }
  return rows;
}

/// In a random plane, which changes the handedness.
void mirror(Draw& draw, Rows& rows) {
  const Point n = uniform_point(draw.random);
  for (Point& row : rows) {
    const double along =
        (row[0] * n[0] + row[1] * n[1] + row[2] * n[2]) / (n[0] * n[0] + n[1] * n[1] + n[2] * n[2]);
    row = moved({n}, -2 * along, row)[0];
  }
}

void choose_basis(Draw& draw, DrawnCell& cell) {
  for (Point& side : cell.sides) {
    for (double& x : side) x = shortened(x, cell.extent);
  }
  Rows rows = periods_of(cell);
  const int most = draw.note("unreduced", std::array{0, 2, 20}[draw.weighted({6, 3, 1})]);
  for (int i = 0; i < 4; ++i) {
    const int a = draw.between(0, 2);
    const int b = (a + draw.between(1, 2)) % 3;
    if (cell.repeats[a]) rows[a] = moved({rows[b]}, draw.between(-most, most), rows[a])[0];
  }
  cell.period = rows;
}

bool has_one_nearest_image(const Point& target, const Point& source, const DrawnCell& cell) {
  const Period period = periods_of(cell);
  const Point r = nearest_image(target, source, period);
  for (int i = 0; i < 6; ++i) {
    Point beside = r;
    beside[i / 2] += (i % 2 == 0 ? 1e-3 : -1e-3) * cell.extent;
    if (nearest_image(beside, {}, period) != beside) return false;
  }
  return true;
}

}  // namespace

Points DrawnCell::filled(Points points) const {
  for (Point& point : points) point = combined(moved({point}, 1 / extent)[0], sides);
  return points;
}

DrawnCell draw_cell(Draw& draw, double extent, const std::array<bool, 3>& repeats,
                    double most_elongation) {
  DrawnCell cell{draw_shape(draw), repeats, shortened(extent, extent), {}};
  const double elongation =
      draw.note("elongation", draw.chance(0.25) ? draw.scale(1, most_elongation) : 1);
  const int kept = draw.between(0, 2);
  for (int a = 0; a < 3; ++a) {
    const bool grows = a != kept && (a == (kept + 1) % 3 || draw.chance(0.5));
    cell.sides[a] = moved({cell.sides[a]}, cell.extent * (grows ? elongation : 1))[0];
  }
  for (int i = draw.note("mirrors", draw.weighted({2, 1, 1})); i > 0; --i) mirror(draw, cell.sides);
  choose_basis(draw, cell);
  return cell;
}

DrawnCell strained(Draw& draw, DrawnCell cell) {
  const double size = draw.note("strain", draw.scale(1e-5, 0.03));
  const bool shears = draw.note("shears", draw.chance(0.5));
  Rows map{};
  for (int i = 0; i < 9; ++i) {
    const double change = size * uniform(draw.random);
    map[i / 3][i % 3] = i % 4 == 0 ? 1 + change : shears ? change : 0;
  }
  for (Point& side : cell.sides) side = combined(side, map);
  choose_basis(draw, cell);
  return cell;
}

Points scattered(Draw& draw, const DrawnCell& cell, Points points) {
  const Rows periods = periods_of(cell);
  for (Point& point : points) {
    Point counts{};
    for (double& count : counts) count = draw.between(-2, 2);
    point = moved({point}, 1, combined(counts, periods))[0];
  }
  return points;
}

DrawnExclusions draw_exclusions(Draw& draw, const Points& points, const DrawnCell& cell,
                                PairRules& rules) {
  constexpr std::array scales = {0.0, 0.5, 1 / 1.2, 1.0, 2.0};
  const auto draw_scale = [&] { return scales[draw.weighted({6, 1, 1, 0.5, 0.5})]; };
  const bool one_scale = draw.note("one_scale", draw.chance(0.6));
  DrawnExclusions drawn{{}, Values(one_scale ? 1 : 0, draw_scale())};
  const int count = static_cast<int>(points.size());
  const auto add = [&](int i, int j) {
    if (i == j || j >= count || !has_one_nearest_image(points[i], points[j], cell)) return;
    const double scale =
        rules.scales[i].emplace(j, one_scale ? drawn.scales[0] : draw_scale()).first->second;
    rules.scales[j][i] = scale;
    if (draw.chance(0.5)) std::swap(i, j);
    drawn.pairs.push_back({i, j});
    if (!one_scale) drawn.scales.push_back(scale);
  };

  // A molecule's atoms follow each other. In a cloud, such points are far apart.
  const int chain = draw.note("chain", draw.between(0, 4));
  const int far = draw.note("far", draw.chance(0.5) ? static_cast<int>(draw.scale(1, count)) : 1);
  const int hub = draw.note("hub", draw.chance(0.15) ? draw.between(1, count) : 0);
  for (int i = 0; i < count * chain; ++i) add(i / chain, i / chain + 1 + i % chain);
  for (int i = 0; i < far; ++i) add(draw.between(0, count - 1), draw.between(0, count - 1));
  for (int j = 0; j < hub; ++j) add(count / 2, j);
  add(0, count - 1);  // which may coincide
  return drawn;
}

Values draw_radii(Draw& draw, std::size_t points, const DrawnCell& cell) {
  const double spacing = cell.extent / std::cbrt(static_cast<double>(points));
  const double most =
      std::min(draw.note("radius", draw.scale(0.05, 3)) * spacing, 0.4 * cell.extent);
  const double spread = draw.note("spread", draw.chance(0.2) ? 1 : draw.scale(1, 1000));
  const double zeros = draw.note("zeros", draw.chance(0.2) ? 0.5 : 0);
  Values radii(points);
  for (double& radius : radii) radius = draw.chance(zeros) ? 0 : most / draw.scale(1, spread);
  for (int i = draw.note("wide", draw.chance(0.3) ? draw.between(1, 5) : 0); i > 0; --i)
    radii[draw.random() % points] = cell.extent * draw.scale(0.1, 2);
  for (double& radius : radii) radius = shortened(radius, cell.extent);
  return radii;
}

}  // namespace farfold::test
