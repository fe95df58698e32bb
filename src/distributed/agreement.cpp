#include "farfold/detail/agreement.hpp"

#include <array>
#include <cmath>
#include <cstdio>
#include <iomanip>
#include <new>

#include "core/fail.hpp"
#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

/// Of a fixed size, so that an exhausted heap can be reported.
struct Refusal {
  ErrorCode code = ErrorCode::invalid_argument;
  std::array<char, 1020> message{};

  void set(ErrorCode cause, const char* text) {
    code = cause;
    std::snprintf(message.data(), message.size(), "%s", text);
  }
};

/// Returns whether the exception is the caller's own, as from a kernel.
bool describe(const std::exception_ptr& failure, Refusal& refusal) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    refusal.set(error.code(), error.what());
    return false;
  } catch (const std::bad_alloc&) {
    refusal.set(ErrorCode::out_of_memory, "the host ran out of memory");
    return false;
  } catch (const std::exception& error) {
    refusal.set(ErrorCode::invalid_argument, error.what());
  } catch (const Interrupted&) {
    refusal.set(ErrorCode::invalid_argument, "the call was interrupted");
  } catch (...) {
    refusal.set(ErrorCode::invalid_argument, "an exception of unknown type");
  }
  return true;
}

[[noreturn]] void fail_like(Ranks& ranks, int culprit, const std::exception_ptr& failure) {
  Refusal refusal;
  const bool foreign = failure && describe(failure, refusal);
  ranks.broadcast(std::as_writable_bytes(std::span(&refusal, 1)), culprit);
  if (foreign) std::rethrow_exception(failure);
  fail(refusal.code, "on rank ", culprit, ": ", refusal.message.data());
}

}  // namespace

void agree(Ranks& ranks, const std::exception_ptr& failure, std::span<Shared> values) {
  // The first rank that failed, then each value and its negative.
  constexpr double none = std::numeric_limits<double>::infinity();
  std::array<double, 1 + 2 * most_shared> least;
  least.fill(none);
  if (failure) least[0] = ranks.rank();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i].value)) continue;
    least[1 + 2 * i] = values[i].value;
    least[2 + 2 * i] = -values[i].value;
  }
  ranks.minimum(least);

  if (least[0] != none) fail_like(ranks, static_cast<int>(least[0]), failure);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double low = least[1 + 2 * i];
    const double high = -least[2 + 2 * i];
    if (low == high) values[i].value = low;
    if (low >= high) continue;
    if (values[i].is_code)
      fail(ErrorCode::invalid_argument, "the ranks differ in ", values[i].name);
    fail(ErrorCode::invalid_argument, "the ranks differ in ", values[i].name, ": it is ",
         std::setprecision(15), low, " on one and ", high, " on another");
  }
}

}  // namespace farfold::detail
