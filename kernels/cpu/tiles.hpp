#pragma once

// The tile sizes of the CPU's folded and gemm loops. docs/cpu.md says what each one trades.

namespace farfold::detail::cpu {

/// A cache line, which is also the widest vector. Rows of modes are padded to whole lines, so the
/// data have one layout for all instruction sets.
inline constexpr int line_bytes = 64;

template <class T>
inline constexpr int line_size = line_bytes / static_cast<int>(sizeof(T));

struct Tiles {
  /// The register tile of a product: rows, and vectors a row with 32 registers and with 16.
  static constexpr int product_rows = 6;
  static constexpr int wide_product_vectors = 4;
  static constexpr int narrow_product_vectors = 2;
  /// The register tile of a change of basis: outputs, each a vector of cells.
  static constexpr int basis_outputs = 8;
  /// The families whose sums over neighbours are formed at once.
  static constexpr int summed_families = 12;
  /// The families that a thread takes at once. They share one pass over the operators.
  static constexpr int least_task = 12;
  static constexpr int most_task = 128;
};

}  // namespace farfold::detail::cpu
