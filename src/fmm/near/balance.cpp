#include "fmm/near/balance.hpp"

#include <algorithm>
#include <cmath>

#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

/// With fewer points the upper levels, which cost the same in any root, outweigh the gain.
constexpr std::int64_t least_points = 50'000;
/// The box then spans 9 to 16 sixteenths of the root, and so whole families from level 5 on.
constexpr int parts = 16;
/// The model is too rough to act on less.
constexpr double least_gain = 1.05;

}  // namespace

std::int64_t balanced_leaf_size(std::int64_t plain, const Kernel& kernel, const NearField& near,
                                const FmmOptions& options) {
  if (options.leaf_size) return plain;
  // M2L grows with the product of the ranks, and the other stages with the components.
  const double far_cost = std::pow(KernelAccess::shape(kernel).entries(), 0.7);
  DirectShape shape;
  while (2 * shape.nrhs <= std::min(options.right_hand_sides, near.most_rhs(shape))) {
    shape.nrhs *= 2;
  }
  const double factor = std::sqrt(far_cost * shape.nrhs / near.pair_cost(shape));
  return static_cast<std::int64_t>(static_cast<double>(plain) * std::max(factor, 1.0));
}

Box balanced_box(Box box, std::int64_t points, std::int64_t leaf_size) {
  const auto extent = [&](int axis) { return box.high[axis] - box.low[axis]; };
  const auto [shortest, longest] = std::minmax({extent(0), extent(1), extent(2)});
  if (points < least_points || !(parts * shortest > longest)) return box;
  // The points that the root would hold if they filled it, in evenly filled leaves.
  const double leaves = static_cast<double>(points) * std::pow(root_width(box), 3) /
                        (extent(0) * extent(1) * extent(2)) /
                        (even_filling * static_cast<double>(leaf_size));
  const auto cost = [&](double stretch) {
    const double filling = std::exp2(std::remainder(std::log2(leaves * std::pow(stretch, 3)), 3));
    return filling + 1 / filling;
  };
  double best = 1;
  for (int spanned = parts - 1; 2 * spanned > parts; --spanned) {
    const double stretch = double{parts} / spanned;
    if (cost(stretch) < std::min(cost(best), cost(1) / least_gain)) best = stretch;
  }
  for (int axis = 0; axis < 3 && best != 1; ++axis) {
    box.high[axis] = box.low[axis] + best * extent(axis);
  }
  return box;
}

}  // namespace farfold::detail
