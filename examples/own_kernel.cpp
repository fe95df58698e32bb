// A kernel of your own, on lists of your own that count from 1.

#include <cmath>
#include <cstdio>
#include <farfold/farfold.hpp>
#include <vector>

int main() {
  using namespace farfold;

  // The traits are optional. Homogeneity lets all levels share one set of operators, and parity
  // lets standard lists fold.
  const Kernel dipole(
      [](double x, double y, double z) { return x / std::pow(std::hypot(x, y, z), 3); },
      {.name = "dipole", .homogeneity = -2, .parity = {Parity::odd, Parity::even, Parity::even}});
  const Operators operators(dipole, /*root_width=*/8.0, {.order = 5, .tolerance = 1e-5});

  // Cells 2 and 3 act on cell 1, and nothing else acts.
  const std::vector<Cell> cells{{3, 0, 0, 0}, {3, 2, 0, 0}, {3, 3, 1, 0}};
  const std::vector<int> targets{1, 1};
  const std::vector<int> sources{2, 3};
  const auto lists = Interactions::from_pairs(cells, targets, sources, IndexBase::one);

  M2L<float> m2l(Device::cpu(), operators, lists);
  for (const LevelReport& level : m2l.levels()) {
    std::printf("level %d: rank %d, not folded because %s\n", level.level, level.rank,
                level.why_not_folded.c_str());
  }

  // A unit charge at the centre of each cell.
  const int nodes = operators.nodes();
  std::vector<float> multipoles(cells.size() * nodes);
  std::vector<float> locals(cells.size() * nodes);
  for (int cell = 0; cell < 3; ++cell) multipoles[cell * nodes + nodes / 2] = 1;
  m2l.apply(multipoles, locals, {}, {.scale = 0.5, .overwrite = true});

  const double exact = 0.5 * (dipole(-2, 0, 0) + dipole(-3, -1, 0));
  std::printf("at the centre of cell 1: %.6f, exactly %.6f\n", locals[nodes / 2], exact);
  return std::abs(locals[nodes / 2] / exact - 1) < 1e-4 ? 0 : 1;
}
