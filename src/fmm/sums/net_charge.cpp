#include "fmm/sums/net_charge.hpp"

#include <array>
#include <cmath>
#include <concepts>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "m2l/for_each_row.hpp"

#if FARFOLD_WITH_CUDA
#include "core/cuda_check.hpp"
#endif

namespace farfold::detail {
namespace {

/// Of the two rounds of summing on the device. The host does the rest.
constexpr std::int64_t first_rows = 256;
constexpr std::int64_t second_rows = 4;
constexpr std::int64_t most_lanes = SumCharges<ChargeSum>::lanes;

/// The share of the sum of |q| that rounding may leave of charges that were meant to be neutral.
constexpr double float_share = 2e-7;
constexpr double double_share = 1e-12;

/// Doubles that all fit in floats may have been floats.
template <class Real>
double most_net_charge(const ChargeSum& sum) {
  if (std::same_as<Real, float>) return float_share * sum.absolute;
  return double_share * sum.absolute + (sum.needs_double ? 0 : float_share * sum.rounded);
}

/// A wait would spoil the capture.
void refuse_capture([[maybe_unused]] const Device& device, [[maybe_unused]] Stream stream) {
#if FARFOLD_WITH_CUDA
  if (!device.is_cuda()) return;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check_cuda(cudaStreamIsCapturing(stream.handle(), &status), "asking whether a graph captures");
  if (status == cudaStreamCaptureStatusNone) return;
  fail(ErrorCode::unsupported, "a graph cannot capture the check of the net charge, which waits: ",
       "with three periods, set neutralise");
#endif
}

}  // namespace

NetChargeCheck::NetChargeCheck(const Device& device)
    : sums_(device, (first_rows + second_rows) * most_lanes, "the net charge") {}

template <class Real>
ChargeSum NetChargeCheck::sum(const Real* charges, std::int64_t points, Stream stream) {
  const Device& device = sums_.device();
  const std::int64_t lanes = device.is_cuda() ? most_lanes : 1;
  ChargeSum* const first = sums_.data();
  ChargeSum* const second = first + first_rows * lanes;
  for_each_row(device, first_rows,
               SumCharges<Real>{charges, points, ceil_div(points, first_rows), first}, stream);
  for_each_row(
      device, second_rows,
      SumCharges<ChargeSum>{first, first_rows * lanes, first_rows * lanes / second_rows, second},
      stream);
  std::array<ChargeSum, second_rows * most_lanes> rest{};
  copy_bytes(device, rest.data(), second, second_rows * lanes * sizeof(ChargeSum), stream);
  ChargeSum total{};
  for (const ChargeSum& part : rest) total = total + part;
  return total;
}

template <class Real>
void NetChargeCheck::run(Strided<const Real> charges, std::int64_t points, std::int64_t nrhs,
                         Stream stream) {
  if (charges.first == nullptr) return;
  refuse_capture(sums_.device(), stream);
  for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
    const ChargeSum total = sum(charges.from_rhs(rhs).first, points, stream);
    if (std::abs(total.net) > most_net_charge<Real>(total)) {
      fail(ErrorCode::invalid_argument, "the net charge is ", total.net, " in right-hand side ",
           rhs, ", but a periodic box must be neutral: with three periods, neutralise adds a ",
           "uniform background");
    }
  }
}

template void NetChargeCheck::run(Strided<const float>, std::int64_t, std::int64_t, Stream);
template void NetChargeCheck::run(Strided<const double>, std::int64_t, std::int64_t, Stream);

}  // namespace farfold::detail
