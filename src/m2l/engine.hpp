#pragma once

// What a plan asks of a method. An `Engine` holds one set of operators on the device and outlives
// changes of lists; a `Pass` is that engine bound to some levels of one `Interactions`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "expansions.hpp"
#include "farfold/interactions.hpp"
#include "farfold/m2l.hpp"
#include "operators/operator_set.hpp"

namespace farfold::detail {

/// Consecutive levels that share an engine.
struct LevelRun {
  /// On the engine's device. A pass keeps a copy for as long as it needs the arrays.
  Interactions interactions;
  int first_level;
  int last_level;  ///< inclusive
  /// The families of those levels, end exclusive. Neither range is empty.
  std::int32_t source_begin, source_end, target_begin, target_end;
  /// [level]: multiplies the engine's operators. 0 for a level without pairs.
  std::array<double, max_level + 1> factors;

  /// The arrays for a compressed method. If all levels are standard they list no pairs, and lack
  /// the cells that those levels leave out.
  [[nodiscard]] InteractionArrays lean_arrays() const;
};

/// One right-hand side of an `apply`, checked, on the engine's device.
template <class Real>
struct Operands {
  Expansions<const Real> multipoles;
  Expansions<Real> locals;
  double scale;
  bool overwrite;
};

template <class Real>
class Pass {
 public:
  virtual ~Pass() = default;

  [[nodiscard]] virtual std::size_t scratch_bytes() const = 0;

  /// Updates every target of `lean_arrays`, also those without pairs when overwriting. `scratch` is
  /// aligned to 64 bytes and holds garbage, since passes share it. The device is current. Neither
  /// allocates nor waits.
  virtual void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) = 0;
};

template <class Real>
struct Engine {
  int rank;
  int full_precision_rank;
  /// Owns the operators, so it must outlive the pass. The device is current. May allocate, and
  /// waits for the stream.
  std::function<std::unique_ptr<Pass<Real>>(const LevelRun&, Stream)> bind;
};

/// What the engines of `Method::gemm` and `Method::folded` are made from. `set.rank` is not 0.
struct CompressedRequest {
  Device device;
  std::shared_ptr<const OperatorSet> set;
  /// Needs `set->has_parity` and standard lists. Without it, nothing relies on parity.
  bool folded;
  bool reduced_precision;
};

enum class Side { source, target };

inline const Basis& basis_of(const CompressedRequest& request, Side side) {
  return side == Side::source ? request.set->source : request.set->target;
}

template <class Real>
Engine<Real> make_cpu_compressed_engine(const CompressedRequest& request);

/// Defined in builds with CUDA only.
template <class Real>
Engine<Real> make_cuda_compressed_engine(const CompressedRequest& request);

/// Whether, on the CPU, folding a level beats `Method::gemm`. On CUDA it always does.
bool cpu_prefers_folding(std::int64_t target_families, std::int64_t pairs);

}  // namespace farfold::detail
