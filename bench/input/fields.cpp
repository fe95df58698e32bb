#include "input/fields.hpp"

#include <csv.h>
#include <regex.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>

namespace farfold::bench {

// std::regex recurses for each character, so a long line would overflow the stack.
std::size_t search(const std::string& text, const std::string& pattern) {
  static auto& compiled = *new std::map<std::string, regex_t>;
  const auto [entry, is_new] = compiled.try_emplace(pattern);
  if (is_new) regcomp(&entry->second, pattern.c_str(), REG_EXTENDED);
  regmatch_t match{};
  return regexec(&entry->second, text.c_str(), 1, &match, 0) == 0 ? match.rm_so : text.npos;
}

bool matches(const std::string& text, const std::string& pattern) {
  return search(text, "^(" + pattern + ")$") == 0;
}

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(" \t") + 1));
}

std::string without_comment(std::string_view line) {
  const std::string_view start = line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
  if (start.starts_with('%') || start.starts_with("//")) return {};
  std::size_t at = line.find('#');
  for (; at != line.npos; at = line.find('#', at + 1)) {
    if (at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t') continue;
    // Spreadsheets write #N/A and #DIV/0! where a value failed: those are bad values.
    const std::string_view word = line.substr(at, line.find_first_of(separators, at) - at);
    if (!word.starts_with("#N/A") && !word.ends_with('!')) break;
  }
  return std::string(line.substr(0, at));
}

Fields split(std::string line, char separator) {
  if (separator == ' ') std::ranges::replace(line, '\t', ' ');
  const auto add = [](void* text, std::size_t size, void* fields) {
    if (text == nullptr) return;  // between two blanks
    static_cast<Fields*>(fields)->push_back(trimmed({static_cast<char*>(text), size}));
  };
  Fields fields;
  csv_parser parser{};
  csv_init(&parser, separator == ' ' ? CSV_EMPTY_IS_NULL : 0);
  csv_set_delim(&parser, separator);
  csv_parse(&parser, line.data(), line.size(), add, nullptr, &fields);
  csv_fini(&parser, add, nullptr, &fields);
  csv_free(&parser);
  return fields;
}

std::size_t filled(const Fields& fields) {
  std::size_t count = fields.size();
  while (count > 0 && fields[count - 1].empty()) --count;
  return count;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = std::numeric_limits<double>::quiet_NaN();
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  if (status == std::errc::invalid_argument || end != text.end()) return std::nullopt;
  return value;
}

std::optional<std::vector<double>> parse_numbers(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& field : split(text, ',')) {
    if (!parse_number(field)) return std::nullopt;
    numbers.push_back(*parse_number(field));
  }
  return numbers.empty() ? std::nullopt : std::optional(numbers);
}

std::optional<double> parse_field(std::string field) {
  if (field.ends_with(',')) return std::nullopt;
  constexpr std::string_view minus = "\u2212";
  for (std::size_t at = 0; (at = field.find(minus, at)) != field.npos;) {
    field.replace(at, minus.size(), 1, '-');
  }
  for (char& c : field) c = c == ',' ? '.' : c == 'D' || c == 'd' ? 'e' : c;
  return parse_number(field);
}

}  // namespace farfold::bench
