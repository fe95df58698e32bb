// The far field of one charge, on a level that the ranks share in slabs.

#include <cmath>
#include <cstdio>
#include <farfold/mpi.hpp>
#include <vector>

namespace {

using namespace farfold;

bool run(int rank, int ranks) {
  std::vector<Cell> cells;
  for (int x = 4 * rank / ranks; x < 4 * (rank + 1) / ranks; ++x) {
    for (int y = 0; y < 4; ++y) {
      for (int z = 0; z < 4; ++z) cells.push_back({2, x, y, z});
    }
  }
  const Operators operators(Kernel::laplace(), /*root_width=*/1.0, {.order = 5, .tolerance = 1e-5});
  DistributedM2L<double> m2l(MPI_COMM_WORLD, Device::cpu(), operators, cells);

  // A unit charge at the centre of the root's first cell, which is that cell's middle node.
  const int nodes = operators.nodes();
  std::vector<double> multipoles(cells.size() * nodes);
  std::vector<double> locals(cells.size() * nodes);
  if (!cells.empty() && cells.front().x == 0) multipoles[nodes / 2] = 1;
  m2l.apply(multipoles, locals);
  if (rank != ranks - 1) return true;

  const double potential = locals[(cells.size() - 1) * nodes + nodes / 2];
  const double exact = operators.kernel()(0.75, 0.75, 0.75);
  std::printf("at the centre of the last cell: %.6f, exactly %.6f, from %d ghosts\n", potential,
              exact, static_cast<int>(m2l.traffic().ghost_cells));
  return std::abs(potential / exact - 1) < 1e-4;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool right = run(rank, ranks);
  MPI_Finalize();
  return right ? 0 : 1;
} catch (const farfold::Error& error) {
  // All ranks get the same error, so none is left waiting.
  std::fprintf(stderr, "%s\n", error.what());
  MPI_Finalize();
  return 1;
}
