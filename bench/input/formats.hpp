#pragma once

#include <istream>
#include <string>
#include <string_view>
#include <vector>

#include "input/points.hpp"
#include "refuse.hpp"

namespace farfold::bench {

/// The lines of a text, whatever ends them, without a byte-order mark.
class Lines {
 public:
  explicit Lines(std::istream& in) : in_(*in.rdbuf()) {}

  /// Moves to the next line. Returns false at the end.
  bool next();

  [[nodiscard]] std::string_view text() const { return text_; }
  /// Counted from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }

  template <class... Parts>
  [[noreturn]] void refuse_line(const Parts&... parts) const {
    refuse("line ", number_, ": ", parts...);
  }

  /// The finite number in `field` of this line, which holds the point's `quantity`.
  [[nodiscard]] double finite(std::string_view field, std::string_view quantity) const;

 private:
  std::streambuf& in_;
  std::string text_;
  std::int64_t number_ = 0;
  std::int64_t bytes_ = 0;
};

inline constexpr std::array<std::string_view, 4> quantities = {"x", "y", "z", "the charge"};

/// A value from a file, fit for a message: quoted, short and printable.
std::string shown(std::string_view value);

/// x, y, z and the charge.
void add_point(Points& points, const std::array<double, 4>& row);

/// Whether `line` is an ATOM or HETATM record.
bool is_atom(std::string_view line);

/// Each of these reads from the current line to the end.
Points read_pqr(Lines& lines);

Points read_npy(std::istream& in);

}  // namespace farfold::bench
