#include "input/layout.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "input/fields.hpp"

namespace farfold::bench {
namespace {

using Names = std::vector<std::string>;
using Choices = std::initializer_list<std::string_view>;

constexpr std::string_view separators = ";,|\t ";

std::ptrdiff_t count_numbers(const Fields& fields) {
  return std::ranges::count_if(fields, [](auto field) { return parse_field(field).has_value(); });
}

/// The one that yields the most numbers, and then the fewest empty fields between them.
char separator_of(std::string_view row) {
  if (row.find(';') != std::string_view::npos && count_numbers(split(row, ';')) >= 2) return ';';
  return *std::ranges::max_element(separators, {}, [row](char separator) {
    const Fields fields = split(row, separator);
    const auto gaps = std::count(fields.begin(), fields.begin() + filled(fields), "");
    return std::pair(count_numbers(fields), -gaps);
  });
}

/// A header's fields in lower case, without a comment sign before them or units in brackets.
Names names_in(std::string_view line, char separator) {
  line.remove_prefix(std::min(line.find_first_not_of("#%/ "), line.size()));
  std::string plain;
  int depth = 0;
  for (const unsigned char c : line) {
    if (c == '(' || c == '[') ++depth;
    if (depth == 0) plain += static_cast<char>(std::tolower(c));
    if ((c == ')' || c == ']') && depth > 0) --depth;
  }
  const Fields fields = split(plain, separator);
  return {fields.begin(), fields.begin() + filled(fields)};
}

bool is_any(std::string_view name, Choices choices) {
  return std::ranges::find(choices, name) != choices.end();
}

std::optional<std::size_t> only(const std::vector<std::size_t>& columns) {
  return columns.size() == 1 ? std::optional(columns.front()) : std::nullopt;
}

/// The column whose name is one of `choices`, or else the only one with such a word, as in pos_x.
std::optional<std::size_t> find_column(const Names& names, Choices choices) {
  std::vector<std::size_t> partial;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (is_any(names[column], choices)) return column;
    std::string words = names[column];
    std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
    if (std::ranges::any_of(split(words, ' '), [&](auto word) { return is_any(word, choices); })) {
      partial.push_back(column);
    }
  }
  return only(partial);
}

std::optional<std::array<std::size_t, 3>> find_position(const Names& names) {
  const auto x = find_column(names, {"x"});
  const auto y = find_column(names, {"y"});
  const auto z = find_column(names, {"z"});
  if (!x || !y || !z || x == y || y == z || x == z) return std::nullopt;
  return std::array{*x, *y, *z};
}

/// The names in `line`, split so that x, y and z are among them. It need not be split like the
/// rows: `# x y z` often stands above commas.
std::optional<Names> header_names(std::string_view line) {
  for (const char separator : separators) {
    Names names = names_in(line, separator);
    if (find_position(names)) return names;
  }
  return std::nullopt;
}

bool is_label(std::string_view name) {
  return is_any(name, {"", "id", "index", "idx", "i", "n", "no", "nr", "row", "name", "label",
                       "type", "element", "unnamed: 0"});
}

/// The column named like a charge, or else the only one that is no coordinate, label or remark.
std::optional<std::size_t> find_charge(const Names& names, const Fields& row,
                                       const Layout& layout) {
  Names others = names;
  for (const std::size_t column : layout.position) others[column].clear();
  if (const auto column = find_column(others, {"q", "charge", "charges"})) return column;
  if (const auto column = find_column(others, {"mass", "weight", "value"})) return column;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < others.size(); ++column) {
    if (!is_label(others[column])) columns.push_back(column);
  }
  if (columns.size() > 1) {
    std::erase_if(columns, [&](std::size_t i) { return i >= row.size() || !parse_field(row[i]); });
  }
  return only(columns);
}

void adopt(const Heading& heading, const Names& names, const Fields& row, Layout& layout) {
  const std::size_t first = names.size() > 3 && is_label(names.front()) ? 1 : 0;
  layout.position = find_position(names).value_or(std::array{first, first + 1, first + 2});
  layout.charge = find_charge(names, row, layout);
  layout.width = names.size();
  layout.width_line = heading.line;
  layout.header = heading.text;
}

}  // namespace

std::string_view without_comment(std::string_view line) {
  const std::string_view start = line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
  if (start.starts_with('%') || start.starts_with("//")) return {};
  // Spreadsheets write #N/A and #DIV/0! where a value failed: those are bad values.
  for (std::size_t at = 0; (at = line.find('#', at)) != std::string_view::npos; ++at) {
    const bool first = line.size() - at == start.size();
    const bool error_value =
        line.substr(at).starts_with("#N/A") ||
        line.substr(at, line.find_first_of(separators, at) - at).ends_with('!');
    if (!error_value && (first || line[at - 1] == ' ' || line[at - 1] == '\t')) {
      return line.substr(0, at);
    }
  }
  return line;
}

bool is_row(std::string_view line) {
  const Fields fields = split(line, separator_of(line));
  const auto numbers = count_numbers(fields);
  return numbers >= 2 && 2 * numbers >= std::ssize(fields) - std::ranges::count(fields, "");
}

bool is_header(std::string_view line) { return header_names(line).has_value(); }

Layout find_layout(const std::vector<Heading>& headings, const Lines& lines) {
  const std::string_view text = without_comment(lines.text());
  Layout layout;
  layout.separator = separator_of(text);
  const Fields row = split(text, layout.separator);
  const auto fits = [&](const Names& names) {
    return names.size() >= std::max<std::size_t>(filled(row), 3) && names.size() <= row.size();
  };

  for (const Heading& heading : std::views::reverse(headings)) {
    const auto names = header_names(heading.text);
    if (!names) continue;
    // One that is a column off goes with a bad row. One further off is prose about x, y and z.
    const bool close = std::abs(std::ssize(*names) - std::ssize(row)) <= 1;
    if (fits(*names) || (close && !without_comment(heading.text).empty())) {
      adopt(heading, *names, row, layout);
      return layout;
    }
  }
  // Under other names, columns go by their order. Any words split at spaces, so those are a title.
  if (!headings.empty() && layout.separator != ' ') {
    if (const Names names = names_in(headings.back().text, layout.separator); fits(names)) {
      adopt(headings.back(), names, row, layout);
      return layout;
    }
  }
  layout.width = filled(row);
  layout.width_line = lines.number();
  if (layout.width < 3) lines.refuse_line(layout.width, " values, and a point needs x, y and z");
  if (layout.width == 4) layout.charge = 3;
  return layout;
}

}  // namespace farfold::bench
