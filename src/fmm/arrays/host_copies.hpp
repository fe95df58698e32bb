#pragma once

// `FmmOptions::host_arrays`: the device's copies of one right-hand side.

#include <array>
#include <cstdint>

#include "fmm/arrays/scratch.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// All copies wait for their stream.
template <class Real>
class HostCopies {
 public:
  SourceValues<Real> upload(const Device& device, SourceValues<Real> given, std::int64_t points,
                            Stream stream) {
    for (int i = 0; Strided<const Real>* array : {&given.charges, &given.dipoles}) {
      Real* const copy = room(device, inputs_[i++], *array, points);
      copy_bytes(device, copy, array->first, bytes(*array, points), stream);
      array->first = copy;
    }
    return given;
  }

  /// Where to write what `download` then brings to `given`.
  FieldValues<Real> make_room(const Device& device, FieldValues<Real> given, std::int64_t points) {
    for (int i = 0; Strided<Real>* array : {&given.potential, &given.gradient, &given.hessian}) {
      array->first = room(device, outputs_[i++], *array, points);
    }
    return given;
  }

  void download(const Device& device, const FieldValues<Real>& given, std::int64_t points,
                Stream stream) const {
    for (int i = 0; const Strided<Real>& array : {given.potential, given.gradient, given.hessian}) {
      copy_bytes(device, array.first, outputs_[i++].data(), bytes(array, points), stream);
    }
  }

 private:
  template <class T>
  static std::size_t bytes(const Strided<T>& array, std::int64_t points) {
    return array.first == nullptr ? 0 : points * array.item_step * sizeof(Real);
  }

  template <class T>
  static Real* room(const Device& device, Buffer<Real>& copy, const Strided<T>& array,
                    std::int64_t points) {
    if (array.first == nullptr) return nullptr;
    reserve(copy, device, points * array.item_step, "the copies of host arrays");
    return copy.data();
  }

  std::array<Buffer<Real>, 2> inputs_;
  std::array<Buffer<Real>, 3> outputs_;
};

}  // namespace farfold::detail
