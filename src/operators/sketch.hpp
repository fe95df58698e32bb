#pragma once

// Dense operators times a few random vectors. A probe w has entries of +1 and -1, so the mean of
// (w . e)^2 is the squared norm of e, on whichever nodes e lies. And w . (an exact local) costs
// only a dot product for each source.

#include <cstdint>
#include <memory>

#include "core/large_array.hpp"
#include "farfold/cell.hpp"

namespace farfold::detail {

class Assembler;

inline constexpr int probe_count = 16;

/// Where the parts of a sketch lie. Values are numbered as in expansions.
struct SketchLayout {
  int inputs, outputs;

  /// [input value]: the operator times a probe.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t products(int probe, int offset) const {
    return (std::int64_t{probe} * offset_count + offset) * inputs;
  }
  /// [input value]: the norm of its entries in the operator.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t norms(int offset) const {
    return products(probe_count, offset);
  }
  /// [output value]
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t probe(int index) const {
    return norms(offset_count) + std::int64_t{index} * outputs;
  }
  [[nodiscard]] std::int64_t size() const { return probe(probe_count); }
};

/// A level's share of its `Operators`. The levels of a homogeneous kernel share their values.
struct Sketch {
  std::shared_ptr<const LargeArray<double>> values;
  /// Multiplies the products and the norms, of which the largest is near 1.
  double factor = 0;
};

Sketch make_sketch(const Assembler& assembler);

}  // namespace farfold::detail
