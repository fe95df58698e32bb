#pragma once

#include <array>
#include <cstdint>

#include "fmm/arrays/arguments.hpp"
#include "fmm/arrays/scratch.hpp"

namespace farfold::detail {

/// `FmmOptions::host_arrays`: the device's copies of one right-hand side. Copying waits.
class HostCopies {
 public:
  /// Copies the inputs of `sources` points, and makes room for the fields of `targets`.
  CallArrays upload(const Device& device, CallArrays arrays, std::int64_t sources,
                    std::int64_t targets, Stream stream) {
    auto next = copies_.begin();
    const auto replace = [&](ValueArray& array, std::int64_t points, bool copied) {
      reserve(*next, device, array.bytes(points), "the copies of host arrays");
      if (copied) copy_bytes(device, next->data(), array.first, array.bytes(points), stream);
      if (array.first != nullptr) array.first = next->data();
      ++next;
    };
    for (ValueArray& array : arrays.fields.arrays) replace(array, targets, false);
    replace(arrays.sources.charges, sources, true);
    replace(arrays.sources.dipoles, sources, true);
    replace(arrays.virial, 1, false);
    arrays.on_host = false;
    return arrays;
  }

  void download(const Device& device, const CallArrays& given, std::int64_t targets,
                Stream stream) const {
    for (auto next = copies_.begin(); const ValueArray& array : given.fields.arrays) {
      copy_bytes(device, array.first, (next++)->data(), array.bytes(targets), stream);
    }
    copy_bytes(device, given.virial.first, copies_.back().data(), given.virial.bytes(1), stream);
  }

 private:
  std::array<Buffer<std::byte>, field_count + 3> copies_;
};

}  // namespace farfold::detail
