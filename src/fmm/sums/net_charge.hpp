#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "lattice/digits.hpp"
#include "m2l/for_each_row.hpp"
#include "strided.hpp"

namespace farfold::detail {

struct ChargeSum {
  double net, absolute;
  /// The sum of |q| over the charges that look rounded, as 1 or 0.75 do not.
  double rounded;
  double beyond_float;  ///< how many charges need a double
};

/// A step for `for_each_row`. A row is a chunk of scalar charges.
struct SumCharges {
  static constexpr int lanes = row_block_threads;

  ValueArray charges;
  std::int64_t count, chunk;
  ChargeSum* sums;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t end = (row + 1) * chunk < count ? (row + 1) * chunk : count;
    ChargeSum sum = {};
    for (std::int64_t i = row * chunk + lane; i < end; i += width) {
      const double charge = charges.read(i, 0);
      sum.net += charge;
      sum.absolute += std::fabs(charge);
      sum.rounded += has_float_digits(charge, 14) ? 0 : std::fabs(charge);
      sum.beyond_float += has_float_digits(charge) ? 0 : 1;
    }
    const ChargeSum whole = {row_sum(sum.net, width), row_sum(sum.absolute, width),
                             row_sum(sum.rounded, width), row_sum(sum.beyond_float, width)};
    if (lane == 0) sums[row] = whole;
  }
};

/// Refuses charges whose periodic sum diverges.
class NetChargeCheck {
 public:
  /// `device` holds the charges.
  explicit NetChargeCheck(Device device) : device_(std::move(device)) {}

  /// For scalar charges, which may be left out. Waits for `stream`, but allocates nothing.
  /// @throws Error `invalid_argument`, or `unsupported` while a graph captures `stream`.
  void run(const ValueArray& charges, std::int64_t points, std::int64_t nrhs, Stream stream) const;

 private:
  Device device_;
};

}  // namespace farfold::detail
