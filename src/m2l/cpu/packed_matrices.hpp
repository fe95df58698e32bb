#pragma once

#include <cstddef>
#include <vector>

#include "core/buffer.hpp"
#include "cpu/loops.hpp"
#include "m2l/cpu/pruning.hpp"

namespace farfold::detail::cpu {

/// The entries that one format holds, in the order in which a task uses the matrices: by offset,
/// or, if folded, by source class, then set of axes, then its subsets.
template <class T>
struct Staircases {
  struct Place {
    std::size_t first;
    int group;
  };

  /// The whole lines of a source's modes that the matrices read, in `T`. 0 if there are none.
  int source_width = 0;
  /// [group][strip], as in `Staircase`.
  std::vector<std::vector<int>> depths;
  std::vector<Place> places;
  Buffer<T> weights;

  [[nodiscard]] Staircase<T> operator[](int index) const {
    return {depths[places[index].group], weights.data() + places[index].first};
  }
};

struct PackedMatrices {
  Staircases<double> doubles;
  Staircases<float> floats;
  Staircases<BfloatPair> bfloats;
};

PackedMatrices pack_matrices(const CompressedRequest& request, const Pruning& pruning);

}  // namespace farfold::detail::cpu
