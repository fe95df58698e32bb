#pragma once

#include <charconv>
#include <limits>
#include <optional>
#include <string_view>

namespace farfold::bench {

/// The value of `text` if all of it is one number. One that a double cannot hold gives NaN.
inline std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char* const first = text.data();
  const char* const last = first + text.size();
  double value = std::numeric_limits<double>::quiet_NaN();
  const auto [end, status] = std::from_chars(first, last, value);
  if (status == std::errc::invalid_argument || end != last) return std::nullopt;
  return value;
}

}  // namespace farfold::bench
