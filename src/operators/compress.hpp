#pragma once

#include <optional>

#include "operators/assembly.hpp"
#include "operators/chebyshev.hpp"
#include "operators/operator_set.hpp"

namespace farfold::detail {

struct CompressionJob {
  const Assembler& operators;
  /// Null for a scalar or reciprocal kernel, whose columns' space follows from that of its rows.
  const Assembler* transposed = nullptr;
  ChargeModel multipoles;
  /// Whether the operators have the parities of their spaces.
  bool mirrors_apply;
  double tolerance;  ///< with 1, the set has no modes
  /// Takes the place of the tolerance, as far as the operators have modes above rounding.
  std::optional<int> rank;
  bool planar;  ///< as in `OperatorTuning`
};

LevelOperators compress(const CompressionJob& job);

}  // namespace farfold::detail
