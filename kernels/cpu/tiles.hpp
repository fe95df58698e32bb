#pragma once

// The tile sizes of the CPU's folded and gemm loops. docs/cpu.md says what each one trades.

#include <cstddef>

namespace farfold::detail::cpu {

struct Tiles {
  /// The register tile of a product: rows, and vectors a row with 32 registers and with 16.
  static constexpr int product_rows = 6;
  static constexpr int wide_product_vectors = 4;
  static constexpr int narrow_product_vectors = 2;
  /// The register tile of a change of basis: outputs, each a vector of cells.
  static constexpr int basis_outputs = 8;
  /// The terms of a change of basis that are summed apart. Thousands in one sum round to over 1e-6
  /// in float.
  static constexpr std::size_t basis_run = 64;
  /// The sums over neighbours that are formed at once.
  static constexpr std::size_t summed_bytes = std::size_t{128} << 10;
  /// The families that a thread takes at once. They share one pass over the operators.
  static constexpr int least_task = 12;
  static constexpr int most_task = 126;
};

}  // namespace farfold::detail::cpu
