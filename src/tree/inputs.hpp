#pragma once

// The caller's arrays: checked for shape, brought to the device that builds, and read there.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/point_array.hpp"
#include "farfold/array_view.hpp"
#include "farfold/fields.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

struct CellArray {
  const std::byte* first = nullptr;
  std::int64_t byte_stride = 0;
  std::int64_t size = 0;

  FARFOLD_HOST_DEVICE const Cell& operator[](std::int64_t i) const {
    return *reinterpret_cast<const Cell*>(first + i * byte_stride);
  }
};

struct IndexArray {
  const void* first = nullptr;
  bool wide = false;

  FARFOLD_HOST_DEVICE std::int64_t operator[](std::int64_t i) const {
    return wide ? static_cast<const std::int64_t*>(first)[i]
                : static_cast<const std::int32_t*>(first)[i];
  }
};

/// Refuses a size that is negative or above `limit`, and elements at a null or misaligned address.
void check_array(std::string_view name, const void* data, std::int64_t size, std::int64_t limit,
                 std::size_t alignment);

void require_contiguous(std::string_view name, std::int64_t stride);

/// Checks the shape of the caller's points, not their values.
PointArray check_points(std::string_view name, AnyPoints points);

/// `wanted`, or else where `data` is.
Device choose_device(const std::optional<Device>& wanted, const void* data);

/// `data` if it is on the workspace's device, and otherwise a copy in the workspace.
const void* stage(Workspace& workspace, const void* data, std::int64_t bytes,
                  std::string_view name);
template <class T>
const T* stage(Workspace& workspace, std::span<T> values, std::string_view name) {
  return static_cast<const T*>(stage(workspace, values.data(), values.size_bytes(), name));
}
PointArray stage(Workspace& workspace, PointArray points, std::string_view name);
CellArray stage(Workspace& workspace, CellView cells, std::string_view name);
IndexArray stage(Workspace& workspace, IndexView indices, std::string_view name);

/// A cell as messages show it.
std::string describe(const Cell& cell);

}  // namespace farfold::detail
