#pragma once

#include <cstdint>
#include <memory>

#include "farfold/operators.hpp"
#include "m2l/dense/chunks.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail {

/// Multipoles in host memory.
template <class Real>
struct HostMultipoles {
  /// By cell, or where `first_box` is not -1, by source box - first_box.
  Expansions<const Real> values;
  std::int32_t first_box = -1;
};

/// Sets `sums`, [box][sum_pitch(nodes)], to a chunk's far field without its factor. All arrays are
/// on the host.
template <class Real>
void reference_sums(const DenseOperators<double>& operators, const InteractionArrays& lists,
                    const HostMultipoles<Real>& multipoles, Chunk chunk, double* sums) noexcept;

/// A pass over CUDA arrays that sums on the host. Defined in builds with CUDA only.
template <class Real>
std::unique_ptr<Pass<Real>> make_staged_reference_pass(const DenseOperators<double>& operators,
                                                       const LevelRun& run, Stream stream);

}  // namespace farfold::detail
