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

  /// Of some charges, on all lanes of a row.
  FARFOLD_HOST_DEVICE static ChargeSum of(const ValueArray& charges, std::int64_t begin,
                                          std::int64_t end, int rhs, int lane, int width) {
    ChargeSum sum = {};
    for (std::int64_t i = begin + lane; i < end; i += width) {
      const double charge = charges.read(i, 0, 0, rhs);
      sum.net += charge;
      sum.absolute += std::fabs(charge);
      sum.rounded += has_float_digits(charge, 14) ? 0 : std::fabs(charge);
      sum.beyond_float += has_float_digits(charge) ? 0 : 1;
    }
    return {row_sum(sum.net, width), row_sum(sum.absolute, width), row_sum(sum.rounded, width),
            row_sum(sum.beyond_float, width)};
  }

  /// Whether more is left than the rounding of neutral charges. Doubles that all fit in floats may
  /// have been floats.
  [[nodiscard]] FARFOLD_HOST_DEVICE bool is_charged(bool is_float) const {
    constexpr double float_share = 2e-7;
    constexpr double double_share = 1e-12;
    if (is_float) return std::fabs(net) > float_share * absolute;
    return std::fabs(net) >
           double_share * absolute + (beyond_float != 0 ? 0 : float_share * rounded);
  }
};

/// A step for `for_each_row`. A row is a chunk of scalar charges.
struct SumCharges {
  static constexpr int lanes = row_block_threads;

  ValueArray charges;
  std::int64_t count, chunk;
  ChargeSum* sums;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t end = (row + 1) * chunk < count ? (row + 1) * chunk : count;
    const ChargeSum whole = ChargeSum::of(charges, row * chunk, end, 0, lane, width);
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

  /// Its two halves, for one right-hand side.
  [[nodiscard]] ChargeSum total(const ValueArray& charges, std::int64_t points,
                                Stream stream) const;
  static void require_neutral(const ChargeSum& total, bool is_float, std::int64_t rhs);

 private:
  Device device_;
};

}  // namespace farfold::detail
