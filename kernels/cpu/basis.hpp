#pragma once

// The change between nodal values and modes, in either direction.
//
// A group of cells is transposed into slots, each a vector that holds one value of every cell. Any
// structure of the basis is then a matter of which slots to combine, and tables say that.

#include <array>
#include <cstddef>
#include <span>

#include "core/arithmetic.hpp"
#include "cpu/formats.hpp"
#include "cpu/tiles.hpp"

namespace farfold::detail::cpu {

/// Numbers the slots.
struct Slots {
  int inputs;
  int outputs;

  /// Holds zeros.
  static constexpr int zero = 0;
  /// Takes results that nothing needs.
  static constexpr int discarded = 1;
  [[nodiscard]] static constexpr int input(int index) { return 2 + index; }
  [[nodiscard]] constexpr int output(int index) const { return input(padded(inputs)) + index; }
  [[nodiscard]] constexpr std::size_t bytes() const {
    return std::size_t{line_bytes} * output(padded(outputs));
  }

 private:
  static constexpr int padded(int count) { return round_up(count, line_size<float>); }
};

/// A `hadamard` transform of eight slots.
struct Butterfly {
  std::array<int, 8> from;
  std::array<int, 8> to;
};

/// Sets a few slots to weighted sums of `tap_count` others.
struct BasisBlock {
  int first_tap;
  int tap_count;
  std::array<int, Tiles::basis_outputs> to;
};

/// Applies `before`, `blocks` and `after` in turn.
template <class T>
struct BasisChange {
  Slots slots;
  std::span<const Butterfly> before;
  std::span<const BasisBlock> blocks;
  std::span<const Butterfly> after;
  const int* taps;   ///< slots
  const T* weights;  ///< [block][its tap][its output]
};

/// One cell. Neither array need be aligned.
template <class T>
struct BasisRow {
  const T* input;
  T* output;
};

template <class T>
using BasisRows = std::span<const BasisRow<T>>;

}  // namespace farfold::detail::cpu
