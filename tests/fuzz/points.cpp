#include <algorithm>
#include <sstream>
#include <string>

#include "input/formats.hpp"
#include "targets.hpp"

namespace farfold::fuzz {
namespace {

bool read_by(const bench::Columns& columns, std::string_view bytes) {
  std::istringstream in{std::string(bytes)};
  try {
    const bench::Points read = bench::read_any(in, columns);
    require(!read.positions.empty() && read.positions.size() == read.charges.size(),
            "there are points, each with a charge");
    require(read.positions.size() <= bytes.size() / 2, "x and y take a byte each");
    for (std::size_t i = 0; i < read.charges.size(); ++i) {
      const auto [x, y, z] = read.positions[i];
      require(0 * x + 0 * y + 0 * z + 0 * read.charges[i] == 0, "all values are finite");
    }
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    require(!message.empty() && message.size() < 4000, "a message lists few columns");
    require(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; }),
            "a message is one printable line");
    return false;
  }
}

}  // namespace

bool points(std::string_view bytes) {
  const bool unaided = read_by({}, bytes);
  const bool by_position = read_by({.names = {"2", "3", "", "4"}}, bytes);
  const bool by_name = read_by({.names = {"x", "y", "z", "q"}, .of_targets = true}, bytes);
  return unaided || by_position || by_name;
}

}  // namespace farfold::fuzz
