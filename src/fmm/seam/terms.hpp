#pragma once

// What the pairs across the faces of a tiled box add to a virial, as terms for `VirialSum::add`.

#include <cmath>
#include <cstdint>

#include "fmm/arrays/virial_steps.hpp"
#include "fmm/seam/faces.hpp"
#include "folding.hpp"
#include "physics/strain_entry.hpp"
#include "team.hpp"

namespace farfold::detail {

/// Adds the term of pairs whose sources are images a period up along an axis. `pull` is the sum of
/// charge times gradient that they give their targets.
FARFOLD_HOST_DEVICE inline void add_crossing(const Point& period, int axis, Point pull,
                                             const Scale* scale, VirialTerms& terms) {
  for (double& part : pull) part = unscaled(part, scale);
  terms.add(1, {axis == 0 ? period[0] : 0, axis == 1 ? period[1] : 0, axis == 2 ? period[2] : 0},
            pull);
}

/// An item is one of `Faces::groups`.
template <class Real>
struct NearCrossing {
  const TargetGroup* groups;
  const std::uint8_t* faces;
  const Real* charges;
  const Field<Real>* fields;
  Point period;
  double share;
  const Scale* scale;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t item, VirialTerms& terms) const {
    const TargetGroup group = groups[item];
    Point pull{};
    for (int i = 0; i < group.targets; ++i) {
      const double charge = share * side_of(faces[item]) * charges[group.first_target + i];
      const Field<Real> field = fields[group.first_output + i];
      for (int b = 0; b < 3; ++b) pull[b] += charge * field.values[1 + b];
    }
    add_crossing(period, faces[item] / 2, pull, scale, terms);
  }
};

/// A tree's cells, with the means to differentiate their locals. A cell's multipoles are charges at
/// its nodes that feel the same total force from a polynomial as its points do.
template <class Real>
struct NodeForces {
  int order;
  const Real* slopes;  ///< [i][j]: of the polynomial of node j, at node i
  const Parent* parents;
  const std::int32_t* cells;
  const Real* multipoles;
  Point root_sides;

  /// An item is a line of nodes along z, as [box][x][y].
  struct Line {
    std::int32_t box;
    int x, y;
  };

  [[nodiscard]] FARFOLD_HOST_DEVICE Line line_of(std::int64_t item) const {
    const std::int64_t box = item / (order * order);
    const auto rest = static_cast<int>(item - box * order * order);
    return {static_cast<std::int32_t>(box), rest / order, rest % order};
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Point half_widths(int level) const {
    const double share = 0.5 / static_cast<double>(std::int64_t{1} << level);
    return {root_sides[0] * share, root_sides[1] * share, root_sides[2] * share};
  }

  /// Calls `take(z, multipole, gradient)` along a line of a cell, whose half width is the unit.
  template <class Take>
  FARFOLD_HOST_DEVICE void each(std::int64_t cell, const Real* locals, Line line,
                                const Take& take) const {
    const int p = order;
    const Real* const charges = multipoles + ((cell * p + line.x) * p + line.y) * p;
    for (int z = 0; z < p; ++z) {
      Real slope[3] = {};
      for (int j = 0; j < p; ++j) {
        slope[0] += slopes[line.x * p + j] * locals[(j * p + line.y) * p + z];
        slope[1] += slopes[line.y * p + j] * locals[(line.x * p + j) * p + z];
        slope[2] += slopes[z * p + j] * locals[(line.x * p + line.y) * p + j];
      }
      take(z, double{charges[z]}, Point{slope[0], slope[1], slope[2]});
    }
  }
};

/// The boxes are those of `Faces::families`.
template <class Real>
struct FarCrossing {
  NodeForces<Real> tree;
  const FaceFamily* families;
  const Real* locals;  ///< [box]
  Point period;
  int side;
  const Scale* scale;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t item, VirialTerms& terms) const {
    const auto line = tree.line_of(item);
    const auto [family, axis] = families[line.box / 8];
    const std::int32_t cell = tree.cells[8 * family + line.box % 8];
    if (cell < 0) return;
    Point pull{};
    tree.each(cell, locals + std::int64_t{line.box} * tree.order * tree.order * tree.order, line,
              [&](int /*z*/, double charge, const Point& gradient) {
                for (int b = 0; b < 3; ++b) pull[b] += charge * gradient[b];
              });
    const Point half = tree.half_widths(tree.parents[family].level);
    for (int b = 0; b < 3; ++b) pull[b] /= side * half[b];
    add_crossing(period, axis, pull, scale, terms);
  }
};

/// Takes the moments of the lattice kernel's forces out again, since `TopStrain` has all of its
/// virial. It also fills the `grid` for that. The boxes are those of the top cells' level.
template <class Real>
struct TopMoments {
  NodeForces<Real> tree;
  std::int32_t first_box;
  const Real* locals;  ///< [cell]
  double nodes[widest_axis];
  Point origin;
  const Point* centre;
  const Scale* scale;
  double* grid;  ///< [x][y][z]: the multipoles of all top cells
  int grid_y, grid_z;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t item, VirialTerms& terms) const {
    const auto line = tree.line_of(item);
    const std::int32_t box = first_box + line.box;
    const std::int32_t cell = tree.cells[box];
    if (cell < 0) return;
    const int p = tree.order;
    const Cell place = tree.parents[box / 8].child(box % 8);
    const Point half = tree.half_widths(static_cast<int>(place.level));
    const auto lever = [&](int axis, std::int64_t steps, int node) {
      return origin[axis] - (*centre)[axis] +
             (2 * static_cast<double>(steps) + 1 + nodes[node]) * half[axis];
    };
    double* const charges =
        grid + ((place.x * p + line.x) * grid_y + place.y * p + line.y) * grid_z + place.z * p;
    tree.each(cell, locals + std::int64_t{cell} * p * p * p, line,
              [&](int z, double charge, Point gradient) {
                charges[z] = charge;
                for (int b = 0; b < 3; ++b) {
                  gradient[b] = unscaled(charge * gradient[b] / half[b], scale);
                }
                terms.add(
                    1, {lever(0, place.x, line.x), lever(1, place.y, line.y), lever(2, place.z, z)},
                    gradient);
              });
  }
};

/// Two nodes of the top cells along one axis, as their offsets in the grid.
struct NodePair {
  std::int32_t target, source;
};

/// The virial of the lattice kernel between all nodes of the top cells. Pairs of lines along z that
/// share a line of the table are summed first. An item is a place of `LatticeTable` along x, one
/// along y, and `z_run` of the targets' nodes along z.
struct TopStrain {
  /// So many sources are taken at once. The grid has as many zeros after its end.
  static constexpr int width = 14;

  const double* grid;
  int samples[3];
  const std::int32_t* begins[2];  ///< [axis][place]: its first pair
  const NodePair* pairs[2];
  int z_nodes, z_run;
  const std::int32_t* z_places;  ///< [target][source]
  /// Each pair along x stands for its reverse too.
  bool halved;
  int entries;
  const double* values;
  std::uint8_t odd_axes[VirialTerms::entries];
  double factor;
  const Scale* scale;

  [[nodiscard]] std::int64_t items() const {
    return std::int64_t{4} * samples[0] * samples[1] * (z_nodes / z_run);
  }

  FARFOLD_HOST_DEVICE void operator()(std::int64_t item, VirialTerms& terms) const {
    const int first_z = static_cast<int>(item % (z_nodes / z_run)) * z_run;
    const int x = static_cast<int>(item / (z_nodes / z_run)) / (2 * samples[1]);
    const int y = static_cast<int>(item / (z_nodes / z_run)) % (2 * samples[1]);
    if (begins[0][x] == begins[0][x + 1] || begins[1][y] == begins[1][y + 1]) return;
    const std::int64_t size = std::int64_t{samples[0]} * samples[1] * samples[2];
    const double* const line = values + (std::int64_t{x / 2} * samples[1] + y / 2) * samples[2];
    double sums[VirialTerms::entries] = {};
    for (int target = first_z; target < first_z + z_run; ++target) {
      for (int first = 0; first < z_nodes; first += width) {
        double products[width] = {};
        correlate(x, y, target, first, products);
        FARFOLD_UNROLL
        for (int k = 0; k < width; ++k) {
          if (first + k == z_nodes) break;
          const std::int32_t z = z_places[target * z_nodes + first + k];
          const double if_odd = (1 - 2 * (z & 1)) * products[k];
          FARFOLD_UNROLL_INNERMOST
          for (int e = 0; e < VirialTerms::entries; ++e) {
            if (e == entries) break;
            sums[e] += line[e * size + z / 2] * ((odd_axes[e] & 1) != 0 ? if_odd : products[k]);
          }
        }
      }
    }
    FARFOLD_UNROLL
    for (int i = 0; i < VirialTerms::entries; ++i) {
      const int e = strain_entry(i / 3, i % 3);
      const double sum = e < entries ? sums[e] : sums[strain_entry(i % 3, i / 3)];
      const bool flips = sign_flips(4 * (x & 1) + 2 * (y & 1), odd_axes[e]);
      terms.values[i] += unscaled(factor * (flips ? -sum : sum), scale);
    }
  }

 private:
  FARFOLD_HOST_DEVICE void correlate(int x, int y, int target, int first_source,
                                     double (&products)[width]) const {
    for (int i = begins[0][x]; i < begins[0][x + 1]; ++i) {
      const NodePair along_x = pairs[0][i];
      const double count = halved && along_x.target != along_x.source ? 2 : 1;
      for (int j = begins[1][y]; j < begins[1][y + 1]; ++j) {
        const double charge = count * grid[along_x.target + pairs[1][j].target + target];
        const double* const sources = grid + along_x.source + pairs[1][j].source + first_source;
        FARFOLD_UNROLL_INNERMOST
        for (int k = 0; k < width; ++k) products[k] += charge * sources[k];
      }
    }
  }
};

}  // namespace farfold::detail
