#pragma once

// The work of a periodic box in each product, for `for_each_row`.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "expansions.hpp"
#include "folding.hpp"
#include "tree/top_cell.hpp"

namespace farfold::detail {

/// The expansions on one side of the lattice operators.
struct LatticeSide {
  const TopCell* cells;
  int cell_count;
  int components;
  int node_stride;   ///< 2 between the interleaved parts of complex numbers
  int entry_stride;  ///< between the table's entries

  /// Of a component's first node in its expansion.
  [[nodiscard]] FARFOLD_HOST_DEVICE int offset(int component, int nodes) const {
    const int part = component & (node_stride - 1);
    return (component - part) * nodes + part;
  }
};

/// A row is [slice][output cell][component][node], and sums the inputs' nodes with one x. So even
/// a single cell has thousands of rows.
template <class Real>
struct ApplyLattice {
  static constexpr int lanes = 1;

  LatticeSide from, to;
  int order;
  bool transposed;
  const std::int32_t* places[3];  ///< as in `LatticeTable`, at a difference of 0 cells
  std::int32_t samples[3];
  const double* values;
  const std::uint8_t* odd_axes;
  Expansions<const Real> inputs;
  double* slices;  ///< [row]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const int p = order;
    const int node = static_cast<int>(row % (p * p * p));
    const int rest = static_cast<int>(row / (p * p * p));
    const int component = rest % to.components;
    const TopCell cell = to.cells[rest / to.components % to.cell_count];
    const int slice = rest / to.components / to.cell_count;
    const int step = transposed ? p : 1;
    double sum = 0;
    for (int other = 0; other < from.cell_count; ++other) {
      const TopCell source = from.cells[other];
      const Real* const input = inputs[source.index];
      if (input == nullptr) continue;
      const auto line = [&](int axis, int own) {
        const int apart = cell.place[axis] - source.place[axis];
        return places[axis] + (transposed ? own - apart * p * p : (apart * p + own) * p);
      };
      const std::int32_t x = line(0, node / (p * p))[slice * step];
      const std::int32_t* const ys = line(1, node / p % p);
      const std::int32_t* const zs = line(2, node % p);
      for (int part = 0; part < from.components; ++part) {
        const int entry = component * to.entry_stride + part * from.entry_stride;
        const int odd = odd_axes[entry];
        const std::int64_t plane = (std::int64_t{entry} * samples[0] + (x >> 1)) * samples[1];
        for (int j = 0; j < p; ++j) {
          const std::int32_t y = ys[j * step];
          const double* const kernel = values + (plane + (y >> 1)) * samples[2];
          const Real* const weights =
              input + from.offset(part, p * p * p) + (slice * p + j) * p * from.node_stride;
          double line_sum = 0;
          for (int k = 0; k < p; ++k) {
            const std::int32_t z = zs[k * step];
            const double term = kernel[z >> 1] * weights[k * from.node_stride];
            line_sum += (z & odd & 1) != 0 ? -term : term;
          }
          sum += sign_flips(4 * (x & 1) + 2 * (y & 1), odd) ? -line_sum : line_sum;
        }
      }
    }
    slices[row] = sum;
  }
};

/// Adds the slices to the outputs. A row is [output cell][component][node].
template <class Real>
struct AddSlices {
  static constexpr int lanes = 1;

  LatticeSide to;
  int order;
  const double* slices;
  double scale;
  Expansions<Real> outputs;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const int nodes = order * order * order;
    Real* const output = outputs[to.cells[row / nodes / to.components].index];
    if (output == nullptr) return;
    const std::int64_t rows = std::int64_t{to.cell_count} * to.components * nodes;
    double sum = 0;
    for (int slice = 0; slice < order; ++slice) sum += slices[slice * rows + row];
    const auto component = static_cast<int>(row / nodes % to.components);
    Real& value = output[to.offset(component, nodes) + row % nodes * to.node_stride];
    value = static_cast<Real>(value + scale * sum);
  }
};

/// Whether x has at most so many significant bits. By default they are those of a float.
FARFOLD_HOST_DEVICE inline bool has_float_digits(double x, int digits = 24) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  return bits << (11 + digits) == 0;
}

}  // namespace farfold::detail
