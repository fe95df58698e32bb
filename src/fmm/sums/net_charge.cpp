#include "fmm/sums/net_charge.hpp"

#include <array>
#include <span>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/readback.hpp"

namespace farfold::detail {
namespace {

constexpr std::int64_t chunks = 256;

}  // namespace

void NetChargeCheck::run(const ValueArray& charges, std::int64_t points, std::int64_t nrhs,
                         Stream stream) const {
  if (charges.first == nullptr) return;
  if (is_capturing(device_, stream)) {
    fail(ErrorCode::unsupported,
         "a graph cannot capture the check of the net charge, which waits: ",
         "with three periods, set neutralise");
  }
  for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
    require_neutral(total(charges.from_rhs(rhs), points, stream), charges.is_float, rhs);
  }
}

ChargeSum NetChargeCheck::total(const ValueArray& charges, std::int64_t points,
                                Stream stream) const {
  std::array<ChargeSum, chunks> on_host{};
  const auto readback = device_.is_cuda() ? Readback::borrow(device_, stream) : nullptr;
  const std::span parts(readback ? reinterpret_cast<ChargeSum*>(readback->results) : on_host.data(),
                        chunks);
  for_each_row(device_, chunks, SumCharges{charges, points, ceil_div(points, chunks), parts.data()},
               stream);
  synchronize(device_, stream);
  ChargeSum sum{};
  for (const ChargeSum& part : parts) {
    sum = {sum.net + part.net, sum.absolute + part.absolute, sum.rounded + part.rounded,
           sum.beyond_float + part.beyond_float};
  }
  return sum;
}

void NetChargeCheck::require_neutral(const ChargeSum& total, bool is_float, std::int64_t rhs) {
  if (!total.is_charged(is_float)) return;
  fail(ErrorCode::invalid_argument, "the net charge is ", total.net, " in right-hand side ", rhs,
       ", but a periodic box must be neutral: with three periods, neutralise adds a ",
       "uniform background");
}

}  // namespace farfold::detail
