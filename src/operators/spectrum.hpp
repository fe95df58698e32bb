#pragma once

#include <span>
#include <vector>

#include "operators/matrix.hpp"

namespace farfold::detail {

/// A complete orthonormal basis, and the data's sum of squares along each vector, falling.
struct Spectrum {
  Matrix vectors;  ///< [vector][coordinate]
  std::vector<double> energies;
};

/// The eigenvectors and eigenvalues of a symmetric, positive semidefinite matrix. If that is
/// graded, the small eigenvalues are as accurate as the entries that they come from.
Spectrum eigenpairs(const Matrix& symmetric);

/// Whether the rounding of `gram`'s entries has hidden an energy above `floor`.
bool is_blurred(const Spectrum& spectrum, const Matrix& gram, double floor);

/// Makes every second vector i times the one before, with the same energy. Any even number of modes
/// then spans a complex space, so truncation keeps an operator complex-linear. The data must be
/// unchanged by that product. Coordinates alternate between real and imaginary parts.
void pair_up(Spectrum& spectrum);

/// A vector of one of several spectra.
struct Mode {
  int block;
  int index;
  double energy;
};

/// The vectors of all `spectra` by falling energy. Those of one spectrum keep their order.
std::vector<Mode> merge_by_energy(std::span<const Spectrum> spectra);

}  // namespace farfold::detail
