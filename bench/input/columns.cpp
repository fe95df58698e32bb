// Finds the first row of a text, and reads the rows.

#include <algorithm>
#include <cmath>

#include "input/formats.hpp"
#include "input/layout.hpp"

namespace farfold::bench {
namespace {

/// All text above the first row is kept until that row.
constexpr std::size_t max_heading_bytes = std::size_t{16} << 20;

void add_note(Points& points, const auto&... parts) {
  points.note = joined(points.note, points.note.empty() ? "" : "; ", parts...);
}

bool is_whole(double value) { return value == std::floor(value); }

/// Whole numbers from 0 up that never repeat, or that stand before x.
bool may_be_index(std::vector<double> values, const Picks& picks) {
  std::ranges::sort(values);
  return values[0] >= 0 && std::ranges::all_of(values, is_whole) &&
         (picks[3] < picks[0] || std::ranges::adjacent_find(values) == values.end());
}

/// Whether the first `row` of `points` may count the others, as in OFF and TetGen's files. In a
/// `bare` table, which starts with x and has no title, it must also be unlike them.
bool may_be_counts(const Fields& row, const Points& points, bool bare) {
  const std::size_t others = points.positions.size() - 1;
  const auto all_whole = [](const auto& position) {
    return std::ranges::all_of(position, is_whole);
  };
  return others >= 3 && row[0] == std::to_string(others) && std::ranges::all_of(row, is_digits) &&
         (!bare || std::ranges::count_if(points.positions, all_whole) == 1);
}

/// Reads from the current line, which is the first row, to the end. If the text gave a `count` of
/// rows, another frame may follow them.
Points read_rows(Lines& lines, const Layout& layout, const Columns& columns, double count,
                 bool titled) {
  const Line start = lines.current;
  const Record first(start.text);
  const auto [x, y, z, charge] = layout.picks;
  const bool named = layout.has_header && is_header(layout.line.text, columns);
  // In OBJ, a word in lower case marks the kind of a row.
  const bool one_kind = !named && count < 0 && first.separator == ' ' && x != 0U &&
                        matches(first.fields[0], "[a-z]*");
  const bool header_repeats = layout.has_header && !Record(layout.line.text).is_numbering;
  const std::size_t width = layout.names.size();
  Points points;
  try {
    do {
      const std::string text = without_comment(lines.current.text);
      if (is_blank(text) || (header_repeats && lines.current.text == layout.line.text)) continue;
      const Fields fields = split(text, first.separator);
      if (filled(fields) > width || fields.size() < width) {
        if ((text.starts_with("ITEM:") || is_digits(text)) &&
            static_cast<double>(points.charges.size()) == count)
          break;
        lines.current.refuse(shown(text), " has ", filled(fields), " columns, and line ",
                             layout.line.number, " has ", width);
      }
      if (one_kind && fields[0] != first.fields[0]) {
        lines.current.refuse("a row of ", shown(fields[0]), " among rows of ",
                             shown(first.fields[0]),
                             " may be no point: delete it, or name x, y and z in a header");
      }
      if (x != 0U && matches(fields[0], "Total|TOTAL|Sum|SUM")) {
        lines.current.refuse(shown(fields[0]), " may be no point: put # before it");
      }
      Row row = {0, 0, 0, 1};
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (layout.picks[i]) row[i] = lines.value(fields[*layout.picks[i]], quantities[i]);
      }
      add_point(points, row);
    } while (lines.next());
  } catch (const Error& error) {
    refuse(error.what(), points.charges.empty() ? advice(layout.names, columns) : "");
  }
  if (points.charges.empty()) return points;
  if (!named && may_be_counts(first.fields, points, !titled && x == 0U)) {
    refuse("line ", start.number, " may count the rows below it: put # before it, or write ",
           first.fields[0], ".0 if it is a point");
  }
  if (layout.charge_by_elimination && may_be_index(points.charges, layout.picks)) {
    refuse("column ", *charge + 1, " may be an index or the charge", advice(layout.names, columns));
  }
  if (!lines.current.text.empty()) add_note(points, "only the first frame is read");
  if (columns.names.empty() && (width > (charge ? 4U : 3U) || layout.charge_by_elimination)) {
    const char* const unit = columns.of_targets ? "" : " and every charge is 1";
    add_note(points, "of ", width, " columns, x, y and z are ", *x + 1, ", ", *y + 1, " and ",
             *z + 1, charge ? joined(" and the charge is ", *charge + 1) : unit,
             " (--columns picks others)");
  }
  if (lines.mark == ',') add_note(points, "commas are decimal marks");
  return points;
}

/// `figures` are numbers that tell of the rows: MSMS's counts, or the comment of XYZ.
enum class Role { heading, figures, first_row };

Role role_of(const Lines& lines, const std::vector<Line>& headings, const Columns& columns) {
  const Record line(lines.current.text);
  const std::string above = headings.empty() ? "" : headings.back().text;
  if (line.numbers == 0 || is_record(line.text)) return Role::heading;
  if (is_header(without_comment(above), columns)) return Role::first_row;
  // Titles hold numbers too, so a line of mostly words needs its like below it.
  const Record next(lines.ahead.text);
  const std::size_t width = line.fields.size();
  const bool as_wide = next.fields.size() == width;
  const bool repeats =
      as_wide && std::min(line.numbers, next.numbers) >= (line.separator == ' ' ? 3 : 2);
  const bool wordy = line.numbers < line.words || matches(line.text, ".*=\".*");  // box="9 9 9"
  if (line.numbers < 2 || (wordy && !repeats)) return Role::heading;
  if (lines.ahead.text.empty()) return Role::first_row;
  const bool in_xyz = lines.current.number == 2 && is_digits(above) && next.numbers >= 3;
  if (in_xyz && (!as_wide || next.words != line.words)) return Role::figures;
  const bool pandas = line.is_numbering && (line.words == 0 || next.words < line.words) &&
                      (next.numbers == 0 || as_wide || next.fields.size() == width + 1);
  const bool counts = above.starts_with('#') && line.separator == ' ' && next.numbers > width;
  if (!(pandas || counts) || find_header(headings, line, columns).has_header) {
    return Role::first_row;
  }
  return pandas ? Role::heading : Role::figures;
}

}  // namespace

Points read_text(Lines lines, const Columns& columns, bool named_pqr) {
  std::vector<Line> headings;
  double count = -1;     // of rows, as XYZ and LAMMPS give it
  bool in_item = false;  // of a LAMMPS dump, before its atoms
  std::string skipped;
  for (std::size_t heading_bytes = 0; lines.next(); headings.push_back(lines.current)) {
    const std::string text = without_comment(lines.current.text);
    if (is_atom(text) && !is_header(text, columns)) {
      Points points = read_pqr(lines, named_pqr);
      if (!columns.names.empty()) add_note(points, "--columns does not apply to PQR");
      return points;
    }
    if (text.starts_with("ITEM:")) in_item = !text.starts_with(lammps_header);
    const Role role = in_item ? Role::heading : role_of(lines, headings, columns);
    if (role == Role::first_row) {
      const Layout layout = find_layout(headings, lines.current, columns);
      if (!skipped.empty() && columns.names.empty()) refuse(skipped, advice(layout.names, columns));
      const bool titled = !headings.empty() && !is_blank(without_comment(headings[0].text));
      Points points = read_rows(lines, layout, columns, count, titled);
      if (!skipped.empty()) add_note(points, skipped, ", and is skipped");
      return points;
    }
    if (role == Role::figures) {
      skipped = joined("line ", lines.current.number, " is unlike the rows below it");
    }
    if (is_digits(text) && (in_item || count < 0)) count = *parse_number(trimmed(text));
    heading_bytes += lines.current.text.size();
    if (headings.size() == max_heading_lines || heading_bytes > max_heading_bytes) {
      lines.current.refuse("no row of numbers yet, and the limit for other text is ",
                           max_heading_lines, " lines and ", max_heading_bytes >> 20, " MiB");
    }
  }
  return {};
}

}  // namespace farfold::bench
