#include <algorithm>
#include <cmath>
#include <sstream>

#include "input/fields.hpp"
#include "input/formats.hpp"
#include "input/layout.hpp"

namespace farfold::bench {
namespace {

/// All text above the first row is kept until that row.
constexpr std::size_t max_heading_bytes = std::size_t{16} << 20;

/// Takes a file's numbers. With both marks in one file, 1,234 or 1.234 may group thousands.
class DecimalMark {
 public:
  double read(const Lines& lines, std::string_view field, std::string_view quantity) {
    const double value = lines.finite(parse_field(field), field, quantity);
    const std::size_t at = field.find_first_of(".,");
    if (at == std::string_view::npos) return value;
    if (mark_ == 0) {
      mark_ = field[at];
      line_ = lines.number();
    } else if (field[at] != mark_) {
      lines.refuse_line(quantity, " is ", shown(field), ", but the decimal mark on line ", line_,
                        " is '", mark_, "': use one mark, and do not group thousands");
    }
    return value;
  }

  [[nodiscard]] bool is_comma() const { return mark_ == ','; }

 private:
  char mark_ = 0;
  std::int64_t line_ = 0;
};

void add_note(Points& points, const std::string& note) {
  points.note += (points.note.empty() ? "" : "; ") + note;
}

/// Says which columns were taken.
std::string describe(const Layout& layout, const Columns& columns) {
  const auto [x, y, z, charge] = layout.picks;
  std::ostringstream text;
  text << "of " << layout.names.size() << " columns, x, y and z are " << *x + 1 << ", " << *y + 1
       << " and " << *z + 1;
  if (charge) text << " and the charge is " << *charge + 1;
  if (!charge && !columns.of_targets) text << " and every charge is 1";
  return text.str() + " (--columns picks others)";
}

/// Whole numbers from 0 up that never repeat, or that stand before x.
bool may_be_index(std::vector<double> values, const Picks& picks) {
  if (std::ranges::any_of(values, [](double v) { return v < 0 || v != std::floor(v); })) {
    return false;
  }
  std::ranges::sort(values);
  return picks[3] < picks[0] || std::ranges::adjacent_find(values) == values.end();
}

/// A word in lower case, such as marks the kind of a row in OBJ.
bool is_keyword(std::string_view field) {
  return std::ranges::all_of(field, [](char c) { return c >= 'a' && c <= 'z'; });
}

/// Whether the first `row` of `points` may count the others, as in OFF and TetGen's files. In a
/// `bare` table, which starts with x and has no title, it must also be unlike them.
bool may_be_counts(const Fields& row, const Points& points, bool bare) {
  const std::size_t others = points.positions.size() - 1;
  if (others < 3 || row[0] != std::to_string(others) || !std::ranges::all_of(row, is_digits)) {
    return false;
  }
  const auto is_whole = [](const auto& position) {
    const auto [x, y, z] = position;
    return x == std::floor(x) && y == std::floor(y) && z == std::floor(z);
  };
  return !bare || std::ranges::count_if(points.positions, is_whole) == 1;
}

/// Reads from the current line, which is the first row, to the end. If the text gave a `count` of
/// rows, another frame may follow them.
Points read_rows(Lines& lines, const Layout& layout, const Columns& columns, double count,
                 bool titled) {
  const std::int64_t first_line = lines.number();
  const std::string first_text(without_comment(lines.text()));
  const Fields first = split(first_text, layout.separator);
  const bool named = is_header(layout.header, columns);
  const bool one_kind = !named && count < 0 && layout.separator == ' ' && layout.picks[0] != 0U &&
                        is_keyword(first[0]);
  Points points;
  DecimalMark mark;
  const std::size_t width = layout.names.size();
  const bool may_repeat = !is_numbering(layout.header);
  try {
    do {
      const std::string_view text = without_comment(lines.text());
      if (is_blank(text) || (may_repeat && lines.text() == layout.header)) continue;
      const Fields fields = split(text, layout.separator);
      if (filled(fields) > width || fields.size() < width) {
        const bool frame = text.starts_with("ITEM:") || is_digits(trimmed(text));
        if (frame && static_cast<double>(points.charges.size()) == count) {
          add_note(points, "only the first frame is read");
          break;
        }
        lines.refuse_line(shown(text), " has ", filled(fields), " columns, and line ", layout.line,
                          " has ", width);
      }
      if (one_kind && fields[0] != first[0]) {
        lines.refuse_line("a row of ", shown(fields[0]), " among rows of ", shown(first[0]),
                          " may be no point: delete it, or name x, y and z in a header");
      }
      Row row = {0, 0, 0, 1};
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (layout.picks[i]) row[i] = mark.read(lines, fields[*layout.picks[i]], quantities[i]);
      }
      add_point(points, row);
    } while (lines.next());
  } catch (const Error& error) {
    refuse(error.what(), points.charges.empty() ? advice(layout.names, columns) : "");
  }
  if (!named && !points.positions.empty() &&
      may_be_counts(first, points, !titled && layout.picks[0] == 0U)) {
    refuse("line ", first_line, " may count the rows below it: put # before it, or write ",
           first[0], ".0 if it is a point");
  }
  if (layout.charge_by_elimination && may_be_index(points.charges, layout.picks)) {
    refuse("column ", *layout.picks[3] + 1, " may be an index or the charge",
           advice(layout.names, columns));
  }
  if (columns.names.empty() &&
      (width > (layout.picks[3] ? 4U : 3U) || layout.charge_by_elimination)) {
    add_note(points, describe(layout, columns));
  }
  if (mark.is_comma()) add_note(points, "commas are decimal marks");
  return points;
}

/// How many fields a line has, and of what kind.
struct Shape {
  explicit Shape(std::string_view line) : separator(separator_of(line)) {
    const Fields fields = split(line, separator);
    width = std::ssize(fields);
    numbers = count_numbers(fields);
    words = width - numbers - std::ranges::count(fields, "");
  }

  char separator;
  std::ptrdiff_t width = 0;
  std::ptrdiff_t numbers = 0;
  std::ptrdiff_t words = 0;
};

/// `figures` are numbers that tell of the rows: MSMS's counts, or the comment of XYZ.
enum class Role { heading, figures, first_row };

Role role_of(Lines& lines, const std::vector<Heading>& headings, const Columns& columns) {
  const std::string_view text = without_comment(lines.text());
  const std::string above = headings.empty() ? "" : headings.back().text;
  const Shape line(text);
  if (line.numbers == 0 || is_record(text)) return Role::heading;
  if (is_header(without_comment(above), columns)) return Role::first_row;
  // Titles hold numbers too, so a line of mostly words needs its like below it.
  const Shape next(without_comment(lines.peek()));
  const bool repeats = next.width == line.width &&
                       std::min(line.numbers, next.numbers) >= (line.separator == ' ' ? 3 : 2);
  if (line.numbers < 2 || (line.numbers < line.words && !repeats)) return Role::heading;
  if (lines.peek().empty()) return Role::first_row;
  if (lines.number() == 2 && is_digits(trimmed(above)) && next.numbers >= 3 &&
      (next.width != line.width || next.words != line.words)) {
    return Role::figures;
  }
  const bool pandas =
      is_numbering(text) && (line.words == 0 || next.words < line.words) &&
      (next.numbers == 0 || next.width == line.width || next.width == line.width + 1);
  const bool counts = above.starts_with('#') && line.separator == ' ' && next.numbers > line.width;
  if (!(pandas || counts) || !find_header(headings, text, columns).header.empty()) {
    return Role::first_row;
  }
  return pandas ? Role::heading : Role::figures;
}

}  // namespace

Points read_text(Lines& lines, const Columns& columns, bool named_pqr) {
  std::vector<Heading> headings;
  std::size_t heading_bytes = 0;
  double count = -1;     // of rows, as XYZ and LAMMPS give it
  bool in_item = false;  // of a LAMMPS dump, before its atoms
  std::string skipped;
  while (lines.next()) {
    const std::string_view text = without_comment(lines.text());
    if (is_atom(text) && !is_header(text, columns)) {
      Points points = read_pqr(lines, named_pqr);
      if (!columns.names.empty()) add_note(points, "--columns does not apply to PQR");
      return points;
    }
    if (text.starts_with("ITEM:")) in_item = !text.starts_with(lammps_header);
    const Role role = in_item ? Role::heading : role_of(lines, headings, columns);
    if (role == Role::first_row) {
      const Layout layout = find_layout(headings, lines, columns);
      if (!skipped.empty() && columns.names.empty()) refuse(skipped, advice(layout.names, columns));
      const bool titled = !headings.empty() && !is_blank(without_comment(headings[0].text));
      Points points = read_rows(lines, layout, columns, count, titled);
      if (!skipped.empty()) add_note(points, skipped + ", and is skipped");
      return points;
    }
    if (role == Role::figures) {
      skipped = "line " + std::to_string(lines.number()) + " is unlike the rows below it";
    }
    if (is_digits(trimmed(text)) && (in_item || count < 0)) count = *parse_field(trimmed(text));
    heading_bytes += lines.text().size();
    if (headings.size() == max_heading_lines || heading_bytes > max_heading_bytes) {
      lines.refuse_line("no row of numbers yet, and the limit for other text is ",
                        max_heading_lines, " lines and ", max_heading_bytes >> 20, " MiB");
    }
    headings.push_back({lines.number(), std::string(lines.text())});
  }
  return {};
}

}  // namespace farfold::bench
