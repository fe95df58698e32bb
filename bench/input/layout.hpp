#pragma once

#include "input/lines.hpp"
#include "input/points.hpp"

namespace farfold::bench {

/// What stands before the names in a LAMMPS dump.
inline constexpr std::string_view lammps_header = "ITEM: ATOMS";

/// The columns of x, y, z and the charge, counted from 0.
using Picks = std::array<std::optional<std::size_t>, 4>;

/// A line without its comment, split at the separator that suits it.
struct Record {
  explicit Record(const std::string& line);

  std::string text;
  char separator = 0;
  Fields fields;
  std::size_t numbers = 0, words = 0;
  /// Whether its numbers are 0, 1, 2 and so on, as pandas names columns.
  bool is_numbering = false;
};

struct Layout {
  /// The header, or else the first row, and its fields.
  Line line;
  Fields names;
  bool has_header = false;
  Picks picks;
  /// Whether the charge is merely the one column of numbers that is left.
  bool charge_by_elimination = false;
};

/// The columns that the user chose, or else x, y and z, if each is there exactly once.
std::optional<Picks> find_columns(const Fields& names, const Columns& columns);
/// Whether `line` names the columns that the user chose, or x, y and z.
bool is_header(const std::string& line, const Columns& columns);
/// The header of `row`, if it is among `headings`: the titles, comments and counts above it.
Layout find_header(const std::vector<Line>& headings, const Record& row, const Columns& columns);
Layout find_layout(const std::vector<Line>& headings, const Line& first, const Columns& columns);

/// The end of a refusal, which lists `names` and says how to choose among them.
std::string advice(const Fields& names, const Columns& columns);

}  // namespace farfold::bench
