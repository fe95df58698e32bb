#include "input/fields.hpp"

#include <algorithm>
#include <string>

#include "input/number.hpp"

namespace farfold::bench {
namespace {

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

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

char separator_of(std::string_view row) {
  if (row.find(';') != std::string_view::npos && count_numbers(split(row, ';')) >= 2) return ';';
  return *std::ranges::max_element(separators, {}, [row](char separator) {
    const Fields fields = split(row, separator);
    const auto gaps = std::count(fields.begin(), fields.begin() + filled(fields), "");
    return std::pair(count_numbers(fields), -gaps);
  });
}

Fields split(std::string_view line, char separator) {
  Fields fields;
  fields.reserve(12);
  std::size_t first = 0;
  bool in_quotes = false;
  for (std::size_t i = 0; i <= line.size(); ++i) {
    if (i < line.size()) {
      if (line[i] == '"') in_quotes = !in_quotes;
      if (in_quotes || (line[i] != separator && (separator != ' ' || line[i] != '\t'))) continue;
    }
    if (separator != ' ' || i > first) {
      fields.push_back(unquoted(trimmed(line.substr(first, i - first))));
    }
    first = i + 1;
  }
  return fields;
}

std::size_t filled(const Fields& fields) {
  std::size_t count = fields.size();
  while (count > 0 && fields[count - 1].empty()) --count;
  return count;
}

std::optional<double> parse_field(std::string_view field) {
  if (const auto value = parse_number(field)) return value;
  if (field.ends_with(',')) return std::nullopt;
  constexpr std::string_view minus = "\xE2\x88\x92";
  std::string plain(field);
  for (std::size_t at = 0; (at = plain.find(minus, at)) != std::string::npos;) {
    plain.replace(at, minus.size(), 1, '-');
  }
  std::ranges::replace(plain, ',', '.');
  std::ranges::replace_if(plain, [](char c) { return c == 'D' || c == 'd'; }, 'e');
  return parse_number(plain);
}

std::ptrdiff_t count_numbers(const Fields& fields) {
  return std::ranges::count_if(fields, [](auto field) { return parse_field(field).has_value(); });
}

bool is_digits(std::string_view field) {
  return !field.empty() && field.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_numbering(std::string_view line) {
  int count = 0;
  for (const std::string_view field : split(line, separator_of(line))) {
    if (parse_field(field) && field != std::to_string(count++)) return false;
  }
  return count >= 2;
}

}  // namespace farfold::bench
