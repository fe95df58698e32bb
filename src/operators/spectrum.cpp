#include "operators/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/fail.hpp"
#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

/// The rounding of a Gram matrix's diagonal entries.
constexpr double gram_noise = 1e-15;
/// An energy this many times its noise is known well enough.
constexpr double gram_trust = 1e3;
/// Stands in for an energy of zero.
constexpr double least_energy = 1e-200;
constexpr int most_sweeps = 60;

/// Takes its parts along the rows of `basis` out of `vector`, and returns the square of the rest.
double orthogonalise(double* vector, MatrixView basis) {
  for (int i = 0; i < basis.rows; ++i) add_scaled(-dot(basis.row(i), vector), basis.row(i), vector);
  return square_sum({vector, vector + basis.columns});
}

/// Independent rows R with R^T R = `symmetric` to rounding, by Cholesky's method with pivoting.
Matrix pivoted_root(const Matrix& symmetric) {
  const int size = symmetric.rows();
  Matrix rows(size, size);
  std::vector<double> rest(size);
  for (int i = 0; i < size; ++i) rest[i] = symmetric[i][i];
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  for (int j = 0; j < size; ++j) {
    check_interrupt();
    const auto left = std::span(order).subspan(j);
    std::swap(left[0], *std::ranges::max_element(left, {}, [&](int i) { return rest[i]; }));
    const int pivot = left[0];
    const double noise = gram_noise * symmetric[pivot][pivot] + least_energy;
    rows[j][pivot] = std::sqrt(std::max(rest[pivot], noise));
    if (rest[pivot] <= noise) continue;
    std::vector<double> column(symmetric[pivot], symmetric[pivot] + size);
    for (int l = 0; l < j; ++l) add_scaled(-rows[l][pivot], rows.row(l), column.data());
    for (const int i : left.subspan(1)) {
      rows[j][i] = column[i] / rows[j][pivot];
      rest[i] -= rows[j][i] * rows[j][i];
    }
  }
  return rows;
}

/// One sweep of Jacobi's rotations over all pairs of rows. False if they are orthogonal already.
/// Successive pairs share no row, so that they overlap in the processor.
bool sweep(Matrix& rows, std::vector<double>& energies) {
  const int size = rows.rows();
  const double limit = std::sqrt(size) * std::numeric_limits<double>::epsilon() / 2;
  for (int i = 0; i < size; ++i) energies[i] = square_sum(rows.row(i));
  bool turned = false;
  for (int sum = 1; sum < 2 * size - 2; ++sum) {
    check_interrupt();
    for (int i = std::max(0, sum - size + 1), j = sum - i; i < j; ++i, --j) {
      const double overlap = dot(rows.row(i), rows[j]);
      if (overlap / energies[i] * overlap <= limit * limit * energies[j]) continue;
      const double gap = (energies[i] - energies[j]) / (2 * overlap);
      const double tangent = std::copysign(1.0, gap) / (std::abs(gap) + std::sqrt(1 + gap * gap));
      const double cosine = 1 / std::sqrt(1 + tangent * tangent);
      rotate(cosine, cosine * tangent, {rows[i], rows[i] + size}, rows[j]);
      energies[i] = std::max(energies[i] + tangent * overlap, least_energy);
      energies[j] = std::max(energies[j] - tangent * overlap, least_energy);
      turned = true;
    }
  }
  return turned;
}

}  // namespace

// Rotations keep R^T R, so once the rows of R are orthogonal they are the eigenvectors.
Spectrum eigenpairs(const Matrix& symmetric) {
  const int size = symmetric.rows();
  Matrix rows = pivoted_root(symmetric);
  std::vector<double> energies(size);
  for (int sweeps = 0; sweep(rows, energies); ++sweeps) {
    if (sweeps < most_sweeps) continue;
    fail(ErrorCode::unsupported, "the modes of the kernel's operators did not converge");
  }
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int i) { return energies[i]; });
  Spectrum spectrum{Matrix(size, size), {}};
  for (int i = 0; i < size; ++i) {
    spectrum.energies.push_back(energies[order[i]]);
    add_scaled(1 / std::sqrt(energies[order[i]]), rows.row(order[i]), spectrum.vectors[i]);
  }
  return spectrum;
}

bool is_blurred(const Spectrum& spectrum, const Matrix& gram, double floor) {
  for (int i = 0; i < gram.rows(); ++i) {
    const double* const vector = spectrum.vectors[i];
    double noise = 0;
    for (int j = 0; j < gram.rows(); ++j) noise += gram_noise * vector[j] * vector[j] * gram[j][j];
    if (noise > floor && spectrum.energies[i] < gram_trust * noise) return true;
  }
  return false;
}

// The energies come in equal pairs already, but where pairs tie their vectors are mixed.
void pair_up(Spectrum& spectrum) {
  const int size = spectrum.vectors.rows();
  Spectrum paired{Matrix(size, size), std::vector<double>(size)};
  for (int i = 0, found = 0; i < size && found < size; ++i) {
    double* const vector = spectrum.vectors[i];
    const MatrixView basis = paired.vectors.view().row_range(0, found);
    // All that is skipped adds up to less than one dimension, so the basis gets complete.
    if (orthogonalise(vector, basis) < 0.5 / size) continue;
    const double length = std::sqrt(orthogonalise(vector, basis));
    for (int j = 0; j < size; ++j) {
      paired.vectors[found][j] = vector[j] / length;
      paired.vectors[found + 1][j] = (j % 2 == 0 ? -vector[j + 1] : vector[j - 1]) / length;
    }
    paired.energies[found] = paired.energies[found + 1] = spectrum.energies[i];
    found += 2;
  }
  spectrum = std::move(paired);
}

std::vector<Mode> merge_by_energy(std::span<const Spectrum> spectra) {
  std::vector<Mode> modes;
  for (int block = 0; block < std::ssize(spectra); ++block) {
    const std::vector<double>& energies = spectra[block].energies;
    for (int i = 0; i < std::ssize(energies); ++i) modes.push_back({block, i, energies[i]});
  }
  std::ranges::stable_sort(modes, std::greater{}, &Mode::energy);
  return modes;
}

}  // namespace farfold::detail
