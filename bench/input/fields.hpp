#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farfold::bench {

using Fields = std::vector<std::string>;

inline constexpr std::string_view separators = ";,|\t ";

/// Where the extended regular expression `pattern` first matches, or `npos`. For one thread.
std::size_t search(const std::string& text, const std::string& pattern);
/// Whether it matches all of `text`.
bool matches(const std::string& text, const std::string& pattern);

std::string trimmed(std::string_view text);

/// What precedes a comment: one that starts with # anywhere, or with % or // at the line's start.
std::string without_comment(std::string_view line);

/// The fields of `line`, without their quotes or the blanks around them. The separator ' ' stands
/// for any run of spaces and tabs.
Fields split(std::string line, char separator);

/// The number of fields, not counting empty ones at the end.
std::size_t filled(const Fields& fields);

/// The value of `text` if all of it is one number. One that a double cannot hold gives NaN.
std::optional<double> parse_number(std::string_view text);
/// Numbers with commas between them.
std::optional<std::vector<double>> parse_numbers(const std::string& text);
/// A number as programs save it: also with a decimal comma, a typographic minus or Fortran's D.
std::optional<double> parse_field(std::string field);

inline bool is_digits(const std::string& field) { return matches(field, "[ \t]*[0-9]+[ \t]*"); }

}  // namespace farfold::bench
