#pragma once

// A radius for each source: as they were given, and the pass that softens the pairs within them.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>

#include "fmm/geometry/placing.hpp"
#include "fmm/pairs/exclusions.hpp"
#include "fmm/pairs/real_array.hpp"

namespace farfold::detail {

struct Radii {
  /// In the caller's order. Those of separate targets follow the sources', if they have any.
  Buffer<double> values;
  double least = 0, most = 0;
};

/// What one direction of the product needs.
struct SoftenedSide {
  BlockTree sources;
  const std::int32_t* target_order = nullptr;  ///< that of their own `BlockView`
  Buffer<double> cores;
  /// The targets whose own radius holds thousands of sources. They form groups of their own, which
  /// several warps share.
  Buffer<std::int32_t> wide;
  Buffer<bool> is_wide;   ///< [target], or empty if none is
  double wide_pairs = 0;  ///< about how many they have
};

/// Adds the softened kernel, less the faded 1 / r, for one right-hand side.
struct SoftenedJob {
  BlockView sources;
  PointArray targets;
  /// In the trees' orders. Either may be null, for none.
  const double *source_inverse_radii, *target_inverse_radii;
  bool own_targets;
  /// It serves the targets `places[i]`, or i without them, apart from any that it `skips`.
  std::int32_t count = 0;
  const std::int32_t* places = nullptr;
  const bool* skips = nullptr;
  bool is_sample = false;  ///< the fields and the cores then follow i, and not the tree
  const double* cores;

  bool in_double;
  DirectShape shape;
  const void* inputs;  ///< as in `DirectJob`, and likewise the fields
  void* fields;

  ExclusionView exclusions;
  PairKind taken;
  NearTest kind_of;  ///< unless it takes all
  bool nearest_only;
  Lever lever;
};

/// How many warps or tasks share each group of so many targets.
inline int softening_slices(const Device& device, std::int64_t targets, std::int64_t sources) {
  const std::int64_t busy = device.is_cuda() ? 4096 : 32;
  const std::int64_t most = std::min(busy / (targets / block_points + 1), sources / 256);
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
}

#define FARFOLD_PORTABLE_SOFTENING                                                                 \
  /* Fills `to`, whose `values` have their size. A single radius serves all. Waits. */             \
  void read_radii(Workspace& workspace, RealArray given, bool single, double limit, Radii& to);    \
  void invert_radii(Workspace& workspace, const double* radii, const PointTree& tree, double* to); \
  /* All but the side's `sources` and `target_order`. Waits. */                                    \
  void prepare_side(Workspace& workspace, const PointTree& targets, const double* inverse_radii,   \
                    CoreLimit limit, SoftenedSide& side);                                          \
  /* With several slices, `partial` holds the fields of each. Waits between pieces of many         \
     `pairs`, unless a graph captures it. */                                                       \
  void add_softened(const Device& device, const SoftenedJob& job, double pairs, void* partial,     \
                    Stream stream);

namespace on_cpu {
FARFOLD_PORTABLE_SOFTENING
}  // namespace on_cpu

namespace on_cuda {
FARFOLD_PORTABLE_SOFTENING
}  // namespace on_cuda

#undef FARFOLD_PORTABLE_SOFTENING

/// Null if nothing is softened. Waits.
/// @throws Error as `Fmm::set_points` does.
std::shared_ptr<const Radii> take_radii(const Device& device, const MappedKernel& kernel,
                                        const Lattice& lattice, AnyReals radii,
                                        std::int64_t sources, Stream stream);

}  // namespace farfold::detail
