#include "lattice/table.hpp"

#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "physics/evaluate.hpp"
#include "physics/strain_entry.hpp"

namespace farfold::detail {
namespace {

/// Gives `axis` one sample for each distinct difference of nodes, and returns their places.
std::vector<std::int32_t> sample_axis(LatticeAxis& axis, int span, int order, bool mirrors) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  std::map<std::tuple<int, int, int>, std::int32_t> known;
  const auto place = [&](int cells, int target, int source) {
    if (axis.period != 0 && 2 * std::abs(cells) > axis.period) {
      cells -= cells > 0 ? axis.period : -axis.period;
    }
    const bool mirrored = mirrors && (cells < 0 || (cells == 0 && target < source));
    if (mirrored) {
      cells = -cells;
      std::swap(target, source);
    }
    // The nodes are symmetric.
    if (target == source) target = source = 0;
    std::tie(target, source) =
        std::min(std::pair(target, source), std::pair(order - 1 - source, order - 1 - target));
    const auto [found, is_new] = known.try_emplace({cells, target, source}, known.size());
    if (is_new) {
      axis.samples.push_back({cells, (cells + (nodes[target] - nodes[source]) / 2) * axis.width});
    }
    return 2 * found->second + (mirrored ? 1 : 0);
  };
  std::vector<std::int32_t> places;
  for (int cells = 1 - span; cells < span; ++cells) {
    for (int pair = 0; pair < order * order; ++pair) {
      places.push_back(place(cells, pair / order, pair % order));
    }
  }
  return places;
}

}  // namespace

LatticeTable make_lattice_table(const Operators& operators, const TopGrid& top, LatticeSum sum) {
  if (operators.root_width() == 0) {
    fail(ErrorCode::unsupported, "the lists have a period, but operators from matrices have no ",
         "kernel to sum over the images");
  }
  const Kernel& kernel = operators.kernel();
  const double width = std::ldexp(operators.root_width(), -top.level);
  require_lattice_sum(kernel, width, top.periods, operators.tolerance());

  LatticeTable table{};
  LatticeGrid grid;
  int odd_kernel = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const Parity parity = kernel.traits().parity[axis];
    if (parity == Parity::odd) odd_kernel |= 4 >> axis;
    grid[axis] = {width, top.periods[axis], {}};
    table.places[axis] =
        sample_axis(grid[axis], top.spans[axis], operators.order(), parity != Parity::none);
    table.samples[axis] = static_cast<std::int32_t>(grid[axis].samples.size());
  }
  const KernelShape& shape = KernelAccess::shape(kernel);
  for (int entry = 0; entry < shape.entries(); ++entry) {
    table.odd_axes.push_back(odd_kernel ^ shape.target_parity[entry / shape.sources] ^
                             shape.source_parity[entry % shape.sources]);
  }
  if (sum == LatticeSum::strain) {
    table.odd_axes.resize(9);
    for (int i = 0; i < 9; ++i) {
      table.odd_axes[strain_entry(i / 3, i % 3)] = odd_kernel ^ (4 >> i / 3) ^ (4 >> i % 3);
    }
  }
  require_capacity(Device::cpu(),
                   static_cast<double>(points_of(grid) * table.odd_axes.size()) * sizeof(double),
                   "the lattice operators");
  table.values = lattice_sum(kernel, grid, operators.tolerance(), sum);
  return table;
}

}  // namespace farfold::detail
