#pragma once

#include <cstddef>
#include <vector>

#include "core/buffer.hpp"
#include "cpu/product.hpp"
#include "m2l/cpu/pruning.hpp"

namespace farfold::detail::cpu {

/// The matrices of one precision, stored in the order in which a task uses them: by offset, or, if
/// folded, by source class, then set of axes, then its subsets.
template <class T>
class Staircases {
 public:
  struct Source {
    const double* entries;  ///< [source mode][target mode]
    int stride;
    int group;
  };

  Staircases() = default;
  /// Takes the entries that are inside the leading block of `rank` and outside that of `skipped`.
  Staircases(const Device& device, const std::vector<Source>& sources, Depths depths, int skipped,
             int rank);

  [[nodiscard]] Staircase<T> operator[](int index) const {
    return {depths_[places_[index].group], weights_.data() + places_[index].first};
  }

 private:
  struct Place {
    std::size_t first;
    int group;
  };

  Depths depths_;
  std::vector<Place> places_;
  Buffer<T> weights_;
};

template <class Real>
struct PackedMatrices {
  PackedMatrices(const CompressedRequest& request, const Pruning& pruning);

  Staircases<Real> lead;
  Staircases<float> tail;
};

}  // namespace farfold::detail::cpu
