#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "input/formats.hpp"

namespace farfold::bench {
namespace {

Points read_file(const std::filesystem::path& path, const Columns& columns) {
  std::error_code ignored;  // opening the file reports the cause
  if (std::filesystem::is_directory(path, ignored)) refuse("it is a directory");
  if (std::filesystem::is_regular_file(path, ignored) &&
      std::filesystem::file_size(path) > max_file_bytes) {
    refuse("it is over the limit of ", max_file_bytes >> 30, " GiB");
  }
  const std::filesystem::path extension = path.extension();
  if (extension == ".pdb" || extension == ".PDB" || extension == ".ent") refuse(pdb_refusal);
  std::ifstream in(path, std::ios::binary);
  if (!in) refuse(std::generic_category().message(errno));
  return read_any(in, columns, extension == ".pqr" || extension == ".PQR");
}

}  // namespace

Points read_any(std::istream& in, const Columns& columns, bool named_pqr) {
  constexpr int npy_first_byte = 0x93;
  Points points = in.peek() == npy_first_byte ? read_npy(in, columns)
                                              : read_text(Lines(in), columns, named_pqr);
  if (points.positions.empty()) refuse("it holds no points");
  return points;
}

void add_point(Points& points, const Row& row) {
  if (std::ssize(points.positions) == max_points) refuse("it has over ", max_points, " points");
  points.positions.push_back({row[0], row[1], row[2]});
  points.charges.push_back(row[3]);
}

Points read_points(const std::string& path, const Columns& columns) {
  try {
    Points points = read_file(path, columns);
    if (!points.note.empty()) points.note = path + ": " + points.note;
    return points;
  } catch (const Error& error) {
    refuse(path, ": ", error.what());
  }
}

Points read_points(const std::string& path, const Columns& columns, Progress& progress,
                   std::ostream& err) {
  progress.stage("reading " + path);
  Points points = read_points(path, columns);
  if (!points.note.empty()) progress.print(err, "farfold-bench: " + points.note);
  return points;
}

}  // namespace farfold::bench
