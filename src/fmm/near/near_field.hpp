#pragma once

#include <cstdint>
#include <memory>

#include "farfold/device.hpp"
#include "farfold/kernel.hpp"
#include "farfold/p2p/direct.hpp"

namespace farfold::detail {

/// Beyond so many values a point, a GPU's lane holds too few targets for further right-hand sides
/// to pay.
inline constexpr std::int64_t most_batched_values = 36;

/// A kernel's direct interaction on one device. Copies share what they have prepared.
class NearField {
 public:
  /// @throws Error `unsupported` if the kernel has no code for the device.
  NearField(const Device& device, const Kernel& kernel);

  /// Prepares jobs of this kind, which may compile code. Cheap when repeated, and thread-safe.
  /// @throws Error `unsupported` if the kernel cannot serve them.
  void require(const DirectShape& shape, Precision precision) const;

  /// What a source at distance zero adds in such a job, for its first right-hand side.
  [[nodiscard]] Limits limits(const DirectShape& shape, Precision precision) const;

  /// The most right-hand sides that pay in one job of this shape, whose own `nrhs` is ignored.
  [[nodiscard]] int most_rhs(const DirectShape& shape) const;

  /// Whether one job of this shape beats a job for each right-hand side, which may be compiled
  /// where it is not.
  [[nodiscard]] bool batch_pays(const DirectShape& shape, Precision precision) const;

  /// About how many times as long as a potential of 1 / r a pair of this shape takes.
  [[nodiscard]] double pair_cost(const DirectShape& shape) const;

  /// A CUDA device must be current.
  void run(const DirectJob& job, Stream stream) const;

  /// The same for a job with a `list`, which needs no groups.
  void add_listed(DirectJob job, Stream stream) const;

  /// On the CPU, with vectors of that many bytes.
  void run_on_vectors(const DirectJob& job, int vector_bytes) const;

 private:
  class Routines;

  std::shared_ptr<Routines> routines_;
};

}  // namespace farfold::detail
