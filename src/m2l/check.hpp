#pragma once

// Measures a product against the dense operators, at a few of its targets.

#include <cstdint>
#include <optional>

#include "core/buffer.hpp"
#include "m2l/engine_cache.hpp"
#include "m2l/host_arrays.hpp"

namespace farfold::detail {

/// Takes a far field in place of the caller's locals, which must get it only once.
template <class Real>
class TrialLocals {
 public:
  /// `host_arrays` is borrowed. The device is current, here and below.
  TrialLocals(Device device, std::int64_t targets, std::optional<HostArrays<Real>>& host_arrays)
      : device_(std::move(device)), targets_(targets), host_arrays_(host_arrays) {}

  /// The same product on the device, into these locals. It skips the same targets.
  Operands<Real> redirect(const Operands<Real>& given, Stream stream);

 private:
  Device device_;
  std::int64_t targets_;
  std::optional<HostArrays<Real>>& host_arrays_;
  Buffer<Real> locals_;
  Buffer<Real*> table_;
};

/// For a product over `interactions` that has overwritten its locals. The device is current. Waits
/// for `stream`.
template <class Real>
ProductNorms measure_product(const Interactions& interactions, EngineCache<Real>& engines,
                             Sense sense, const Operands<Real>& operands, int samples,
                             Stream stream);

}  // namespace farfold::detail
