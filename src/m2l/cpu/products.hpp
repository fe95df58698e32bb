#pragma once

// The middle step of a task: from the modes of all sources to those of a few target families.

#include <cstddef>
#include <cstdint>

#include "cpu/tiles.hpp"
#include "farfold/interaction_arrays.hpp"
#include "m2l/cpu/packed_matrices.hpp"
#include "m2l/cpu/source_modes.hpp"

namespace farfold::detail::cpu {

/// Consecutive target families, at most `Tiles::most_task`.
template <class Real>
struct Task {
  const InteractionArrays& lists;
  /// [level]: those with a 0 are left out.
  const double* factors;
  std::int32_t first_family;
  int families;
  Planes<Real> modes;
  /// Aligned to a line.
  std::byte* work;

  [[nodiscard]] double factor(int row) const { return factors[lists.levels[first_family + row]]; }
  /// A source family, or -1.
  [[nodiscard]] std::int32_t neighbour(int row, int index) const {
    return factor(row) == 0 ? -1
                            : lists.neighbours[(std::int64_t{first_family} + row) * 27 + index];
  }
};

/// Adds the 26 terms to each class. `task.work` needs `folded_work_bytes` for a row of sources.
template <class T, class Real>
void add_folded(const Staircases<T>& matrices, const SourceModes<T, Real>& sources,
                const Task<Real>& task);

std::size_t folded_work_bytes(int families, std::size_t row_bytes);

/// Adds each target's list, offset by offset.
template <class T, class Real>
void add_listed(const Staircases<T>& matrices, const SourceModes<T, Real>& sources,
                const Task<Real>& task);

}  // namespace farfold::detail::cpu
