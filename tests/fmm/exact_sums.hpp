#pragma once

// Exact sums on the CPU in any cell, with exclusions and softening, and their virial. They ask the
// library for plain sums in open space, and for the periodic sums that `plain_sums` names.

#include <array>
#include <map>

#include "fmm/harness.hpp"

namespace farfold::test {

/// What changes the direct term of a pair's nearest image.
struct PairRules {
  /// [target][source], for the excluded pairs in both orders.
  std::map<std::size_t, std::map<std::size_t, double>> scales;
  /// Either may be empty, for radii of 0.
  Values source_radii, target_radii;
};

inline constexpr std::array field_members = {&Fields::potential, &Fields::gradient,
                                             &Fields::hessian};

/// The displacement of `target` from the nearest image of `source`.
Point nearest_image(const Point& target, const Point& source, const Period& period);

/// Of one right-hand side. Of `options` it reads the box.
struct ExactSums {
  struct Sums {
    Fields fields;
    /// How far each value may be off, where large terms were added and then taken out.
    Fields rounding;
  };

  [[nodiscard]] Sums at(const std::vector<std::size_t>& targets) const;
  /// What each source adds to a target by its nearest image, laid out as fields at the sources.
  [[nodiscard]] Fields terms_at(std::size_t target) const;
  /// [a][b], of a real scalar kernel.
  [[nodiscard]] Values virial() const;

  const Kernel& kernel;
  const FmmOptions& options;
  const Problem& problem;
  const PairRules& rules;
  const Values& charges;
  const Values& dipoles;
};

}  // namespace farfold::test
