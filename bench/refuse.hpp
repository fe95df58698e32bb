#pragma once

#include <sstream>

#include "farfold/error.hpp"

namespace farfold::bench {

/// `parts`, streamed into one string.
std::string joined(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Turns down a flag or a file, with `parts` in one line.
[[noreturn]] void refuse(const auto&... parts) {
  throw Error(ErrorCode::invalid_argument, joined(parts...));
}

}  // namespace farfold::bench
