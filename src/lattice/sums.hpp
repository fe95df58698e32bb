#pragma once

// The lattice kernel: the periodic kernel, less the images whose cells touch (docs/periodic.md).

#include <array>
#include <cstdlib>
#include <vector>

#include "farfold/kernel.hpp"
#include "lattice/lattice.hpp"

namespace farfold::detail {

/// Displacements along one axis, from a source in one top cell to a target in another.
struct LatticeAxis {
  struct Sample {
    int cells;  ///< the target's cell minus the source's
    double distance;
  };

  double width;  ///< of a cell
  int period;    ///< in cells, or 0
  std::vector<Sample> samples;

  [[nodiscard]] double distance(const Sample& sample, int image) const {
    return sample.distance + image * period * width;
  }
  [[nodiscard]] bool touches(const Sample& sample, int image) const {
    return std::abs(sample.cells + image * period) <= 1;
  }
};

using LatticeGrid = std::array<LatticeAxis, 3>;

inline std::size_t points_of(const LatticeGrid& grid) {
  return grid[0].samples.size() * grid[1].samples.size() * grid[2].samples.size();
}

enum class LatticeSum {
  kernel,
  /// Of r[a] dK/dr[b], for a real scalar kernel with a formula, and as it is under any anisotropy.
  /// That is the derivative of the kernel's sum by a strain of r and the cell.
  strain,
};

/// [target component][source component][x][y][z], or [`strain_entry`][x][y][z].
/// @throws Error `unsupported` if the kernel has no such sum.
std::vector<double> lattice_sum(const Kernel& kernel, const LatticeGrid& grid, double tolerance,
                                LatticeSum sum = LatticeSum::kernel);

/// Throws as `lattice_sum` would for such cells, but quickly.
void require_lattice_sum(const Kernel& kernel, double width, const std::array<int, 3>& periods,
                         double tolerance);

/// Likewise for any cell, as if its sides were all the shortest.
void require_lattice_sum(const Kernel& kernel, const Lattice& lattice, double tolerance);

/// Of those that are not 0.
double shortest_period(const std::array<double, 3>& period);

/// Whether the sum over images exists for neutral charges alone.
bool needs_neutral_charges(const Kernel& kernel);

/// exp(-kappa r) / r for kappa >= 0, or the stokeslet, to rounding.
std::vector<double> sum_by_gaussians(LatticeGrid grid, double kappa, bool stokeslet,
                                     LatticeSum sum);

/// Adds shells of images until the rest is well under the tolerance.
std::vector<double> sum_by_images(const Kernel& kernel, const LatticeGrid& grid, double tolerance);

}  // namespace farfold::detail
