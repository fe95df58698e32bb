#include "operators/operator_set.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/memory.hpp"
#include "farfold/p2p/vectors.hpp"
#include "operators/matrix.hpp"
#include "operators/offsets.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// Folds along one axis: from the entries at 0 to 3 cells along it, to those of class bit `i` and
/// the term's `digit`, as in `neighbour_index`.
template <std::size_t count>
void fold_axis(const Strip* from, int digit, int i, bool source_odd, const Strip& target_signs,
               Strip* to) {
  const double source_sign = ((i != 0) != (digit == 0)) != source_odd ? -1 : 1;
  const Strip* const centre = from + (digit == 1 ? 0 : 2 * count);
  for (std::size_t line = 0; line < count; ++line) {
#pragma omp simd
    for (int b = 0; b < folded_columns; ++b) {
      to[line][b] = fold_step(digit != 1, source_sign, (1 - 2 * i) * target_signs[b],
                              centre[line][b], centre[count + line][b], from[count + line][b]);
    }
  }
}

}  // namespace

void OperatorSet::copy_row(int offset, int source_mode, int first, std::span<double> to) const {
  const auto [matrix, mirror] = images[offset];
  const int count = std::min(modes - first, static_cast<int>(to.size()));
  const double* const row = &stored[(std::int64_t{matrix} * modes + source_mode) * modes + first];
  // Callers go on along hundreds of rows at once, which is more than the processor follows.
  __builtin_prefetch(row + count);
  __builtin_prefetch(row + count + count / 2);
  for (int b = 0; b < count; ++b) to[b] = stored_scale * row[b];
  std::ranges::fill(to.subspan(count), 0);
  for (int b = 0; mirror != 0 && b < count; ++b) {
    to[b] *= sign_flips(mirror, source.parity[source_mode] ^ target.parity[first + b]) ? -1 : 1;
  }
}

LargeArray<double> unfolded(const OperatorSet& set, int rank) {
  const std::size_t size = rank;
  require_capacity(Device::cpu(), static_cast<double>(offset_count * size * size * sizeof(double)),
                   "the compressed operators");
  LargeArray<double> matrices(offset_count * size * size);
  parallel_for(offset_count, [&](int offset) {
    for (int a = 0; a < rank; ++a) {
      set.copy_row(offset, a, 0, std::span(matrices).subspan((offset * size + a) * size, size));
    }
  });
  return matrices;
}

void fold_rows(const OperatorSet& set, int source_mode, int first,
               std::span<Strip, 8 * term_count> rows) {
  std::array<Strip, 64> cube;  // NOLINT(*-member-init): [x][y][z]
  for (int i = 0; i < 64; ++i) {
    const int offset = offset_index({i / 16, i / 4 % 4, i % 4});
    if (offset < 0) {
      cube[i] = {};
    } else {
      set.copy_row(offset, source_mode, first, cube[i]);
    }
  }
  std::array<Strip, 3> signs{};
  for (int b = 0; b < std::min(folded_columns, set.modes - first); ++b) {
    for (int axis = 0; axis < 3; ++axis) {
      signs[axis][b] = sign_flips(4 >> axis, set.target.parity[first + b]) ? -1 : 1;
    }
  }
  const int odd = set.source.parity[source_mode];
  with_vectors(widest_vectors(), [&](auto) {
    std::array<Strip, 16> plane;  // NOLINT(*-member-init)
    std::array<Strip, 4> line;    // NOLINT(*-member-init)
    for (int x = 0; x < 6; ++x) {
      fold_axis<16>(cube.data(), x / 2, x % 2, (odd & 4) != 0, signs[0], plane.data());
      for (int y = 0; y < 6; ++y) {
        fold_axis<4>(plane.data(), y / 2, y % 2, (odd & 2) != 0, signs[1], line.data());
        for (int z = 0; z < 6; ++z) {
          const int neighbour = x / 2 * 9 + y / 2 * 3 + z / 2;
          if (neighbour == 13) continue;
          const int i = x % 2 * 4 + y % 2 * 2 + z % 2;
          fold_axis<1>(line.data(), z / 2, z % 2, (odd & 1) != 0, signs[2],
                       &rows[i * term_count + neighbour - (neighbour > 13 ? 1 : 0)]);
        }
      }
    }
  });
}

OperatorSet transposed(const OperatorSet& set) {
  OperatorSet result = set;
  std::swap(result.source, result.target);
  std::ranges::reverse(result.images);
  const std::ptrdiff_t modes = set.modes;
  parallel_for(static_cast<int>(set.images.size()), [&](int offset) {
    const auto [matrix, mirror] = set.images[offset];
    if (mirror != 0) return;
    copy_rows(
        transposed(MatrixView{&set.stored[matrix * modes * modes], set.modes, set.modes, modes}),
        &result.stored[matrix * modes * modes], modes);
  });
  return result;
}

}  // namespace farfold::detail
