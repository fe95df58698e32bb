#pragma once

#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// Random bits that are the same on every device: SplitMix64's output for a counter.
FARFOLD_HOST_DEVICE constexpr std::uint64_t scramble(std::uint64_t counter) {
  std::uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

}  // namespace farfold::detail
