#include "routine.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <new>
#include <string>

#include "farfold/fmm3d.h"

namespace farfold::fmm3d {
namespace {

/// FMM3D's own code. It has none for the other failures.
constexpr std::int64_t no_memory = 4;
constexpr std::int64_t first_own_code = 100;

thread_local std::array<char, 1024> message{};

std::int64_t record(ErrorCode code, const char* what) noexcept {
  std::snprintf(message.data(), message.size(), "%s", what);
  return code == ErrorCode::out_of_memory ? no_memory : first_own_code + static_cast<int>(code);
}

}  // namespace

bool Routine::has_sizes() const noexcept {
  return std::ranges::all_of(std::array{nd_, counts_[0], counts_[1]},
                             [](std::int64_t size) { return size >= 0 && size <= INT32_MAX; });
}

Points Routine::points(At at) const {
  const auto which = static_cast<int>(at);
  return {reinterpret_cast<const Point*>(points_[which]), static_cast<std::size_t>(counts_[which])};
}

void Routine::fill(double value) const noexcept {
  for (int i = 0; i < result_count_ && has_sizes(); ++i) {
    const Result& each = results_[i];
    std::fill_n(each.first, nd_ * each.width * counts_[static_cast<int>(each.at)], value);
  }
}

std::int64_t Routine::guard(const std::function<void()>& work) const noexcept {
  std::int64_t ier = 0;
  try {
    if (!has_sizes()) {
      throw Error(ErrorCode::invalid_argument,
                  "nd, nsource and ntarg are " + std::to_string(nd_) + ", " +
                      std::to_string(counts_[0]) + " and " + std::to_string(counts_[1]) +
                      ", but must be 64-bit integers from 0 to 2^31 - 1");
    }
    work();
    message[0] = 0;
    return 0;
  } catch (const Error& error) {
    ier = record(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    ier = record(ErrorCode::out_of_memory, "the host has no room for the copies of the arrays");
  } catch (const std::exception& error) {
    ier = record(ErrorCode::invalid_argument, error.what());
  }
  fill(NAN);
  return ier;
}

std::int64_t Routine::fast(double eps, const Body& body) const noexcept {
  return guard([&] {
    const Sums sums =
        Sums::fast(nd_, points(At::sources), points(At::targets), eps, default_device());
    fill(0);
    body(sums);
  });
}

std::int64_t Routine::direct(double thresh, const Body& body) const noexcept {
  return guard([&] { body(Sums::direct(nd_, points(At::sources), points(At::targets), thresh)); });
}

}  // namespace farfold::fmm3d

const char* farfold_fmm3d_message() { return farfold::fmm3d::message.data(); }
