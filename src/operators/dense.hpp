#pragma once

#include <vector>

#include "farfold/operators.hpp"
#include "operators/assembly.hpp"

namespace farfold::detail {

/// One operator, [source node][target node].
std::vector<double> assemble_matrix(const Assembler& assembler, const Offset& offset);

/// All operators on `device`, with the largest entry in [1, 2).
template <class Real>
DenseOperators<Real> assemble_dense(const Assembler& assembler, const Device& device);

}  // namespace farfold::detail
