#include "input/lines.hpp"

#include <cmath>
#include <utility>

#include "input/points.hpp"

namespace farfold::bench {

bool Lines::next() {
  constexpr int end = std::char_traits<char>::eof();
  constexpr std::string_view byte_order_mark = "\uFEFF";
  current = std::exchange(ahead, {ahead.number, ""});
  std::string& text = ahead.text;
  while (text.empty() && input.sgetc() != end) {
    ++ahead.number;
    int byte = input.sbumpc();
    for (; byte != end && byte != '\n' && byte != '\r'; byte = input.sbumpc()) {
      if (byte == 0) ahead.refuse("a zero byte: give NPY or plain text, not UTF-16 or an archive");
      if (text.size() == max_line_bytes) ahead.refuse("longer than ", max_line_bytes, " bytes");
      text += static_cast<char>(byte);
    }
    if (byte == '\r' && input.sgetc() == '\n') input.sbumpc();
    bytes += std::ssize(text) + 1;
    if (bytes > max_file_bytes) ahead.refuse("past the limit of ", max_file_bytes >> 30, " GiB");
    if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
    if (is_blank(text)) text.clear();
  }
  return !current.text.empty();
}

double Lines::value(const std::string& field, std::string_view quantity) {
  const std::optional<double> value = parse_field(field);
  if (field.empty()) current.refuse(quantity, " is missing");
  if (!value) current.refuse(quantity, " is ", shown(field), ", not a number");
  if (!std::isfinite(*value)) {
    current.refuse(quantity, " is ", shown(field), ", not a finite double");
  }
  const std::size_t at = field.find_first_of(".,");
  if (at == field.npos || field[at] == mark) return *value;
  if (mark != 0) {
    current.refuse(quantity, " is ", shown(field), ", but the decimal mark on line ", mark_line,
                   " is '", mark, "': use one mark, and do not group thousands");
  }
  mark = field[at];
  mark_line = current.number;
  return *value;
}

std::string shown(std::string_view value) {
  constexpr std::size_t most = 40;
  std::string text = "\"";
  for (const char c : value.substr(0, most)) text += c >= ' ' && c <= '~' ? c : '?';
  return text + (value.size() > most ? "...\"" : "\"");
}

}  // namespace farfold::bench
