#pragma once

// The form in which ghosts travel. A compressed method sees only the part of a multipole that its
// source modes span. So a ghost's coordinates in an orthonormal basis of that span lose nothing,
// and suit whatever device, method and number format the receiver has.

#include <array>
#include <cstdint>
#include <memory>

#include "distributed/partition.hpp"
#include "m2l/engine_cache.hpp"

namespace farfold::detail {

struct WireBasis {
  int modes = 0;  ///< reals a ghost
  /// Has no vectors if nodal values travel.
  Basis basis;
};

/// [level]: null where nothing travels. Levels may share one.
using WireBases = std::array<std::shared_ptr<const WireBasis>, max_level + 1>;

struct WireRequest {
  const Operators& operators;
  bool compressed;  ///< whether the method is
  int guard_bits;   ///< as in `OperatorsAccess::level`
  Sense sense;
};

/// Collective. One rank computes each basis for all, since different processors round differently,
/// and that can turn or negate modes.
WireBases share_wire_bases(Ranks& ranks, const WireRequest& request, const Partition& partition);

}  // namespace farfold::detail
