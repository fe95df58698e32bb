#pragma once

#include <cstdint>

#include "core/buffer.hpp"
#include "lattice/steps.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// Refuses charges whose periodic sum diverges.
class NetChargeCheck {
 public:
  /// `device` holds the charges.
  explicit NetChargeCheck(const Device& device);

  /// For scalar charges, which may be left out. Waits for `stream`, but allocates nothing.
  /// @throws Error `invalid_argument`, or `unsupported` while a graph captures `stream`.
  template <class Real>
  void run(Strided<const Real> charges, std::int64_t points, std::int64_t nrhs, Stream stream);

 private:
  template <class Real>
  ChargeSum sum(const Real* charges, std::int64_t points, Stream stream);

  Buffer<ChargeSum> sums_;
};

}  // namespace farfold::detail
