#include "fmm/images/shells.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.hpp"

namespace farfold::detail {
namespace {

/// A bin's number shares a key with 31 more bits.
constexpr double most_bins = 0x1p32;
/// What a bin costs on each shell, beside a box.
constexpr double bin_cost = 0.1;
/// The boxes of a shell that one point alone takes.
constexpr double lone_boxes = 8;

/// Forgives the rounding of a quotient that should be whole.
std::int64_t whole_above(double x) { return static_cast<std::int64_t>(std::ceil(x * (1 - 1e-9))); }
std::int64_t whole_below(double x) { return static_cast<std::int64_t>(x * (1 + 1e-9)); }

}  // namespace

Shells::Shells(const UnitCell& cell, const Demands& demands, double width)
    : order(demands.order), in_supercell(demands.block.in_supercell) {
  Point length{}, thickness{};
  BinCounts last{};
  for (int axis = 0; axis < 3; ++axis) {
    bins[axis] = whole_above(cell.lengths[axis] / width);
    length[axis] = cell.lengths[axis] / static_cast<double>(bins[axis]);
    thickness[axis] = cell.heights[axis] / static_cast<double>(bins[axis]);
    bin_width = std::max(bin_width, length[axis]);
    last[axis] = demands.block.cells(axis) * bins[axis];
    has_far_images =
        has_far_images ||
        (cell.repeats[axis] && demands.range > static_cast<double>(last[axis]) * thickness[axis]);
  }
  for (int axis = 0; axis < 3 && !has_far_images; ++axis) {
    const double range = std::max(demands.range, demands.least_gap);
    if (cell.repeats[axis]) last[axis] = std::min(last[axis], whole_above(range / thickness[axis]));
  }
  for (double gap = std::max(bin_width / demands.ratio, demands.least_gap);; gap *= 2) {
    BinCounts& margin = margins.emplace_back();
    const double wanted = std::exchange(gap, INFINITY);
    for (int axis = 0; axis < 3; ++axis) {
      margin[axis] = std::min(last[axis], whole_above(wanted / thickness[axis]));
      if (margin[axis] == last[axis]) continue;
      gap = std::min(gap, static_cast<double>(margin[axis]) * thickness[axis]);
    }
    if (margin == last) return;
    BinCounts& sides = box_sides.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      sides[axis] = std::max<std::int64_t>(whole_below(demands.ratio * gap / length[axis]), 1);
    }
  }
}

Shells Shells::cheapest(const UnitCell& cell, const Demands& demands, std::int64_t points) {
  const auto cost_of = [&](const Shells& shells) {
    return shells.cost(points, std::min(shells.bin_count(), static_cast<double>(points)));
  };
  Shells best(cell, demands, cell.lengths[0]);
  // Each count of bins along the longest side up to 16, and then 8 an octave.
  for (std::int64_t count = 2;; count += 1 + count / 16) {
    Shells finer(cell, demands, cell.lengths[0] / static_cast<double>(count));
    if (finer.bin_count() > most_bins || (count > 4 && cost_of(finer) > 3 * cost_of(best)))
      return best;
    if (cost_of(finer) < cost_of(best)) best = std::move(finer);
  }
}

double Shells::bin_count() const {
  return static_cast<double>(bins[0]) * static_cast<double>(bins[1]) * static_cast<double>(bins[2]);
}

double Shells::cost(std::int64_t points, double occupied) const {
  if (bin_count() > most_bins) return INFINITY;
  double copies = 1;
  for (int axis = 0; axis < 3; ++axis) {
    copies *= 1 + 2 * static_cast<double>(margins[0][axis]) / static_cast<double>(bins[axis]);
  }
  double boxes = bin_cost * occupied;
  for (std::size_t shell = 0; shell < box_sides.size(); ++shell) {
    double inner = 1;
    double outer = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const auto pieces = [&](std::int64_t length) {
        return static_cast<double>(ceil_div(length, box_sides[shell][axis]));
      };
      const std::int64_t margin = margins[shell][axis];
      const double within = pieces(bins[axis]) + 2 * pieces(margin);
      inner *= within;
      outer *= within + 2 * pieces(margins[shell + 1][axis] - margin);
    }
    const double all = (outer - inner) / 2;
    boxes +=
        bin_cost * occupied + std::min(all, occupied * std::max(all / bin_count(), lone_boxes));
  }
  return static_cast<double>(points) * (copies - 1) / 2 + boxes * order * order * order;
}

}  // namespace farfold::detail
