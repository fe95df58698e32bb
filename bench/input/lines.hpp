#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>

#include "refuse.hpp"

namespace farfold::bench {

/// The lines of a text that are not blank, whatever ends them, without byte-order marks.
class Lines {
 public:
  explicit Lines(std::istream& in) : in_(*in.rdbuf()) {}

  /// Moves to the next line. Returns false at the end.
  bool next();
  /// The line that `next` will move to, or nothing.
  std::string_view peek();

  [[nodiscard]] std::string_view text() const { return text_; }
  /// Counted from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }

  template <class... Parts>
  [[noreturn]] void refuse_line(const Parts&... parts) const {
    refuse("line ", number_, ": ", parts...);
  }

  /// `value`, parsed from `field` of this line, if it is a finite number.
  [[nodiscard]] double finite(std::optional<double> value, std::string_view field,
                              std::string_view quantity) const;

 private:
  std::streambuf& in_;
  std::string text_;
  std::int64_t number_ = 0;
  std::string ahead_;
  std::int64_t lines_read_ = 0;
  std::int64_t bytes_ = 0;
};

/// Spreadsheets save an empty row as its separators, and DOS ends a file with Ctrl-Z.
inline bool is_blank(std::string_view line) {
  return line.find_first_not_of(" \t,;|\"\x1a") == std::string_view::npos;
}

/// A value from a file, fit for a message: quoted, short and printable.
std::string shown(std::string_view value);

}  // namespace farfold::bench
