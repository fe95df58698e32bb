#include "lattice/sums.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "physics/evaluate.hpp"
#include "physics/traced.hpp"

namespace farfold::detail {
namespace {

/// Past this many decay lengths a cell, a few shells of images are more accurate than Gaussians.
constexpr double steepest_yukawa = 8;
/// Below this many a period, the mean of the images drowns all else.
constexpr double flattest_yukawa = 1e-4;

KernelShape base_shape(const Kernel& kernel) {
  const auto anisotropy = KernelAccess::anisotropy(kernel);
  return KernelAccess::shape(anisotropy ? anisotropy->base : kernel);
}

/// The grid as the kernel under any anisotropy sees it.
LatticeGrid base_grid(const Kernel& kernel, LatticeGrid grid) {
  const auto anisotropy = KernelAccess::anisotropy(kernel);
  for (int axis = 0; anisotropy && axis < 3; ++axis) {
    const auto& row = anisotropy->matrix[axis];
    if (row[(axis + 1) % 3] != 0 || row[(axis + 2) % 3] != 0) {
      fail(ErrorCode::unsupported, "kernel '", kernel.traits().name,
           "' has an anisotropy that is not diagonal, so it cannot have a period");
    }
    grid[axis].width *= row[axis];
    for (LatticeAxis::Sample& sample : grid[axis].samples) sample.distance *= row[axis];
  }
  return grid;
}

std::vector<double> sum_decaying(const Kernel& kernel, const LatticeGrid& grid, double tolerance,
                                 LatticeSum sum) {
  if (sum == LatticeSum::kernel) return sum_by_images(kernel, grid, tolerance);
  const auto anisotropy = KernelAccess::anisotropy(kernel);
  return sum_by_images(strain_of(anisotropy ? anisotropy->base : kernel), base_grid(kernel, grid),
                       tolerance);
}

std::vector<double> sum_yukawa(const Kernel& kernel, const LatticeGrid& grid, double tolerance,
                               LatticeSum sum) {
  const double kappa = base_shape(kernel).kappa;
  const LatticeGrid base = base_grid(kernel, grid);
  bool steep = true;
  for (const LatticeAxis& axis : base) {
    const double decay = kappa * std::abs(axis.width);
    if (axis.period == 0) continue;
    steep = steep && decay * axis.period > steepest_yukawa;
    if (decay * axis.period >= flattest_yukawa) continue;
    fail(ErrorCode::unsupported, "kappa times a period is ", decay * axis.period,
         ", but must be at least ", flattest_yukawa, ": use laplace");
  }
  return steep ? sum_decaying(kernel, grid, tolerance, sum)
               : sum_by_gaussians(base, kappa, false, sum);
}

}  // namespace

double shortest_period(const std::array<double, 3>& period) {
  double shortest = std::ranges::max(period);
  for (const double length : period) shortest = length == 0 ? shortest : std::min(shortest, length);
  return shortest;
}

bool needs_neutral_charges(const Kernel& kernel) {
  return base_shape(kernel).family == Family::laplace;
}

std::vector<double> lattice_sum(const Kernel& kernel, const LatticeGrid& grid, double tolerance,
                                LatticeSum sum) {
  const LatticeGrid base = base_grid(kernel, grid);
  if (needs_neutral_charges(kernel)) return sum_by_gaussians(base, 0, false, sum);
  const Family family = base_shape(kernel).family;
  if (family == Family::yukawa) return sum_yukawa(kernel, grid, tolerance, sum);
  if (family == Family::stokeslet) {
    if (std::ranges::count(grid, 0, &LatticeAxis::period) != 0) {
      fail(ErrorCode::unsupported, "period has an open axis, but the stokeslet needs all three");
    }
    return sum_by_gaussians(base, 0, true, sum);
  }
  if (kernel.traits().homogeneity) {
    fail(
        ErrorCode::unsupported, "kernel '", kernel.traits().name,
        "' cannot have a period: only laplace, stokeslet and kernels that decay exponentially can");
  }
  return sum_decaying(kernel, grid, tolerance, sum);
}

void require_lattice_sum(const Kernel& kernel, double width, const std::array<int, 3>& periods,
                         double tolerance) {
  LatticeGrid grid;
  for (int axis = 0; axis < 3; ++axis) {
    grid[axis] = {width, periods[axis], {{0, 0}, {0, 0.9 * width}}};
    if (periods[axis] >= 4) grid[axis].samples.push_back({2, 1.1 * width});
  }
  lattice_sum(kernel, grid, tolerance);
}

void require_lattice_sum(const Kernel& kernel, const Lattice& lattice, double tolerance) {
  const Family family = base_shape(kernel).family;
  if (family == Family::laplace || (family == Family::stokeslet && lattice.periods() == 3)) return;
  const auto cells = [&](int axis) { return lattice.repeats[axis] ? 1 : 0; };
  require_lattice_sum(kernel, lattice.shortest(), {cells(0), cells(1), cells(2)}, tolerance);
}

}  // namespace farfold::detail
