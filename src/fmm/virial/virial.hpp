#pragma once

#include <cstddef>
#include <functional>

#include "fmm/arrays/scratch.hpp"
#include "fmm/arrays/virial_sum.hpp"
#include "fmm/product/call.hpp"

namespace farfold::detail {

/// Makes a virial from products (docs/fmm-method.md). All calls have one right-hand side, on the
/// device.
class Virial {
 public:
  /// `device` has the memory.
  Virial(Device device, const Kernel& kernel);

  /// The same call with its `virial_sum`, and with scratch arrays for any potential or gradient
  /// that it leaves out.
  [[nodiscard]] Call completed(Call call);

  /// Fills all outputs of a completed call. `in_double` is the arithmetic of `product`.
  void run(const Call& call, bool in_double, const std::function<void(const Call&)>& product);

  /// For when no work is pending.
  void drop_outgrown() noexcept;

 private:
  [[nodiscard]] ValueArray field(Scratch<std::byte>& storage, const Call& call, int values,
                                 bool is_float);

  Device device_;
  bool is_even_;
  VirialSum sum_;
  Scratch<std::byte> potential_, gradient_, wide_gradient_;
};

}  // namespace farfold::detail
