#pragma once

#include <cstdint>
#include <cstring>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// Whether x has at most so many significant bits. By default they are those of a float.
FARFOLD_HOST_DEVICE inline bool has_float_digits(double x, int digits = 24) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  return bits << (11 + digits) == 0;
}

}  // namespace farfold::detail
