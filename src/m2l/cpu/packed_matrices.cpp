#include "m2l/cpu/packed_matrices.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "folding.hpp"

namespace farfold::detail::cpu {
namespace {

/// Subnormal factors would slow every product that they are in.
template <class T>
T rounded(double value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? 0 : static_cast<T>(value);
}

/// One matrix in double, [source mode][target mode].
struct SourceMatrix {
  const double* entries;
  int stride;
  int group;
};

/// `folded` is empty for the operators by offset.
std::vector<SourceMatrix> list_sources(const OperatorSet& set, const LargeArray<double>& folded,
                                       int rank) {
  std::vector<SourceMatrix> sources;
  if (folded.empty()) {
    const std::size_t entries = set.matrices.size() / offset_count;
    for (int offset = 0; offset < offset_count; ++offset) {
      sources.push_back({&set.matrices[offset * entries], set.modes, offset});
    }
    return sources;
  }
  for (int source_class = 0; source_class < 8; ++source_class) {
    for (int axes = 1; axes < 8; ++axes) {
      for (int odd = 0; odd < 8; ++odd) {
        if ((odd & ~axes) != 0) continue;
        const std::size_t matrix = (source_class ^ odd) * term_count + term_index(axes, odd);
        sources.push_back({&folded[matrix * rank * rank], rank, axes - 1});
      }
    }
  }
  return sources;
}

/// `entry(source mode, target mode)` gives the values.
template <class T, class Entry>
void pack(const std::vector<int>& depths, Entry entry, T* to) {
  int column = 0;
  for (const int depth : depths) {
    for (int a = depth - 1; a >= 0; --a) {
      for (int b = column; b < column + line_size<T>; ++b) {
        if constexpr (is_bfloat<T>) {
          *to++ = to_bfloats(rounded<float>(entry(2 * a, b)), rounded<float>(entry(2 * a + 1, b)));
        } else {
          *to++ = rounded<T>(entry(a, b));
        }
      }
    }
    column += line_size<T>;
  }
}

/// Takes the entries inside `outer` and `rank`, and outside `inner`, which may be empty.
template <class T>
Staircases<T> pack_format(const Device& device, const std::vector<SourceMatrix>& sources,
                          const Depths& outer, const Depths& inner, int rank) {
  Staircases<T> all;
  if (outer.empty()) return all;
  for (const std::vector<int>& group : outer) {
    std::vector<int>& depths = all.depths.emplace_back();
    const int columns = std::min(static_cast<int>(group.size()) * pruned_columns, rank);
    for (int column = 0; column < columns; column += line_size<T>) {
      depths.push_back(ceil_div(group[column / pruned_columns], modes_in<T>));
    }
    all.source_width = std::max(all.source_width, round_up(depths[0], line_size<T>));
  }
  std::size_t size = 0;
  for (const SourceMatrix& source : sources) {
    all.places.push_back({size, source.group});
    size += std::reduce(all.depths[source.group].begin(), all.depths[source.group].end()) *
            line_size<T>;
  }
  all.weights = Buffer<T>(device, size, "the compressed operators");
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (is_interrupted()) continue;
    const SourceMatrix& source = sources[i];
    const auto entry = [&](int a, int b) {
      const int strip = b / pruned_columns;
      const bool taken = b < rank && a >= depth_of(inner, source.group, strip) &&
                         a < depth_of(outer, source.group, strip);
      return taken ? source.entries[a * source.stride + b] : 0;
    };
    pack(all.depths[source.group], entry, all.weights.data() + all.places[i].first);
  }
  check_interrupt();
  return all;
}

}  // namespace

PackedMatrices pack_matrices(const CompressedRequest& request, const Pruning& pruning) {
  const int rank = pruning.rank;
  const auto folded = request.folded ? fold(*request.set, rank) : LargeArray<double>();
  const std::vector<SourceMatrix> sources = list_sources(*request.set, folded, rank);
  return {pack_format<double>(request.device, sources, pruning.doubles, {}, rank),
          pack_format<float>(request.device, sources, pruning.floats, pruning.doubles, rank),
          pack_format<BfloatPair>(request.device, sources, pruning.bfloats, pruning.floats, rank)};
}

}  // namespace farfold::detail::cpu
