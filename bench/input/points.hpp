#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "progress.hpp"

namespace farfold::bench {

inline constexpr std::int64_t max_points = 1'000'000'000;
inline constexpr std::int64_t max_file_bytes = std::int64_t{16} << 30;
inline constexpr std::size_t max_line_bytes = std::size_t{1} << 16;
/// The most lines of titles and comments above the first row.
inline constexpr std::size_t max_heading_lines = 10'000;

struct Points {
  std::vector<std::array<double, 3>> positions;
  std::vector<double> charges;
  /// What the user should know about how a file was read, or nothing.
  std::string note;
};

/// What the user says of a file's columns.
struct Columns {
  /// X, Y, Z and perhaps Q, each a name or a position from 1. An empty Z stands for z = 0. With
  /// none, the file must speak for itself.
  std::vector<std::string> names;
  /// Targets need no charges.
  bool of_targets = false;
};

/// `count` points of "cube", "sphere" or "plummer", the same on every call.
Points generate_points(std::string_view distribution, std::int64_t count);
/// Those from `first` on among `total` points, rounded to `Real`, in the caller's arrays.
template <class Real>
void generate_points(std::string_view distribution, std::span<std::array<Real, 3>> positions,
                     std::span<Real> charges, std::int64_t first, std::int64_t total);

/// Reads a PQR, NPY or text file. Points without a charge get 1.
/// @throws Error naming the file and, where there is one, the line and the value.
Points read_points(const std::string& path, const Columns& columns = {});
/// The same, printing its note.
Points read_points(const std::string& path, const Columns& columns, Progress& progress,
                   std::ostream& err);

}  // namespace farfold::bench
