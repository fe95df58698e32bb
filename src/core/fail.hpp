#pragma once

#include <memory>
#include <new>
#include <sstream>
#include <string_view>
#include <utility>

#include "farfold/error.hpp"

namespace farfold::detail {

/// Throws an `Error` whose message is `parts`, streamed.
template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(code, message.str());
}

/// Runs the body of a public entry point, so that an exhausted heap is an `Error` too.
template <class Body>
decltype(auto) guarded(std::string_view what, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "the host ran out of memory for ", what);
  }
}

/// The state behind a public object.
template <class Plan>
Plan& existing(const std::unique_ptr<Plan>& plan) {
  if (!plan) fail(ErrorCode::invalid_argument, "the plan was moved from");
  return *plan;
}

}  // namespace farfold::detail
