#pragma once

#include <cstdint>

#include "tree/workspace.hpp"

namespace farfold::detail {

/// Floats or doubles, read as doubles.
struct RealArray {
  const void* first = nullptr;
  bool is_float = false;

  FARFOLD_HOST_DEVICE double operator[](std::int64_t i) const {
    return is_float ? static_cast<const float*>(first)[i] : static_cast<const double*>(first)[i];
  }

  /// On the host. Waits.
  [[nodiscard]] double read(const Workspace& workspace, std::int64_t i) const {
    return is_float ? workspace.read(static_cast<const float*>(first) + i)
                    : workspace.read(static_cast<const double*>(first) + i);
  }
};

}  // namespace farfold::detail
