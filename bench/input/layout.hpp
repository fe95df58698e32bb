#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "input/lines.hpp"

namespace farfold::bench {

/// Where the rows of a text keep their values.
struct Layout {
  char separator = ' ';
  std::size_t width = 0;
  /// The header or the first row, whichever gave the width.
  std::int64_t width_line = 0;
  std::array<std::size_t, 3> position = {0, 1, 2};
  std::optional<std::size_t> charge;
  /// The header as written, or nothing.
  std::string header;
};

/// A line above the first row: a title, a comment or the header.
struct Heading {
  std::int64_t line;
  std::string text;
};

/// What precedes a comment: one that starts with # anywhere, or with % or // at the line's start.
std::string_view without_comment(std::string_view line);

/// Whether `line` is mostly numbers, unlike a title or a header.
bool is_row(std::string_view line);

/// Whether `line` names the columns x, y and z.
bool is_header(std::string_view line);

/// The layout that the headings and the current line, which is the first row, imply.
Layout find_layout(const std::vector<Heading>& headings, const Lines& lines);

}  // namespace farfold::bench
