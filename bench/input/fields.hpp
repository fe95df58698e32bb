#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace farfold::bench {

using Fields = std::vector<std::string_view>;

inline constexpr std::string_view separators = ";,|\t ";

std::string_view trimmed(std::string_view text);

/// What precedes a comment: one that starts with # anywhere, or with % or // at the line's start.
std::string_view without_comment(std::string_view line);

/// The one that yields the most numbers, and then the fewest empty fields between them.
char separator_of(std::string_view row);

/// The fields of `line`, without their quotes or the blanks around them. The separator ' ' stands
/// for any run of spaces and tabs.
Fields split(std::string_view line, char separator);

/// The number of fields, not counting empty ones at the end.
std::size_t filled(const Fields& fields);

/// A number as programs save it: also with a decimal comma, a typographic minus or Fortran's D.
std::optional<double> parse_field(std::string_view field);

std::ptrdiff_t count_numbers(const Fields& fields);

bool is_digits(std::string_view field);

/// Whether the numbers in `line` are 0, 1, 2 and so on, as pandas names columns.
bool is_numbering(std::string_view line);

}  // namespace farfold::bench
