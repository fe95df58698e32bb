#include "operators/operator_set.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/nvtx_range.hpp"
#include "folding.hpp"
#include "operators/mirror_classes.hpp"
#include "operators/offsets.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// From a target child to a source child of the parent one step forwards along `axes`.
Offset child_offset(int axes, int target, int source) {
  const auto along = [&](int bit) {
    return 2 * (axes >> bit & 1) + (source >> bit & 1) - (target >> bit & 1);
  };
  return {along(2), along(1), along(0)};
}

/// Row `a` of the 8 x 8 operators between two families, Hadamard-transformed over both families'
/// octants, as [8 * target index + source index][b].
Matrix transformed_rows(const OperatorSet& set, int rank, int axes, int a) {
  const std::ptrdiff_t modes = set.modes;
  const Matrix adjacent(1, rank);
  Matrix rows(64, rank);
  std::array<const double*, 8> from{};
  std::array<double*, 8> to{};
  for (int target = 0; target < 8; ++target) {
    for (int source = 0; source < 8; ++source) {
      const int index = offset_index(child_offset(axes, target, source));
      from[source] = index < 0 ? adjacent[0] : &set.matrices[(index * modes + a) * modes];
      to[source] = rows[8 * target + source];
    }
    hadamard_rows(from, to, rank, 1.0 / 8);
  }
  Matrix result(64, rank);
  for (int source = 0; source < 8; ++source) {
    for (int target = 0; target < 8; ++target) {
      from[target] = rows[8 * target + source];
      to[target] = result[8 * target + source];
    }
    hadamard_rows(from, to, rank, 1.0 / 8);
  }
  return result;
}

}  // namespace

LargeArray<double> fold(const OperatorSet& set, int rank) {
  const NvtxRange range("operators: fold");
  if (!set.has_parity) fail(ErrorCode::unsupported, "folding needs a kernel with parity");
  if (rank < 0 || rank > set.modes) {
    fail(ErrorCode::invalid_argument, "rank is ", rank, ", but must be from 0 to ", set.modes);
  }
  const std::size_t size = rank;
  const std::size_t entries = size * size * 8 * term_count;
  require_capacity(Device::cpu(), static_cast<double>(entries * sizeof(double)),
                   "the folded operators");
  LargeArray<double> folded(entries);
  parallel_for(rank, [&](int a) {
    for (int axes = 1; axes < 8; ++axes) {
      const Matrix rows = transformed_rows(set, rank, axes, a);
      for (int odd = 0; odd < 8; ++odd) {
        if ((odd & ~axes) != 0) continue;
        for (int i = 0; i < 8; ++i) {
          const int source = i ^ odd ^ set.source.parity[a];
          double* row = &folded[((i * term_count + term_index(axes, odd)) * size + a) * size];
          for (int b = 0; b < rank; ++b) {
            row[b] = rows[8 * (i ^ set.target.parity[b]) + source][b];
          }
        }
      }
    }
  });
  return folded;
}

OperatorSet transposed(const OperatorSet& set) {
  OperatorSet result = set;
  std::swap(result.source, result.target);
  const std::ptrdiff_t modes = set.modes;
  parallel_for(offset_count, [&](int index) {
    const double* const reverse = &set.matrices[reversed_index(index) * modes * modes];
    copy_rows(transposed(MatrixView{reverse, set.modes, set.modes, modes}),
              &result.matrices[index * modes * modes], modes);
  });
  return result;
}

}  // namespace farfold::detail
