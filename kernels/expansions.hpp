#pragma once

#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// One expansion a cell: in one array, or wherever a table of pointers says.
template <class T>
struct Expansions {
  T* first;
  int length;
  T* const* table = nullptr;
  int gap = 0;  ///< after each in the array

  /// Null for cell -1, and for a source that is zero or a target that is skipped.
  FARFOLD_HOST_DEVICE T* operator[](std::int64_t cell) const {
    if (cell < 0) return nullptr;
    return table != nullptr ? table[cell] : first + cell * (length + gap);
  }
};

}  // namespace farfold::detail
