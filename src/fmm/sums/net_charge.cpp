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
  std::array<ChargeSum, chunks> on_host{};
  const auto readback = device_.is_cuda() ? Readback::borrow(device_, stream) : nullptr;
  const std::span parts(readback ? reinterpret_cast<ChargeSum*>(readback->results) : on_host.data(),
                        chunks);
  for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
    for_each_row(device_, chunks,
                 SumCharges{charges.from_rhs(rhs), points, ceil_div(points, chunks), parts.data()},
                 stream);
    synchronize(device_, stream);
    ChargeSum total{};
    for (const ChargeSum& part : parts) {
      total = {total.net + part.net, total.absolute + part.absolute, total.rounded + part.rounded,
               total.beyond_float + part.beyond_float};
    }
    if (total.is_charged(charges.is_float)) {
      fail(ErrorCode::invalid_argument, "the net charge is ", total.net, " in right-hand side ",
           rhs, ", but a periodic box must be neutral: with three periods, neutralise adds a ",
           "uniform background");
    }
  }
}

}  // namespace farfold::detail
