#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "input/fields.hpp"
#include "input/formats.hpp"
#include "input/header.hpp"

namespace farfold::bench {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int max_columns = 1024;

struct ElementType {
  std::string_view name;
  std::size_t bytes;
  double (*decode)(const char*);
};

template <class T>
constexpr ElementType element_type(std::string_view name) {
  return {name, sizeof(T), [](const char* bytes) {
            T value;
            std::memcpy(&value, bytes, sizeof(T));
            return static_cast<double>(value);
          }};
}

constexpr std::array element_types = {
    element_type<float>("f4"),        element_type<double>("f8"),
    element_type<std::int8_t>("i1"),  element_type<std::uint8_t>("u1"),
    element_type<std::int16_t>("i2"), element_type<std::uint16_t>("u2"),
    element_type<std::int32_t>("i4"), element_type<std::uint32_t>("u4"),
    element_type<std::int64_t>("i8"), element_type<std::uint64_t>("u8")};

std::string read_header_bytes(std::istream& in, std::size_t count) {
  std::string bytes(count, '\0');
  if (!in.read(bytes.data(), std::ssize(bytes))) refuse("the NPY header is cut short");
  return bytes;
}

/// The Python dictionary that describes the array.
std::string read_header(std::istream& in) {
  const std::string start = read_header_bytes(in, 8);
  if (!start.starts_with("\x93NUMPY")) refuse("it is neither text nor NPY");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) refuse("NPY version ", version, " is not 1, 2 or 3");
  const std::string field = read_header_bytes(in, version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > max_line_bytes) refuse("the NPY header is longer than ", max_line_bytes, " bytes");
  return read_header_bytes(in, length);
}

/// The text of `key`'s value, from its start up to one of `ends`.
std::string_view entry(std::string_view header, std::string_view key, std::string_view ends) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t first = header.find_first_not_of(": ('\"", colon);
  if (first == std::string_view::npos) refuse("the NPY header has no ", key);
  return header.substr(first, header.find_first_of(ends, first) - first);
}

/// Rows and columns.
std::array<std::int64_t, 2> parse_shape(std::string_view text, bool chosen) {
  const Fields fields = split(text, ',');
  std::array<std::int64_t, 2> shape = {-1, -1};
  for (std::size_t i = 0; i < shape.size() && filled(fields) == shape.size(); ++i) {
    const std::string_view field = fields[i];
    std::from_chars(field.data(), field.data() + field.size(), shape[i]);
  }
  const auto [least, most] = chosen ? std::pair(2, max_columns) : std::pair(3, 4);
  if (shape[0] < 0 || shape[1] < least || shape[1] > most) {
    refuse("the array's shape is ", shown(text),
           ", and must be (n, 3) or (n, 4), or (n, 2) to (n, ", max_columns, ") with --columns");
  }
  if (shape[0] > max_points) refuse(shape[0], " rows are over the limit of ", max_points);
  return shape;
}

}  // namespace

Points read_npy(std::istream& in, const Columns& columns) {
  const std::string header = read_header(in);
  const std::string_view descr = entry(header, "descr", "'\"");
  const auto type = std::ranges::find_if(element_types, [&](const ElementType& t) {
    return descr.size() == 3 && descr.ends_with(t.name);
  });
  if (type == element_types.end()) {
    refuse("the array's type is ", descr.starts_with('[') ? "structured" : shown(descr),
           ": save it as plain float64, float32 or integers");
  }
  const bool by_columns = entry(header, "fortran_order", ",} ") == "True";
  const auto [rows, width] = parse_shape(entry(header, "shape", ")"), !columns.names.empty());
  const auto picks =
      columns.names.empty() ? Picks{0, 1, 2, 3} : find_columns(Names(width), columns);
  if (!picks) refuse("--columns: the array has only the positions 1 to ", width);

  // Points are added as their data arrive, so a false shape allocates nothing.
  Points points;
  const auto size = static_cast<std::streamsize>(type->bytes);
  for (std::int64_t i = 0; i < rows * width; ++i) {
    const std::int64_t row = by_columns ? i % rows : i / width;
    const std::int64_t column = by_columns ? i / rows : i % width;
    std::array<char, 8> bytes{};
    if (in.rdbuf()->sgetn(bytes.data(), size) != size) {
      refuse("the data end after ", i, " of ", rows * width, " values");
    }
    if (descr.front() == '>') std::reverse(bytes.begin(), bytes.begin() + size);
    const double value = type->decode(bytes.data());
    if (column == 0) add_point(points, {0, 0, 0, 1});
    for (std::size_t k = 0; k < picks->size(); ++k) {
      if ((*picks)[k] != static_cast<std::size_t>(column)) continue;
      if (!std::isfinite(value)) refuse("row ", row, " (from 0): ", quantities[k], " is ", value);
      (k < 3 ? points.positions[row][k] : points.charges[row]) = value;
    }
  }
  return points;
}

}  // namespace farfold::bench
