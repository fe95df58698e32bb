#pragma once

#include <cstdint>
#include <istream>

#include "input/fields.hpp"
#include "refuse.hpp"

namespace farfold::bench {

struct Line {
  std::int64_t number = 0;  ///< counted from 1
  std::string text;

  [[noreturn]] void refuse(const auto&... cause) const {
    bench::refuse("line ", number, ": ", cause...);
  }
};

/// The lines of a text that are not blank, whatever ends them, without byte-order marks.
struct Lines {
  explicit Lines(std::istream& in) : input(*in.rdbuf()) { next(); }

  /// Moves to the next line. Returns false at the end.
  bool next();
  /// The finite number in `field` of the current line.
  double value(const std::string& field, std::string_view quantity);

  std::streambuf& input;
  std::int64_t bytes = 0;
  Line current, ahead;  ///< without text at the end
  /// The first decimal mark. With both in one file, 1,234 or 1.234 may group thousands.
  char mark = 0;
  std::int64_t mark_line = 0;
};

/// Spreadsheets save an empty row as its separators, and DOS ends a file with Ctrl-Z.
inline bool is_blank(std::string_view line) {
  return line.find_first_not_of(" \t,;|\"\x1a") == line.npos;
}

/// A value from a file, fit for a message: quoted, short and printable.
std::string shown(std::string_view value);

}  // namespace farfold::bench
