#pragma once

// How ranks fail together. Between two collective steps, all that can throw runs in `together`.
// Each public call opens with an `agree`, and all of those look alike to MPI, so even ranks that
// make different calls meet there.

#include <cstddef>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "farfold/detail/ranks.hpp"

namespace farfold::detail {

/// A number that must be the same on all ranks that have an opinion on it.
struct Shared {
  static constexpr double no_opinion = std::numeric_limits<double>::quiet_NaN();

  const char* name;
  double value;
  bool is_code = false;  ///< whose value would tell a user nothing
};

inline constexpr std::size_t most_shared = 15;

/// Throws on every rank if one has a `failure`, or if they differ on a value. Otherwise it fills in
/// the values on which this rank has no opinion.
void agree(Ranks& ranks, const std::exception_ptr& failure, std::span<Shared> values = {});

/// Runs `work` unless there is a failure already, and keeps what it throws.
template <class Work>
void attempt(std::exception_ptr& failure, Work&& work) noexcept {
  if (failure) return;
  try {
    std::forward<Work>(work)();
  } catch (...) {
    failure = std::current_exception();
  }
}

template <class Work>
void together(Ranks& ranks, Work&& work) {
  std::exception_ptr failure;
  attempt(failure, std::forward<Work>(work));
  agree(ranks, failure);
}

/// Returns `make(ranks)`, or throws on all ranks.
template <class Make>
auto make_together(const std::shared_ptr<Ranks>& ranks, const Make& make) {
  std::optional<decltype(make(ranks))> made;
  together(*ranks, [&] { made.emplace(make(ranks)); });
  return std::move(made).value();
}

/// For a binding's own checks before a public call: if they throw, this rank meets the others in
/// that call's first `agree`.
template <class Work>
auto or_refuse_together(Ranks& ranks, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (...) {
    agree(ranks, std::current_exception());
    throw;
  }
}

}  // namespace farfold::detail
