#include "operators/spectrum.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <thread>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// A Gram matrix blurs the energies below this share of its largest.
constexpr double gram_noise = 1e-15;
/// The energies above this share are final.
constexpr double gram_trust = 1e-12;

/// The Gram matrix of the data, in the coordinates of `frame` if there is one.
Matrix gram(const WideMatrix& data, const Matrix* frame) {
  // The groups fix the order of summation, whatever the thread count.
  const int groups = std::min(data.pieces, 8);
  const int size = frame != nullptr ? frame->rows() : data.rows;
  std::vector<Matrix> sums(groups, Matrix(size, size));
  parallel_for(groups, [&](int group) {
    for (int i = group; i < data.pieces; i += groups) {
      const Matrix piece = frame != nullptr ? product(*frame, data.piece(i)) : data.piece(i);
      add_scaled(1, product(piece, transposed(piece)).values(), sums[group][0]);
    }
  });
  for (int group = 1; group < groups; ++group) add_scaled(1, sums[group].values(), sums[0][0]);
  return std::move(sums[0]);
}

/// Takes its parts along the rows of `basis` out of `vector`, and returns the square of the rest.
double orthogonalise(double* vector, MatrixView basis) {
  for (int i = 0; i < basis.rows; ++i) add_scaled(-dot(basis.row(i), vector), basis.row(i), vector);
  return square_sum({vector, vector + basis.columns});
}

Spectrum solve(const Matrix& symmetric) {
  const int size = symmetric.rows();
  Spectrum spectrum{Matrix(size, size), std::vector<double>(size)};
  if (size == 0) return spectrum;
  // Eigen divides by the largest entry, and may then never finish with two equal eigenvalues above
  // 1. A further eigenvalue, which is that entry and exceeds them all, keeps them below.
  Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(size + 1, size + 1);
  matrix.bottomRightCorner(size, size) =
      Eigen::Map<const Eigen::MatrixXd>(symmetric[0], size, size);
  const double norm = matrix.reshaped().stableNorm();
  matrix(0, 0) = norm == 0 ? 1 : 2 * norm;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(matrix);
  if (solver.info() != Eigen::Success) {
    fail(ErrorCode::unsupported, "the modes of the kernel's operators did not converge");
  }
  for (int i = 0; i < size; ++i) {
    const int rising = size - 1 - i;
    spectrum.energies[i] = std::max(solver.eigenvalues()[rising], 0.0);
    std::copy_n(solver.eigenvectors().col(rising).data() + 1, size, spectrum.vectors[i]);
  }
  return spectrum;
}

}  // namespace

// Eigen cannot be stopped, and takes seconds for a large matrix. So that gets a thread with its own
// copy, which an interrupt leaves to run out.
Spectrum eigenpairs(const Matrix& symmetric) {
  constexpr int large = 512;
  if (symmetric.rows() < large) return solve(symmetric);
  std::packaged_task<Spectrum()> task([symmetric] { return solve(symmetric); });
  std::future<Spectrum> result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    check_interrupt();
  }
  return result.get();
}

// One Gram matrix resolves 7 digits of the singular values. So each further pass projects the data
// on the vectors still blurred, which removes the large part, and resolves 6 more.
Spectrum singular_spectrum(const WideMatrix& data, double floor) {
  Spectrum spectrum = eigenpairs(gram(data, nullptr));
  std::vector<double>& energies = spectrum.energies;
  int first = 0;
  while (first < data.rows && gram_noise * energies[first] > floor) {
    const double trusted = gram_trust * energies[first];
    while (first < data.rows && energies[first] >= trusted) ++first;
    if (first == data.rows) break;
    const Matrix blurred = copied(spectrum.vectors.view().row_range(first, data.rows - first));
    const Spectrum finer = eigenpairs(gram(data, &blurred));
    copy_rows(product(finer.vectors, blurred), spectrum.vectors[first], data.rows);
    std::ranges::copy(finer.energies, energies.begin() + first);
  }
  for (int i = 1; i < data.rows; ++i) energies[i] = std::min(energies[i], energies[i - 1]);
  return spectrum;
}

// The energies come in equal pairs already, but where pairs tie their vectors are mixed.
void pair_up(Spectrum& spectrum, int run) {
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
      paired.vectors[found + 1][j] =
          (j / run % 2 == 0 ? -vector[j + run] : vector[j - run]) / length;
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
