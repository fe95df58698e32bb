#include "input/fields.hpp"

#include <algorithm>
#include <string>

#include "input/number.hpp"

namespace farfold::bench {
namespace {

constexpr std::string_view blanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

}  // namespace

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

}  // namespace farfold::bench
