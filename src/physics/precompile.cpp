// Writes the Pairs of physics/precompiled.hpp, while the library is built.

#include <exception>
#include <fstream>
#include <iostream>
#include <string>
#include <utility>

#include "formula/source.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

void write_pairs(std::ostream& file) {
  // With the most derivatives. The parameters' values do not matter.
  const std::pair<Kernel, int> kernels[] = {
      {Kernel::laplace(), 1},        {Kernel::yukawa(1), 1},   {Kernel::gaussian(1), 1},
      {Kernel::plummer(1), 1},       {Kernel::stokeslet(), 0}, {Kernel::helmholtz(1), 0},
      {Kernel::helmholtz({1, 1}), 0}};
  std::string names;
  int count = 0;
  for (const auto& [kernel, derivatives] : kernels) {
    for (DirectShape shape; shape.derivatives <= derivatives; ++shape.derivatives) {
      const std::string members =
          pair_source(KernelAccess::shape(kernel).formula->program(shape, Precision::full));
      const std::string name = "Pair" + std::to_string(count++);
      file << "struct " << name << " {\n  using Real = double;\n"
           << members << "  static constexpr std::string_view source = R\"(" << members
           << ")\";\n};\n";
      names += (names.empty() ? "" : ", ") + name;
    }
  }
  file << "using Pairs = std::tuple<" << names << ">;\n";
}

}  // namespace
}  // namespace farfold::detail

int main(int /*argc*/, char** argv) try {
  std::ofstream file(argv[1]);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  farfold::detail::write_pairs(file);
  file.close();
} catch (const std::exception& error) {
  std::cerr << argv[1] << ": " << error.what() << '\n';
  return 1;
}
