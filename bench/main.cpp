#include <iostream>

#include "cli/run.hpp"
#include "mpi/command.hpp"

int main(int argc, char** argv) {
  farfold::bench::AcrossRanks across_ranks;
#ifdef FARFOLD_BENCH_MPI
  across_ranks = {farfold::bench::run_m2l_across_ranks, farfold::bench::run_fmm_across_ranks};
#endif
  return farfold::bench::run({argv + 1, argv + argc}, std::cout, std::cerr, across_ranks);
}
