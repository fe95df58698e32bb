#pragma once

#include <gmock/gmock.h>

#include <string>

#include "farfold/error.hpp"

namespace farfold::test {

/// Matches a callable that throws an `Error` with `code` and a message that holds all `parts`:
///   EXPECT_THAT([&] { ... }, fails_with(ErrorCode::invalid_argument, "order", "15"));
template <class... Parts>
auto fails_with(ErrorCode code, const Parts&... parts) {
  using namespace ::testing;
  return Throws<Error>(AllOf(Property("code", &Error::code, code),
                             Property("what", &Error::what, HasSubstr(std::string(parts)))...));
}

}  // namespace farfold::test
