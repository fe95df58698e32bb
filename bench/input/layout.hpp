#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "input/header.hpp"
#include "input/lines.hpp"

namespace farfold::bench {

/// Where the rows of a text keep their values.
struct Layout {
  char separator = ' ';
  /// The header's fields, or else the first row's, and their line.
  Names names;
  std::int64_t line = 0;
  Picks picks;
  /// Whether the charge is merely the one column of numbers that is left.
  bool charge_by_elimination = false;
  /// The header as written, or nothing.
  std::string header;
};

/// A line above the first row: a title, a comment, counts or the header.
struct Heading {
  std::int64_t line;
  std::string text;
};

/// Whether `line` names the columns that the user chose, or x, y and z.
bool is_header(std::string_view line, const Columns& columns);

/// The separator of the row `text`, and the header's names and line if one of `headings` is its
/// header.
Layout find_header(const std::vector<Heading>& headings, std::string_view text,
                   const Columns& columns);

/// The layout that the headings and the current line, which is the first row, imply.
Layout find_layout(const std::vector<Heading>& headings, const Lines& lines,
                   const Columns& columns);

}  // namespace farfold::bench
