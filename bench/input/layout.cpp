// Finds which column of a text is which, from the lines above its first row.

#include "input/layout.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace farfold::bench {
namespace {

const std::string charge_words = "q|charges?";
const std::string mass_words = "mass|weight|value";
/// What may stand beside x in the name of a coordinate.
const std::string coordinate_words =
    "pos|position|coords?|coordinate|point|location|centre|center|centroid|atom|node|vertex|"
    "particle|utm|m|km|cm|mm|um|\u00b5m|nm|ft|\u00c5|angstrom|bohr|au|pc|kpc|mpc";

/// The words of `text` in lower case, with spaces between them.
std::string lowered(std::string text) {
  for (char& c : text)
    c = std::ispunct(c & 0xFF) != 0 ? ' ' : static_cast<char>(std::tolower(c & 0xFF));
  return trimmed(text);
}

/// Likewise, before any unit in brackets.
std::string plain(const std::string& name) {
  return lowered(name.substr(0, name.find_first_of("([")));
}

bool has_word(const std::string& name, const std::string& words) {
  return search(plain(name), "(^| )(" + words + ")( |$)") != name.npos;
}

bool is_label(const std::string& name) {
  return name.empty() || has_word(name, "id|index|idx|serial|fid|objectid|unnamed") ||
         matches(plain(name), "i|n|no|nr|row|name|label|type|element|atom|mol|node");
}

std::optional<std::size_t> only(const Fields& names, auto test) {
  if (std::ranges::count_if(names, test) != 1) return std::nullopt;
  return std::ranges::find_if(names, test) - names.begin();
}

/// The one column at the position, or of the name, `choice`. Case and units need not match.
std::optional<std::size_t> find_column(const Fields& names, const std::string& choice) {
  if (is_digits(choice)) {
    const std::size_t column = std::strtoull(choice.c_str(), nullptr, 10) - 1;
    return column < names.size() ? std::optional(column) : std::nullopt;
  }
  if (const auto column = only(names, [&](auto& name) { return name == choice; })) return column;
  if (choice.find_first_of("([") != choice.npos) return std::nullopt;  // r[3] must not find r[0]
  return only(names, [&](auto& name) { return !name.empty() && plain(name) == plain(choice); });
}

/// The names in `line`, without a comment sign before them. A unit in brackets stays with its name.
Fields names_in(std::string line, char separator) {
  if (line.starts_with(lammps_header)) line.erase(0, lammps_header.size());
  line.erase(0, line.find_first_not_of("#%/ "));
  Fields names;
  bool in_brackets = false;
  for (const std::string& field : split(line, separator)) {
    const bool unit = separator == ' ' && !names.empty() && field.find_first_of("([") == 0;
    if (in_brackets || unit) {
      names.back() += separator + field;
    } else {
      names.push_back(field);
    }
    const std::size_t at = field.find_last_of("()[]");
    if (at != field.npos) in_brackets = field[at] == '(' || field[at] == '[';
  }
  names.resize(filled(names));
  return names;
}

/// Whether some of `names` are typical of a header, such as `charge`, or `px` beside `py`.
bool are_typical(const Fields& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    std::string twin = name;
    for (char& c : twin) c = c == 'x' ? 'y' : c == 'X' ? 'Y' : c;
    return (twin != name && std::ranges::count(names, twin) > 0) ||
           matches(plain(name), "q|charge|mass|weight|value|id|index|lon|lat|east|easting");
  });
}

/// Whether a line with a field for each column is a header, though it may be a title or a comment.
bool may_be_header(const Record& line, const Fields& names, char separator, char of_rows) {
  const bool like_rows = separator == of_rows && !is_blank(line.text);
  if (are_typical(names) || (like_rows && (separator != ' ' || line.is_numbering))) return true;
  if (separator != ' ') {
    return std::ranges::all_of(names, [](auto& name) { return name.find(' ') == name.npos; });
  }
  const bool sentence = matches(line.text, "[ \t\"]*[A-Z][a-z].*[ \t]\"?[a-z].*");
  return like_rows && !sentence && line.numbers == 0;
}

/// Positions do not show which line is the header, so x, y and z stand in for them.
Columns by_name(const Columns& columns) {
  const auto is_name = [](auto& choice) { return !choice.empty() && !is_digits(choice); };
  return std::ranges::any_of(columns.names, is_name) ? columns : Columns{};
}

/// Whether `text` mentions x, y, z and the charge as rows of `width` columns are read without a
/// header. Nothing, if it states no order.
std::optional<bool> has_plain_order(const std::string& text, std::size_t width, bool of_targets) {
  std::string prose;
  for (const char c : text) {
    if (c == ':' || c == '=') prose += " is";
    prose += std::isdigit(c & 0xFF) != 0 ? ' ' : c;
  }
  const Fields words = split(lowered(prose), ' ');
  const auto end = words.end();
  const auto is_charge = [](auto& word) { return matches(word, charge_words + "|" + mass_words); };
  const auto is_name = [](auto& word) {
    return !matches(word, coordinate_words + "|and|the|column");
  };
  for (const std::string prefix : {"", "r", "p", "pos"}) {
    const auto x = std::ranges::find(words, prefix + "x");
    const auto y = std::ranges::find(words, prefix + "y");
    const auto z = std::ranges::find(words, prefix + "z");
    if (x == end || y == end) continue;
    const auto next = std::find_if((z == end ? y : z) + 1, end, is_name);
    const bool charge_next = next != end && is_charge(*next);
    if (z == end) return charge_next ? std::optional(false) : std::nullopt;
    if (x > y || y > z || (width > 3 && std::any_of(x, z, is_charge))) return false;
    if (width == 3 || (width == 4 && charge_next)) return true;
    // Any other word before x may name a column.
    if (x != words.begin() && !matches(x[-1], "columns|are|is|the|of|with|as|at|has|have")) {
      return false;
    }
    return of_targets ||
           (width == 4 ? next == end || !is_label(*next) : std::none_of(z, end, is_charge));
  }
  return std::nullopt;
}

/// Refuses a header that was taken for prose: in one line, or else spread over several.
void require_plain_order(const std::vector<Line>& headings, const Layout& layout,
                         const Columns& columns) {
  const auto states_order = [&](const std::string& text, const char* where, std::int64_t line) {
    const auto is_plain = has_plain_order(text, layout.names.size(), columns.of_targets);
    if (is_plain.value_or(true)) return is_plain.has_value();
    refuse(where, line, " seems to name the columns, in a way that is not understood",
           advice(layout.names, columns));
  };
  std::string all;
  bool stated = false;
  for (const auto& [number, text] : headings) {
    stated |= states_order(text, "line ", number);
    all += text + ' ';
  }
  if (!stated) states_order(all, "the text above line ", layout.line.number);
}

/// Takes the column that is named like a charge, or else the only one that is no label or remark.
void find_charge(Layout& layout, const Fields& row, const Columns& columns) {
  Fields names = layout.names;
  auto& [x, y, z, charge] = layout.picks;
  for (const auto& axis : {x, y, z}) names[*axis].clear();
  for (const std::string& words : {charge_words, mass_words}) {
    const auto exact =
        std::ranges::find_if(names, [&](auto& n) { return matches(plain(n), words); });
    const auto partly = [&](auto& name) { return has_word(name, words) && !is_label(name); };
    charge = exact != names.end() ? exact - names.begin() : only(names, partly);
    if (charge) return;
  }
  std::vector<std::size_t> left;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!is_label(names[i])) left.push_back(i);
  }
  if (left.size() > 1) {
    std::erase_if(left, [&](auto i) { return i >= row.size() || !parse_field(row[i]); });
  }
  if (left.size() == 2 && left[0] < x && is_digits(row[left[0]])) {
    layout.line.refuse("the charge may be column ", left[0] + 1, " or ", left[1] + 1,
                       advice(layout.names, columns));
  }
  layout.charge_by_elimination = left.size() == 1;
  if (layout.charge_by_elimination) charge = left[0];
}

}  // namespace

// The separator that yields the most numbers, and then the fewest empty fields between them.
Record::Record(const std::string& line) : text(without_comment(line)) {
  std::size_t gaps = text.size() + 1;
  for (const char each : separators) {
    const Fields parts = split(text, each);
    Fields values;
    std::ranges::copy_if(parts, std::back_inserter(values),
                         [](auto& part) { return parse_field(part).has_value(); });
    const std::size_t empty = std::count(parts.begin(), parts.begin() + filled(parts), "");
    if (values.size() < numbers || (values.size() == numbers && empty >= gaps)) continue;
    separator = each;
    fields = parts;
    gaps = empty;
    numbers = values.size();
    words = filled(parts) - numbers - gaps;
    is_numbering = numbers >= 2;
    for (std::size_t i = 0; i < numbers; ++i) is_numbering &= values[i] == std::to_string(i);
    if (separator == ';' && numbers >= 2) break;  // beside it, commas are decimal marks
  }
}

std::optional<Picks> find_columns(const Fields& names, const Columns& columns) {
  const Fields wanted = columns.names.empty() ? Fields{"x", "y", "z"} : columns.names;
  Picks picks;
  for (std::size_t i = 0; i < (columns.of_targets ? 3 : wanted.size()); ++i) {
    if (wanted[i].empty()) continue;
    picks[i] = find_column(names, wanted[i]);
    if (!picks[i] && columns.names.empty()) {  // pos_x and x_mm are x, but not velocity_x
      const std::string form =
          joined("((", coordinate_words, ") +)*", wanted[i], "( +(", coordinate_words, "))*");
      picks[i] = only(names, [&](auto& name) { return matches(plain(name), form); });
    }
    if (!picks[i]) return std::nullopt;
  }
  return picks;
}

bool is_header(const std::string& line, const Columns& columns) {
  return std::ranges::any_of(separators, [&](char separator) {
    return find_columns(names_in(line, separator), by_name(columns)).has_value();
  });
}

Layout find_header(const std::vector<Line>& headings, const Record& row, const Columns& columns) {
  const bool chosen = !columns.names.empty();
  const bool row_name = is_digits(row.fields[0]) || !parse_field(row.fields[0]);
  Layout layout;
  for (const Line& line : std::views::reverse(headings)) {
    const Record heading(line.text);
    // It need not be split like the rows: `# x y z` often stands above commas.
    for (const char separator : separators) {
      Fields names = names_in(line.text, separator);
      // One that is a column off goes with a bad row. One further off is prose about x, y and z.
      const bool close =
          std::abs(std::ssize(names) - std::ssize(row.fields)) <= 1 && !is_blank(heading.text);
      const auto fits = [&] {
        return names.size() >= filled(row.fields) && names.size() <= row.fields.size();
      };
      if (names.size() < 2 || (!close && !fits())) continue;
      const bool known = by_name(columns).names == columns.names && find_columns(names, columns);
      // The first word of `columns: x y z` names no column.
      if (known ? names[0].ends_with(':')
                : !may_be_header(heading, names, separator, row.separator))
        continue;
      // R writes no name above its row names.
      if (row_name && names.size() + 1 == filled(row.fields)) {
        names.emplace(names.begin());
        if (known && !chosen) line.refuse("the header has a name too few", advice(names, columns));
      }
      if (!known && !fits() && (separator == ' ' || chosen || !are_typical(names))) continue;
      layout = {line, names, true, {}};
      if (known) return layout;
      break;
    }
  }
  return layout;
}

Layout find_layout(const std::vector<Line>& headings, const Line& first, const Columns& columns) {
  const Record row(first.text);
  Layout layout = find_header(headings, row, columns);
  if (!layout.has_header)
    layout = {
        first, {row.fields.begin(), row.fields.begin() + filled(row.fields)}, false, {0, 1, 2}};
  const std::size_t width = layout.names.size();
  const auto refuse_names = [&](const auto&... cause) {
    layout.line.refuse(cause..., advice(layout.names, columns));
  };
  if (!layout.has_header && columns.names.empty()) {
    if (width < 3) refuse_names(width, " values, and a point needs x, y and z");
    if (width > 3 && is_digits(row.fields[0]) && first.number == 3 && !headings.empty() &&
        is_digits(headings[0].text)) {
      refuse_names("this may be XYZ, with an atomic number first");
    }
    require_plain_order(headings, layout, columns);
    if (width == 4 && !columns.of_targets) layout.picks[3] = 3;
    return layout;
  }
  const Fields names = layout.has_header ? layout.names : Fields(width);
  for (const std::string& choice : std::views::take(columns.names, columns.of_targets ? 3 : 4)) {
    if (choice.empty() || find_column(names, choice)) continue;
    refuse_names("column ", shown(choice), " is missing, or there twice");
  }
  const auto picks = find_columns(names, columns);
  if (!picks && Record(layout.line.text).is_numbering) {
    refuse_names("this may be pandas' header or a point");
  }
  if (!picks) refuse_names("the header does not name one x, one y and one z");
  const auto [x, y, z, charge] = layout.picks = *picks;
  if (x == y || y == z || x == z) refuse_names("two axes have the same column");
  if (columns.names.empty() && !columns.of_targets) find_charge(layout, row.fields, columns);
  return layout;
}

std::string advice(const Fields& names, const Columns& columns) {
  constexpr std::size_t most = 64;
  std::string text = "; the columns are ";
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    text += (i > 0 ? ", " : "") + std::to_string(i + 1) + " " + shown(names[i]);
  }
  return text + (names.size() > most ? " and more" : "") + ": choose by name or position with " +
         (columns.of_targets ? "--columns or --target-columns X,Y,Z" : "--columns X,Y,Z[,Q]");
}

}  // namespace farfold::bench
