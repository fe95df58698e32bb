#include "input/lines.hpp"

#include <cmath>

#include "input/points.hpp"

namespace farfold::bench {

bool Lines::next() {
  constexpr int end = std::char_traits<char>::eof();
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (in_.sgetc() == end) return false;
  ++number_;
  text_.clear();
  int byte = in_.sbumpc();
  for (; byte != end && byte != '\n' && byte != '\r'; byte = in_.sbumpc()) {
    if (byte == 0) refuse_line("a zero byte: give NPY or plain text, not UTF-16 or an archive");
    if (text_.size() == max_line_bytes) refuse_line("longer than ", max_line_bytes, " bytes");
    text_ += static_cast<char>(byte);
  }
  if (byte == '\r' && in_.sgetc() == '\n') in_.sbumpc();
  bytes_ += std::ssize(text_) + 1;
  if (bytes_ > max_file_bytes) refuse_line("past the limit of ", max_file_bytes >> 30, " GiB");
  if (text_.starts_with(byte_order_mark)) text_.erase(0, byte_order_mark.size());
  return true;
}

double Lines::finite(std::optional<double> value, std::string_view field,
                     std::string_view quantity) const {
  if (field.empty()) refuse_line(quantity, " is missing");
  if (!value) refuse_line(quantity, " is ", shown(field), ", not a number");
  if (!std::isfinite(*value)) refuse_line(quantity, " is ", shown(field), ", not a finite double");
  return *value;
}

std::string shown(std::string_view value) {
  constexpr std::size_t most = 40;
  std::string text = "\"";
  for (const char c : value.substr(0, most)) text += c >= ' ' && c <= '~' ? c : '?';
  return text + (value.size() > most ? "...\"" : "\"");
}

}  // namespace farfold::bench
