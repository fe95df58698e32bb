#pragma once

#include <sstream>

#include "farfold/error.hpp"

namespace farfold::bench {

/// Turns down a flag or a file, with `parts` streamed into one line.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(ErrorCode::invalid_argument, message.str());
}

}  // namespace farfold::bench
