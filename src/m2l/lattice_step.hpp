#pragma once

// The product with the lattice operators, for `for_each_row`.

#include <cstdint>

#include "expansions.hpp"
#include "farfold/operators.hpp"
#include "folding.hpp"
#include "m2l/for_each_row.hpp"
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

/// Adds to the outputs. A row is a line of nodes along z, as [output cell][component][x][y]. With
/// one line of an input it needs one line of the table, which the lanes so read together.
template <class Real>
struct ApplyLattice {
  static constexpr int lanes = row_block_threads;

  LatticeSide from, to;
  int order;
  bool transposed;
  const std::int32_t* places[3];  ///< as in `LatticeTable`, at a difference of 0 cells
  std::int32_t samples[3];
  const double* values;
  const std::uint8_t* odd_axes;
  Expansions<const Real> inputs;
  double scale;
  Expansions<Real> outputs;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int p = order;
    const int line = static_cast<int>(row) % (p * p);
    const int component = static_cast<int>(row) / (p * p) % to.components;
    const TopCell cell = to.cells[static_cast<int>(row) / (p * p) / to.components];
    Real* const output = outputs[cell.index];
    if (output == nullptr) return;
    // A lane of a GPU has one pair of nodes along z, and shares the planes with others that do.
    const int pair_lanes = width == 1 ? 1 : p * p;
    const int teams = width / pair_lanes;
    const int team = lane / pair_lanes;
    const int first_own = lane % pair_lanes / p;
    const int first_k = lane % pair_lanes % p;
    const int nodes_a_lane = width == 1 ? p : 1;
    const int step = transposed ? p : 1;
    double sums[max_order] = {};
    for (int plane = team; team < teams && plane < from.cell_count * p; plane += teams) {
      const TopCell source = from.cells[plane / p];
      const Real* const input = inputs[source.index];
      if (input == nullptr) continue;
      const auto places_for = [&](int axis, int own) {
        const int apart = cell.place[axis] - source.place[axis];
        return places[axis] + (transposed ? own - apart * p * p : (apart * p + own) * p);
      };
      const std::int32_t x = places_for(0, line / p)[plane % p * step];
      const std::int32_t* const ys = places_for(1, line % p);
      for (int part = 0; part < from.components; ++part) {
        const int entry = component * to.entry_stride + part * from.entry_stride;
        const int odd = odd_axes[entry];
        const double* const kernel =
            values + (std::int64_t{entry} * samples[0] + (x >> 1)) * samples[1] * samples[2];
        const Real* const weights =
            input + from.offset(part, p * p * p) + plane % p * p * p * from.node_stride;
        for (int own = 0; own < nodes_a_lane; ++own) {
          for (int k = first_k; k < first_k + nodes_a_lane; ++k) {
            const std::int32_t z = places_for(2, first_own + own)[k * step];
            const double sum = along_y(kernel + (z >> 1), ys, odd, weights + k * from.node_stride);
            sums[own] += sign_flips(4 * (x & 1) + (z & 1), odd) ? -sum : sum;
          }
        }
      }
    }
    if (width != 1) {
      const double share = sums[0];
      for (int own = 0; own < p; ++own) {
        const double sum = row_sum(own == first_own ? share : 0, width);
        if (own == lane) sums[0] = sum;
      }
    }
    for (int own = 0; lane < p && own < nodes_a_lane; ++own) {
      const int node = line * p + lane + own;
      Real& value = output[to.offset(component, p * p * p) + node * to.node_stride];
      value = static_cast<Real>(value + scale * sums[own]);
    }
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double along_y(const double* kernel, const std::int32_t* ys,
                                                   int odd, const Real* weights) const {
    const int step = transposed ? order : 1;
    double sum = 0;
    for (int j = 0; j < order; ++j) {
      const std::int32_t y = ys[j * step];
      const Real weight = weights[j * order * from.node_stride];
      sum += kernel[(y >> 1) * samples[2]] * ((odd & 2) != 0 && (y & 1) != 0 ? -weight : weight);
    }
    return sum;
  }
};

}  // namespace farfold::detail
