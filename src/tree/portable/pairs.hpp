#pragma once

// How many standard pairs two neighbouring families have.

#include <cstdint>

#include "tree/backend/backend.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// The step to entry `neighbour` of `InteractionArrays::neighbours`.
FARFOLD_WORKER inline Offset neighbour_step(int neighbour) {
  return {neighbour / 9 - 1, neighbour / 3 % 3 - 1, neighbour % 3 - 1};
}

/// The octants that touch the neighbouring parent at `d`.
FARFOLD_WORKER inline std::uint8_t facing(Offset d) {
  const auto side = [](int step, int upper) {
    return step == 0 ? 0xff : step > 0 ? upper : ~upper;
  };
  return static_cast<std::uint8_t>(side(d.x, 0xf0) & side(d.y, 0xcc) & side(d.z, 0xaa));
}

/// All pairs of children count, but for those in which each faces the other's parent.
FARFOLD_WORKER inline int count_pairs(std::uint8_t targets, std::uint8_t sources, Offset d) {
  return count_ones(targets) * count_ones(sources) -
         count_ones(targets & facing(d)) * count_ones(sources & facing({-d.x, -d.y, -d.z}));
}

}  // namespace farfold::detail::FARFOLD_BACKEND
