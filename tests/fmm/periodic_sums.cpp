#include "fmm/periodic_sums.hpp"

#include <utility>

#include "../../bench/fmm/ewald.hpp"

namespace farfold::test {

Fields ewald_laplace(const Point& period, const Points& sources, const Values& charges,
                     const Points& targets) {
  const auto [potential, gradient] = ewald::laplace({period, sources, charges, targets});
  return {potential, gradient};
}

Fields ewald_stokeslet(const Point& period, const Points& points, const Values& forces) {
  const auto [potential, gradient] = ewald::stokeslet({period, points, forces, points});
  return {potential, gradient};
}

Fields sum_of_copies(const Kernel& kernel, const Point& period, int images, Problem problem,
                     const Values& charges, const Values& dipoles) {
  const auto reach = [&](int axis) { return period[axis] == 0 ? 0 : images; };
  const Points points = std::exchange(problem.sources, {});
  if (!problem.targets) problem.targets = points;
  Values all_charges;
  Values all_dipoles;
  for (const auto& [x, y, z] : lattice(2 * reach(0), 2 * reach(1), 2 * reach(2))) {
    const Points image =
        moved(points, 1,
              {(x - reach(0)) * period[0], (y - reach(1)) * period[1], (z - reach(2)) * period[2]});
    problem.sources.insert(problem.sources.end(), image.begin(), image.end());
    all_charges.insert(all_charges.end(), charges.begin(), charges.end());
    all_dipoles.insert(all_dipoles.end(), dipoles.begin(), dipoles.end());
  }
  return sum_directly<double>(Device::cpu(), kernel, problem, all_charges, all_dipoles);
}

Values sum_over_images(const Kernel& kernel, const Point& period, int images, const Points& points,
                       const Values& charges) {
  return sum_of_copies(kernel, period, images, {points}, charges).potential;
}

}  // namespace farfold::test
