#pragma once

#include <cstddef>
#include <vector>

#include "core/buffer.hpp"
#include "cpu/loops.hpp"
#include "m2l/cpu/pruning.hpp"

namespace farfold::detail::cpu {

/// One matrix in double, [source mode][target mode].
struct SourceMatrix {
  const double* entries;
  int stride;
  int group;
};

/// The entries that one format holds, in the order in which a task uses the matrices: by offset,
/// or, if folded, by source class, then set of axes, then its subsets.
template <class T>
class Staircases {
 public:
  Staircases() = default;
  /// Takes the entries inside `outer` and `rank`, and outside `inner`, which may be empty.
  Staircases(const Device& device, const std::vector<SourceMatrix>& sources, const Depths& outer,
             const Depths& inner, int rank);

  /// The whole lines of a source's modes that the matrices read, in `T`. 0 if there are none.
  [[nodiscard]] int source_width() const { return source_width_; }

  [[nodiscard]] Staircase<T> operator[](int index) const {
    return {depths_[places_[index].group], weights_.data() + places_[index].first};
  }

 private:
  struct Place {
    std::size_t first;
    int group;
  };

  int source_width_ = 0;
  /// [group][strip], as in `Staircase`.
  std::vector<std::vector<int>> depths_;
  std::vector<Place> places_;
  Buffer<T> weights_;
};

struct PackedMatrices {
  PackedMatrices(const CompressedRequest& request, const Pruning& pruning);

  Staircases<double> doubles;
  Staircases<float> floats;
  Staircases<BfloatPair> bfloats;
};

}  // namespace farfold::detail::cpu
