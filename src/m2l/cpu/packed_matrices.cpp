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

/// The depths of a `Staircase<T>` that covers a group of `Depths`.
template <class T>
std::vector<int> depths_in(const std::vector<int>& group, int rank) {
  std::vector<int> depths;
  const int columns = std::min(static_cast<int>(group.size()) * pruned_columns, rank);
  for (int column = 0; column < columns; column += line_size<T>) {
    depths.push_back(ceil_div(group[column / pruned_columns], modes_in<T>));
  }
  return depths;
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

}  // namespace

template <class T>
Staircases<T>::Staircases(const Device& device, const std::vector<SourceMatrix>& sources,
                          const Depths& outer, const Depths& inner, int rank) {
  if (outer.empty()) return;
  for (const std::vector<int>& group : outer) {
    depths_.push_back(depths_in<T>(group, rank));
    source_width_ = std::max(source_width_, round_up(depths_.back()[0], line_size<T>));
  }
  std::size_t size = 0;
  for (const SourceMatrix& source : sources) {
    places_.push_back({size, source.group});
    size += std::reduce(depths_[source.group].begin(), depths_[source.group].end()) * line_size<T>;
  }
  weights_ = Buffer<T>(device, size, "the compressed operators");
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
    pack(depths_[source.group], entry, weights_.data() + places_[i].first);
  }
  check_interrupt();
}

template class Staircases<double>;
template class Staircases<float>;
template class Staircases<BfloatPair>;

PackedMatrices::PackedMatrices(const CompressedRequest& request, const Pruning& pruning) {
  const int rank = pruning.rank;
  const auto folded = request.folded ? fold(*request.set, rank) : LargeArray<double>();
  const std::vector<SourceMatrix> sources = list_sources(*request.set, folded, rank);
  doubles = {request.device, sources, pruning.doubles, {}, rank};
  floats = {request.device, sources, pruning.floats, pruning.doubles, rank};
  bfloats = {request.device, sources, pruning.bfloats, pruning.floats, rank};
}

}  // namespace farfold::detail::cpu
