#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace farfold::bench {

inline constexpr int exit_inaccurate = 1;
inline constexpr int exit_refused = 2;

/// The whole program, given its arguments without its name. Returns the exit status.
int run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err);

}  // namespace farfold::bench
