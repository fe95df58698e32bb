#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "input/formats.hpp"
#include "input/layout.hpp"

namespace farfold::bench {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int max_columns = 1024;

template <class T>
double decode(const std::string& bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return static_cast<double>(value);
}

/// By NumPy's name of the type, whose digit is its size.
const std::map<std::string, double (*)(const std::string&)> decoders = {
    {"f4", decode<float>},        {"f8", decode<double>},        {"i1", decode<std::int8_t>},
    {"u1", decode<std::uint8_t>}, {"i2", decode<std::int16_t>},  {"u2", decode<std::uint16_t>},
    {"i4", decode<std::int32_t>}, {"u4", decode<std::uint32_t>}, {"i8", decode<std::int64_t>},
    {"u8", decode<std::uint64_t>}};

std::string read_bytes(std::istream& in, std::streamsize count, const auto&... lack) {
  std::string bytes(count, '\0');
  if (in.rdbuf()->sgetn(bytes.data(), count) != count) refuse(lack...);
  return bytes;
}

/// The Python dictionary that describes the array.
std::string read_header(std::istream& in) {
  const auto read = [&](int count) { return read_bytes(in, count, "the NPY header is cut short"); };
  if (read(6) != "\x93NUMPY") refuse("it is neither text nor NPY");
  const int version = read(2)[0] & 0xFF;
  if (version < 1 || version > 3) refuse("NPY version ", version, " is not 1, 2 or 3");
  const double length =
      version == 1 ? decode<std::uint16_t>(read(2)) : decode<std::uint32_t>(read(4));
  if (length > max_line_bytes) refuse("the NPY header is longer than ", max_line_bytes, " bytes");
  return read(static_cast<int>(length));
}

/// The text of `key`'s value, from its start up to one of `ends`.
std::string entry(const std::string& header, std::string_view key, std::string_view ends) {
  const std::size_t first = header.find_first_not_of(": ('\"", header.find(':', header.find(key)));
  if (first == header.npos) refuse("the NPY header has no ", key);
  return header.substr(first, header.find_first_of(ends, first) - first);
}

}  // namespace

Points read_npy(std::istream& in, const Columns& columns) {
  const std::string header = read_header(in);
  const std::string type = entry(header, "descr", "'\"");
  const auto decoder = decoders.find(type.substr(1));
  if (decoder == decoders.end()) {
    refuse("the array's type is ", type.starts_with('[') ? "structured" : shown(type),
           ": save it as plain float64, float32 or integers");
  }
  const bool by_columns = entry(header, "fortran_order", ",} ") == "True";
  const bool chosen = !columns.names.empty();
  const std::string shape = entry(header, "shape", ")");
  const Fields sizes = split(shape, ',');
  const std::int64_t rows = filled(sizes) == 2 ? std::strtoll(sizes[0].c_str(), nullptr, 10) : -1;
  const std::int64_t width = rows >= 0 ? std::strtoll(sizes[1].c_str(), nullptr, 10) : 0;
  if (width < (chosen ? 2 : 3) || width > (chosen ? max_columns : 4)) {
    refuse("the array's shape is ", shown(shape),
           ", and must be (n, 3) or (n, 4), or (n, 2) to (n, ", max_columns, ") with --columns");
  }
  if (rows > max_points) refuse(rows, " rows are over the limit of ", max_points);
  const auto picks = chosen ? find_columns(Fields(width), columns) : Picks{0, 1, 2, 3};
  if (!picks) refuse("--columns: the array has only the positions 1 to ", width);

  // Points are added as their data arrive, so a false shape allocates nothing.
  Points points;
  for (std::int64_t i = 0; i < rows * width; ++i) {
    const std::int64_t row = by_columns ? i % rows : i / width;
    const std::size_t column = by_columns ? i / rows : i % width;
    std::string bytes =
        read_bytes(in, type[2] - '0', "the data end after ", i, " of ", rows * width, " values");
    if (type[0] == '>') std::ranges::reverse(bytes);
    const double value = decoder->second(bytes);
    if (column == 0) add_point(points, {0, 0, 0, 1});
    for (std::size_t k = 0; k < picks->size(); ++k) {
      if ((*picks)[k] != column) continue;
      if (!std::isfinite(value)) refuse("row ", row, " (from 0): ", quantities[k], " is ", value);
      (k < 3 ? points.positions[row][k] : points.charges[row]) = value;
    }
  }
  return points;
}

}  // namespace farfold::bench
