#include "fmm/periodic_sums.hpp"

#include <utility>

#include "../../bench/fmm/ewald.hpp"

namespace farfold::test {

Fields ewald_laplace(const Period& period, const Points& sources, const Values& charges,
                     const Points& targets) {
  const auto [potential, gradient] = ewald::laplace({period.vectors(), sources, charges, targets});
  return {potential, gradient};
}

Fields ewald_stokeslet(const Period& period, const Points& points, const Values& forces) {
  const auto [potential, gradient] = ewald::stokeslet({period.vectors(), points, forces, points});
  return {potential, gradient};
}

Fields sum_of_copies(const Kernel& kernel, const Period& period, int images, Problem problem,
                     const Values& charges, const Values& dipoles) {
  const auto& rows = period.vectors();
  const auto reach = [&](int axis) { return rows[axis] == Point{} ? 0 : images; };
  const Points points = std::exchange(problem.sources, {});
  if (!problem.targets) problem.targets = points;
  Values all_charges;
  Values all_dipoles;
  for (const Point& counts : lattice(2 * reach(0), 2 * reach(1), 2 * reach(2))) {
    Point shift{};
    for (int i = 0; i < 9; ++i) shift[i % 3] += (counts[i / 3] - reach(i / 3)) * rows[i / 3][i % 3];
    const Points image = moved(points, 1, shift);
    problem.sources.insert(problem.sources.end(), image.begin(), image.end());
    all_charges.insert(all_charges.end(), charges.begin(), charges.end());
    all_dipoles.insert(all_dipoles.end(), dipoles.begin(), dipoles.end());
  }
  return sum_directly<double>(Device::cpu(), kernel, problem, all_charges, all_dipoles);
}

Values sum_over_images(const Kernel& kernel, const Period& period, int images, const Points& points,
                       const Values& charges) {
  return sum_of_copies(kernel, period, images, {points}, charges).potential;
}

}  // namespace farfold::test
