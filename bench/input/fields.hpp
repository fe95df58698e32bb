#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace farfold::bench {

using Fields = std::vector<std::string_view>;

/// The fields of `line`, without their quotes or the blanks around them. The separator ' ' stands
/// for any run of spaces and tabs.
Fields split(std::string_view line, char separator);

/// The number of fields, not counting empty ones at the end.
std::size_t filled(const Fields& fields);

/// A number as programs save it: also with a decimal comma, a typographic minus or Fortran's D.
std::optional<double> parse_field(std::string_view field);

}  // namespace farfold::bench
