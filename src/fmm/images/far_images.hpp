#pragma once

#include <array>
#include <cstdint>

#include "core/buffer.hpp"
#include "fmm/arrays/virial_sum.hpp"
#include "fmm/geometry/unit_cell.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// The field of the images beyond the near block, from the nodes of a supercell to the same nodes:
/// the periodic kernel of the supercells' lattice, less the block. It depends on two nodes'
/// difference alone, and is tabulated on those.
class FarImages {
 public:
  /// All that the table depends on, besides the kernel.
  struct Key {
    std::array<Point, 3> sides;  ///< of the supercell
    std::array<std::int64_t, 3> supercells;
    double cells = 1;  ///< in a supercell
    int order;
    double accuracy;  ///< as in `Summation`

    Key(const UnitCell& cell, const NearBlock& block, int nodes, double of_sums);
    bool operator==(const Key&) const = default;
  };

  /// `summation` is the kernel's, for any lattice. Waits.
  FarImages(const Device& device, const Kernel& kernel, const Summation& summation, const Key& key,
            Stream stream);

  [[nodiscard]] const Key& key() const noexcept { return key_; }

  /// Overwrites `to` with `factor` times the product. Both are [component][node].
  void apply(const Device& device, bool transposed, bool conjugated, double factor,
             const double* from, double* to, Stream stream) const;

  /// For a scalar kernel, from the nodes' charges for the unit cell and for the whole supercell.
  /// `scale` is as in `FieldValues`. Waits.
  void add_virial(const Device& device, bool transposed, const double* own, const double* all,
                  const Scale* scale, VirialSum& sum, Stream stream) const;

 private:
  Key key_;
  Lattice lattice_;
  Summation periodic_, open_;
  /// The middles of the block's supercells, from 0 on, and then unit charges.
  Buffer<double> block_;
  std::int64_t supercells_;
  int sources_, targets_;  ///< components
  int samples_ = 0;        ///< along an axis
  Buffer<double> table_;
};

}  // namespace farfold::detail
