#include "input/layout.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace farfold::bench {
namespace {

bool is_comment(std::string_view line) { return trimmed(without_comment(line)).empty(); }

bool by_position(const Columns& columns) {
  const auto is_name = [](auto& choice) { return !choice.empty() && !is_digits(choice); };
  return !columns.names.empty() && std::ranges::none_of(columns.names, is_name);
}

/// Whether a line with a field for each column is a header, though it may be a title or a comment.
bool may_be_header(std::string_view line, const Names& names, char separator, char of_rows) {
  const bool like_rows = separator == of_rows && !is_comment(line);
  const auto any = [&](auto test) { return std::ranges::any_of(names, test); };
  if (are_typical(names) || (like_rows && (separator != ' ' || is_numbering(line)))) return true;
  if (separator != ' ') return !any([](auto& name) { return name.find(' ') != name.npos; });
  const auto is_lower = [](auto& name) { return std::islower(name[0] & 0xFF) != 0; };
  const bool sentence = names[0].size() > 1 && std::isupper(names[0][0] & 0xFF) != 0 &&
                        std::islower(names[0][1] & 0xFF) != 0 && any(is_lower);
  return like_rows && !sentence && count_numbers(split(line, ' ')) == 0;
}

/// Takes the only column that is no coordinate, label or remark.
void eliminate(const Fields& row, const Columns& columns, Layout& layout) {
  std::vector<std::size_t> left;
  for (std::size_t i = 0; i < layout.names.size(); ++i) {
    if (std::ranges::count(layout.picks, i) == 0 && !is_label(layout.names[i])) left.push_back(i);
  }
  if (left.size() > 1) {
    std::erase_if(left, [&](std::size_t i) { return i >= row.size() || !parse_field(row[i]); });
  }
  if (left.size() == 2 && left[0] < layout.picks[0] && is_digits(row[left[0]])) {
    refuse("line ", layout.line, ": the charge may be column ", left[0] + 1, " or ", left[1] + 1,
           advice(layout.names, columns));
  }
  layout.charge_by_elimination = left.size() == 1;
  if (layout.charge_by_elimination) layout.picks[3] = left[0];
}

/// Refuses a header that was taken for prose: in one line, or else spread over several.
void require_plain_order(const std::vector<Heading>& headings, const Layout& layout,
                         const Columns& columns) {
  const auto states_order = [&](std::string_view text, const std::string& where) {
    const Order order = order_in(text, layout.names.size(), columns);
    if (order == Order::other) {
      refuse(where, " seems to name the columns, in a way that is not understood",
             advice(layout.names, columns));
    }
    return order == Order::plain;
  };
  std::string all;
  bool stated = false;
  for (const auto& [line, text] : headings) {
    stated |= states_order(text, "line " + std::to_string(line));
    all += text + ' ';
  }
  if (!stated) states_order(all, "the text above line " + std::to_string(layout.line));
}

}  // namespace

bool is_header(std::string_view line, const Columns& columns) {
  return std::ranges::any_of(separators, [&](char separator) {
    return find_columns(names_in(line, separator), by_position(columns) ? Columns{} : columns)
        .has_value();
  });
}

Layout find_header(const std::vector<Heading>& headings, std::string_view text,
                   const Columns& columns) {
  Layout layout;
  layout.separator = separator_of(text);
  const Fields row = split(text, layout.separator);
  const bool row_name = is_digits(row[0]) || !parse_field(row[0]);
  for (const auto& [line, heading] : std::views::reverse(headings)) {
    // It need not be split like the rows: `# x y z` often stands above commas.
    for (const char separator : separators) {
      Names names = names_in(heading, separator);
      // One that is a column off goes with a bad row. One further off is prose about x, y and z.
      const bool close = std::abs(std::ssize(names) - std::ssize(row)) <= 1 && !is_comment(heading);
      const auto fits = [&] { return names.size() >= filled(row) && names.size() <= row.size(); };
      if (names.size() < 2 || (!close && !fits())) continue;
      const bool known = !by_position(columns) && find_columns(names, columns);
      if (!known && !may_be_header(heading, names, separator, layout.separator)) continue;
      // The first word of `columns: x y z` names no column.
      if (known && names[0].ends_with(':')) continue;
      // R writes no name above its row names.
      if (row_name && names.size() + 1 == filled(row)) {
        names.emplace(names.begin());
        if (known && columns.names.empty()) {
          refuse("line ", line, ": the header has a name too few", advice(names, columns));
        }
      }
      const bool odd_header = separator != ' ' && columns.names.empty() && are_typical(names);
      if (!known && !odd_header && !fits()) continue;
      layout.names = names;
      layout.line = line;
      layout.header = heading;
      if (known) return layout;
      break;
    }
  }
  return layout;
}

Layout find_layout(const std::vector<Heading>& headings, const Lines& lines,
                   const Columns& columns) {
  const std::string_view text = without_comment(lines.text());
  Layout layout = find_header(headings, text, columns);
  const Fields row = split(text, layout.separator);
  const bool chosen = !columns.names.empty();
  const bool named = !layout.header.empty();
  if (!named) {
    layout.names = {row.begin(), row.begin() + filled(row)};
    layout.line = lines.number();
  }
  const std::size_t width = layout.names.size();
  const auto refuse_names = [&](const auto&... cause) {
    refuse("line ", layout.line, ": ", cause..., advice(layout.names, columns));
  };
  if (!named && !chosen) {
    if (width < 3) refuse_names(width, " values, and a point needs x, y and z");
    if (width > 3 && is_digits(row[0]) && lines.number() == 3 && !headings.empty() &&
        is_digits(trimmed(headings[0].text))) {
      refuse_names("this may be XYZ, with an atomic number first");
    }
    require_plain_order(headings, layout, columns);
    layout.picks = {0, 1, 2};
    if (width == 4 && !columns.of_targets) layout.picks[3] = 3;
    return layout;
  }
  const Names names = named ? layout.names : Names(width);
  for (const std::string& choice : std::views::take(columns.names, columns.of_targets ? 3 : 4)) {
    if (choice.empty() || find_column(names, choice)) continue;
    refuse_names("column ", shown(choice), " is missing, or there twice");
  }
  const auto picks = find_columns(names, columns);
  if (!picks && is_numbering(layout.header)) refuse_names("this may be pandas' header or a point");
  if (!picks) refuse_names("the header does not name one x, one y and one z");
  layout.picks = *picks;
  if (const auto [x, y, z, charge] = *picks; x == y || y == z || x == z) {
    refuse_names("two axes have the same column");
  }
  if (chosen || columns.of_targets) return layout;
  layout.picks[3] = find_charge(layout.names, layout.picks);
  if (!layout.picks[3]) eliminate(row, columns, layout);
  return layout;
}

}  // namespace farfold::bench
