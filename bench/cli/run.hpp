#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace farfold::bench {

inline constexpr int exit_inaccurate = 1;
inline constexpr int exit_refused = 2;

struct M2LCommand;
struct FmmCommand;

/// What serves `--mpi`, in a build with MPI.
struct AcrossRanks {
  bool (*m2l)(const M2LCommand& command, std::ostream& out, std::ostream& err) = nullptr;
  bool (*fmm)(const FmmCommand& command, std::ostream& out, std::ostream& err) = nullptr;
};

/// The whole program, given its arguments without its name. Returns the exit status.
int run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
        AcrossRanks across_ranks = {});

}  // namespace farfold::bench
