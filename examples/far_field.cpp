// The far field of one charge, by M2L on the CPU and by the kernel itself.

#include <cmath>
#include <cstdio>
#include <farfold/farfold.hpp>
#include <vector>

int main() {
  using namespace farfold;

  // The 64 cells of level 2, each a quarter of the root wide.
  std::vector<Cell> cells;
  for (int x = 0; x < 4; ++x) {
    for (int y = 0; y < 4; ++y) {
      for (int z = 0; z < 4; ++z) cells.push_back({2, x, y, z});
    }
  }
  const Operators operators(Kernel::laplace(), /*root_width=*/1.0, {.order = 5, .tolerance = 1e-5});
  M2L<double> m2l(Device::cpu(), operators, Interactions::from_cells(cells));

  // At an odd order a cell's centre is its middle node. Put a unit charge there in the first cell.
  const int nodes = operators.nodes();
  std::vector<double> multipoles(cells.size() * nodes);
  std::vector<double> locals(cells.size() * nodes);
  multipoles[nodes / 2] = 1;
  m2l.apply(multipoles, locals);

  const double potential = locals[63 * nodes + nodes / 2];
  const double exact = operators.kernel()(0.75, 0.75, 0.75);
  std::printf("at the centre of the last cell: %.6f, exactly %.6f\n", potential, exact);
  return std::abs(potential / exact - 1) < 1e-4 ? 0 : 1;
}
