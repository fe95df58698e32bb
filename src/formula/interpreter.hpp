#pragma once

// Runs a `Program` on the CPU, each step on a block of vectors.

#include <cstddef>

#include "farfold/p2p/direct.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

/// As `Direct::on_cpu`.
void interpret_group(const Program& program, const DirectJob& job, const TargetGroup& group,
                     Limits limits, int vector_bytes);

/// Sets values[output * count + i], for a program with no input. It holds for any distance that a
/// double can have, also where the square of that does not.
void interpret_values(const Program& program, const double* x, const double* y, const double* z,
                      std::size_t count, double* values);

}  // namespace farfold::detail
