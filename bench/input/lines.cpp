#include "input/lines.hpp"

#include <cmath>

#include "input/points.hpp"

namespace farfold::bench {

bool Lines::next() {
  text_ = peek();
  number_ = lines_read_;
  ahead_.clear();
  return !text_.empty();
}

std::string_view Lines::peek() {
  constexpr int end = std::char_traits<char>::eof();
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const auto stop = [this](const auto&... cause) { refuse("line ", lines_read_, ": ", cause...); };
  while (ahead_.empty() && in_.sgetc() != end) {
    ++lines_read_;
    int byte = in_.sbumpc();
    for (; byte != end && byte != '\n' && byte != '\r'; byte = in_.sbumpc()) {
      if (byte == 0) stop("a zero byte: give NPY or plain text, not UTF-16 or an archive");
      if (ahead_.size() == max_line_bytes) stop("longer than ", max_line_bytes, " bytes");
      ahead_ += static_cast<char>(byte);
    }
    if (byte == '\r' && in_.sgetc() == '\n') in_.sbumpc();
    bytes_ += std::ssize(ahead_) + 1;
    if (bytes_ > max_file_bytes) stop("past the limit of ", max_file_bytes >> 30, " GiB");
    if (ahead_.starts_with(byte_order_mark)) ahead_.erase(0, byte_order_mark.size());
    if (is_blank(ahead_)) ahead_.clear();
  }
  return ahead_;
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
