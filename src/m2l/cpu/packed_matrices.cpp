#include "m2l/cpu/packed_matrices.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "folding.hpp"

namespace farfold::detail::cpu {
namespace {

/// Subnormal factors would slow every product that they are in.
template <class T>
T rounded(double value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? 0 : static_cast<T>(value);
}

/// `folded` is empty for the operators by offset.
template <class T>
auto list_sources(const OperatorSet& set, const std::vector<double>& folded, int rank) {
  std::vector<typename Staircases<T>::Source> sources;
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
        sources.push_back({&folded[matrix * rank * rank], rank, axes});
      }
    }
  }
  return sources;
}

}  // namespace

template <class T>
Staircases<T>::Staircases(const Device& device, const std::vector<Source>& sources, Depths depths,
                          int skipped, int rank)
    : depths_(std::move(depths)) {
  std::size_t size = 0;
  for (const Source& source : sources) {
    places_.push_back({size, source.group});
    size += std::reduce(depths_[source.group].begin(), depths_[source.group].end()) * line_size<T>;
  }
  weights_ = Buffer<T>(device, size, "the compressed operators");
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < sources.size(); ++i) {
    T* to = weights_.data() + places_[i].first;
    int column = 0;
    for (const int depth : depths_[sources[i].group]) {
      for (int a = depth - 1; a >= 0; --a) {
        const double* row = sources[i].entries + a * sources[i].stride;
        for (int b = column; b < column + line_size<T>; ++b) {
          *to++ = b < rank && (a >= skipped || b >= skipped) ? rounded<T>(row[b]) : 0;
        }
      }
      column += line_size<T>;
    }
  }
}

template <class Real>
PackedMatrices<Real>::PackedMatrices(const CompressedRequest& request, const Pruning& pruning) {
  const OperatorSet& set = *request.set;
  const int rank = pruning.rank;
  const std::vector<double> folded = request.folded ? fold(set, rank) : std::vector<double>();
  lead = {request.device, list_sources<Real>(set, folded, rank), pruning.lead_depths, 0,
          pruning.lead};
  if (pruning.lead == rank) return;
  tail = {request.device, list_sources<float>(set, folded, rank), pruning.tail_depths, pruning.lead,
          rank};
}

template class Staircases<float>;
template class Staircases<double>;
template struct PackedMatrices<float>;
template struct PackedMatrices<double>;

}  // namespace farfold::detail::cpu
