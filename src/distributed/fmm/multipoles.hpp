#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "distributed/fmm/bundle.hpp"
#include "distributed/fmm/own_tree.hpp"
#include "fmm/far/basis.hpp"

namespace farfold::detail {

/// P2M and M2M in double, for those cells of an `OwnTree` that other ranks take as proxies.
class ProxyMultipoles {
 public:
  /// `wanted` is [node]. Waits for `stream`.
  ProxyMultipoles(const Device& device, const OwnTree& tree, const std::vector<bool>& wanted,
                  int order, int components, Stream stream);

  /// Where the proxies of a wanted node begin among the `charges`.
  [[nodiscard]] std::int32_t first_item(std::int32_t node) const;
  [[nodiscard]] Bundle charges();

  /// For inputs in the tree's order.
  void compute(const SourceValues& inputs, Stream stream);

 private:
  struct Walk;

  Device device_;
  StageBasis<double> basis_;
  int components_;
  std::vector<std::int32_t> cells_;  ///< [node]
  /// [level + 1]: where its families begin.
  std::vector<std::int32_t> level_begin_;
  Buffer<Point> points_;
  Buffer<Leaf> leaves_;
  Buffer<std::int32_t> parents_, children_;
  Buffer<double> values_;
};

}  // namespace farfold::detail
