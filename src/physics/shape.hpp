#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <memory>

namespace farfold::detail {

struct Anisotropy;
struct Direct;
class Symbolic;

/// Real ones, of which a complex component has two.
inline constexpr int max_components = 18;

/// The kernels whose lattice sums are known.
enum class Family { other, laplace, stokeslet, yukawa };

/// A kernel's values as a real matrix, and all else that is known of it. A complex entry a + ib
/// stands as the block [[a, -b], [b, a]].
struct KernelShape {
  int sources = 1;
  int targets = 1;
  bool is_complex = false;
  /// [component]: the axes whose mirrors negate it, with x = 4, y = 2 and z = 1. A mirror negates
  /// an entry once for each of its source, its target and `KernelTraits::parity` that is odd in it.
  std::array<std::uint8_t, max_components> source_parity{};
  std::array<std::uint8_t, max_components> target_parity{};
  Family family = Family::other;
  double kappa = 0;  ///< of `Family::yukawa`
  std::shared_ptr<const Anisotropy> anisotropy = nullptr;
  /// K(-r)^T is K(r), or for a complex kernel its conjugate.
  bool is_reciprocal = false;
  std::complex<double> wavenumber = 0;
  /// A pair at distance zero adds nothing, whatever the formula's limits.
  bool omits_zero = false;
  /// Null for a plain callable.
  std::shared_ptr<const Symbolic> formula = nullptr;
  /// A functor's own code for the potentials of charges, if it has any.
  std::shared_ptr<const Direct> code = nullptr;

  [[nodiscard]] int entries() const { return sources * targets; }
};

}  // namespace farfold::detail
