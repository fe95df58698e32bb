#include "distributed/fmm/precision.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "fmm/geometry/wrapping.hpp"
#include "lattice/digits.hpp"

namespace farfold::detail {

void settle_precision(Ranks& ranks, PointLayout& layout, const Sites& given_targets,
                      bool targets_came_as_floats) {
  SharedSpace& space = layout.space;
  const Lattice& lattice = space.lattice();
  // Each is the largest over all ranks.
  enum Slot : std::size_t { any_float, any_double, beyond_float, furthest, slots };
  std::array<double, slots> found{};
  for (const auto& [sites, are_floats] :
       {std::pair{layout.given_sources.get(), layout.sources_came_as_floats},
        {&given_targets, targets_came_as_floats}}) {
    if (!sites->empty()) found[are_floats ? any_float : any_double] = 1;
    if (!lattice.is_set()) continue;
    for (const PointSite& site : *sites) {
      for (const double x : site.x) {
        if (!has_float_digits(x)) found[beyond_float] = 1;
        found[furthest] = std::max(found[furthest], std::abs(x));
      }
    }
  }
  for (double& value : found) value = -value;
  ranks.minimum(found);
  layout.are_floats = found[any_double] == 0;
  if (!lattice.is_set()) return;

  const bool coarse = found[any_float] != 0 || found[beyond_float] == 0;
  space.digits = coarse ? Digits::of_floats : Digits::of_doubles;
  // The margin is for three axes, which may be oblique.
  const double size = std::ranges::max(lattice.lengths()) - 2 * found[furthest];
  space.copy_distance = 16 * copy_rounding(lattice, space.digits) * size;
}

}  // namespace farfold::detail
