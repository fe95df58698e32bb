// The modes are singular vectors in the norms that the tolerance speaks of: the source side is
// weighted by the multipoles of random charges, and the target side is the plain nodal norm.

#include "operators/compress.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"
#include "core/nvtx_range.hpp"
#include "operators/parallel.hpp"
#include "operators/spectrum.hpp"
#include "operators/subspace.hpp"
#include "operators/truncation.hpp"

namespace farfold::detail {
namespace {

/// Real charges give larger errors than the models of `estimate_truncation`.
constexpr double margin = 2;
constexpr double least_budget = 1e-13;

void scale_rows(Matrix& matrix, std::span<const double> factors) {
  for (int i = 0; i < matrix.rows(); ++i) {
    for (int j = 0; j < matrix.columns(); ++j) matrix[i][j] *= factors[i];
  }
}

/// Turns the subspace's vectors so that a random charge's components along them are uncorrelated,
/// and returns each one's root mean square.
std::vector<double> decorrelate(Subspace& subspace, const ChargeModel& charges, bool is_complex) {
  const Matrix moments = product(
      subspace.vectors, subspace.classes.split(charges.second_moment_times(subspace.nodal())));
  std::vector<double> amplitudes;
  for (Matrix& block : subspace.vectors) {
    const auto first = static_cast<int>(amplitudes.size());
    Spectrum turn = eigenpairs(
        copied(moments.view().row_range(first, block.rows()).column_range(first, block.rows())));
    if (is_complex) pair_up(turn, 1);
    block = product(turn.vectors, block);
    for (const double energy : turn.energies) amplitudes.push_back(std::sqrt(energy));
  }
  return amplitudes;
}

enum class Side { source, target };

/// The singular vectors of all operators on one side, for each block of coordinates apart.
std::vector<Spectrum> side_spectra(const ModalOperators& modal, Side side,
                                   std::span<const int> starts, double floor) {
  std::vector<Spectrum> spectra(starts.size() - 1);
  parallel_for(static_cast<int>(spectra.size()), [&](int block) {
    const int first = starts[block];
    const int size = starts[block + 1] - first;
    const auto piece = [&](int index) {
      const MatrixView matrix = modal.matrices[index];
      Matrix rows = side == Side::source ? copied(matrix.row_range(first, size))
                                         : transposed(matrix.column_range(first, size));
      const double weight = std::sqrt(modal.offsets[index].weight);
      for (double& value : rows.values()) value *= weight;
      return rows;
    };
    spectra[block] =
        singular_spectrum({size, static_cast<int>(modal.offsets.size()), piece}, floor);
    if (modal.is_complex) pair_up(spectra[block], 1);
  });
  return spectra;
}

double weighted_energy(const ModalOperators& modal) {
  std::vector<double> energies(modal.offsets.size());
  parallel_for(static_cast<int>(energies.size()), [&](int index) {
    energies[index] = modal.offsets[index].weight * square_sum(modal.matrices[index].values());
  });
  return std::reduce(energies.begin(), energies.end());
}

/// The change of one side's coordinates to its singular vectors, sorted by falling energy.
class Turn {
 public:
  /// `starts` bounds the blocks of coordinates that may not mix. Zero modes fill up to `size`.
  Turn(const ModalOperators& modal, Side side, std::span<const int> starts, double floor, int size)
      : parity(size) {
    std::vector<Spectrum> spectra = side_spectra(modal, side, starts, floor);
    for (const Mode& mode : merge_by_energy(spectra)) {
      parity[sorted_.size()] = mode.block;
      sorted_.push_back(starts[mode.block] + mode.index);
    }
    for (Spectrum& block : spectra) blocks_.push_back(std::move(block.vectors));
  }

  /// From a row a coordinate to a row a mode.
  Matrix operator()(const Matrix& rows) const {
    const Matrix turned = product(blocks_, rows);
    Matrix result(static_cast<int>(parity.size()), rows.columns());
    for (int i = 0; i < turned.rows(); ++i)
      std::copy_n(turned[sorted_[i]], rows.columns(), result[i]);
    return result;
  }

  std::vector<std::uint8_t> parity;

 private:
  BlockDiagonal blocks_;
  std::vector<int> sorted_;
};

/// Changes the operators and bases to as many modes on either side.
void turn_to_modes(ModalOperators& modal, std::span<const int> source_starts,
                   std::span<const int> target_starts, double resolution) {
  const int size = std::max(source_starts.back(), target_starts.back());
  const double floor = weighted_energy(modal) * resolution * resolution / size;
  const Turn source(modal, Side::source, source_starts, floor, size);
  const Turn target(modal, Side::target, target_starts, floor, size);
  modal.source_parity = source.parity;
  modal.target_parity = target.parity;
  modal.source_basis = source(modal.source_basis);
  modal.target_basis = target(modal.target_basis);
  parallel_for(static_cast<int>(modal.matrices.size()), [&](int index) {
    Matrix& matrix = modal.matrices[index];
    matrix = source(transposed(target(transposed(matrix))));
  });
}

struct Subspaces {
  Subspace source, target;

  [[nodiscard]] int size() const { return std::max(source.size(), target.size()); }
};

Subspaces find_subspaces(const CompressionJob& job, std::span<const OffsetClass> offsets,
                         double error_budget) {
  Subspace target = find_subspace(job.operators, offsets, error_budget);
  Subspace source = job.transposed != nullptr && target.unit != 0
                        ? find_subspace(*job.transposed, offsets, error_budget)
                        : column_subspace(job.operators, target);
  return {std::move(source), std::move(target)};
}

/// Fills the matrices and bases in the subspaces' own coordinates, with the source side whitened.
void project_all(ModalOperators& modal, const CompressionJob& job, Subspaces& spaces) {
  std::vector<double> amplitudes = decorrelate(spaces.source, job.multipoles, modal.is_complex);
  const auto size = static_cast<double>(spaces.size());
  require_capacity(Device::cpu(),
                   static_cast<double>(modal.offsets.size()) * size * size * sizeof(double),
                   "compressing the operators");
  modal.matrices.resize(modal.offsets.size());
  parallel_for(static_cast<int>(modal.offsets.size()), [&](int index) {
    modal.matrices[index] =
        project(job.operators, spaces.source, spaces.target, modal.offsets[index].offset);
    scale_rows(modal.matrices[index], amplitudes);
  });
  modal.target_basis = transposed(spaces.target.nodal());
  modal.source_basis = transposed(spaces.source.nodal());
  for (double& amplitude : amplitudes) amplitude = 1 / amplitude;
  scale_rows(modal.source_basis, amplitudes);
}

/// The bounds of the 8 classes if mirrors apply, and otherwise of one block.
std::vector<int> block_starts(const Subspace& subspace, bool mirrors_apply) {
  std::vector<int> starts{0};
  for (const Matrix& block : subspace.vectors) starts.push_back(starts.back() + block.rows());
  return mirrors_apply ? starts : std::vector{0, starts.back()};
}

/// Lays the leading `set.modes` of `modes` out as `basis.space` says.
void store(const Matrix& modes, std::span<const std::uint8_t> parity, const OperatorSet& set,
           Basis& basis) {
  const std::vector<int> places = basis.space.places();
  basis.vectors.resize(set.modes * places.size());
  for (int mode = 0; mode < set.modes; ++mode) {
    for (int i = 0; i < modes.columns(); ++i) {
      basis.vectors[mode * places.size() + places[i]] = modes[mode][i];
    }
  }
  if (set.has_parity) basis.parity.assign(parity.begin(), parity.begin() + set.modes);
}

/// Stores the leading `set.modes` modes with entries near 1, and returns the factor taken out.
double store(ModalOperators& modal, OperatorSet& set) {
  const auto count = static_cast<int>(modal.offsets.size());
  std::vector<double> peaks(count);
  parallel_for(count, [&](int index) {
    Matrix& matrix = modal.matrices[index];
    matrix = copied(matrix.view().row_range(0, set.modes).column_range(0, set.modes));
    peaks[index] = largest_magnitude(matrix.values());
  });
  const double matrix_unit = unit_of(largest_magnitude(peaks));
  const std::size_t entries = modal.matrices[0].values().size();
  require_capacity(Device::cpu(), static_cast<double>(offset_count * entries * sizeof(double)),
                   "the compressed operators");
  set.matrices.resize(offset_count * entries);
  parallel_for(count, [&](int index) {
    normalise(modal.matrices[index].values(), matrix_unit);
    for (const int axes : modal.offsets[index].mirrors) {
      const int image = offset_index(mirrored(modal.offsets[index].offset, axes));
      modal.add_image(index, axes, set.modes, &set.matrices[image * entries]);
    }
  });

  store(modal.source_basis, modal.source_parity, set, set.source);
  store(modal.target_basis, modal.target_parity, set, set.target);
  // Whitening made the source rows about sqrt(nodes) long.
  const double basis_unit = unit_of(std::sqrt(set.source.space.nodes()));
  normalise(set.source.vectors, basis_unit);
  return matrix_unit * basis_unit;
}

}  // namespace

LevelOperators compress(const CompressionJob& job) {
  const NvtxRange range("operators: compress");
  const std::optional<int> rank = job.rank;
  ModalOperators modal;
  modal.mirrors_apply = job.mirrors_apply;
  modal.is_complex = job.operators.target().interleaved;
  modal.offsets = offset_classes(job.mirrors_apply);

  const auto result = std::make_shared<OperatorSet>();
  OperatorSet& set = *result;
  set.source.space = job.operators.source();
  set.target.space = job.operators.target();
  if (job.planar) set.source.space.interleaved = set.target.space.interleaved = false;
  set.error_budget = job.tolerance / margin;
  set.has_parity = job.mirrors_apply;

  set.truncation = {0};
  if (job.tolerance >= 1) return {result, 1};
  Subspaces spaces = find_subspaces(job, modal.offsets, set.error_budget);
  if (spaces.target.unit == 0) return {result, 1};
  const int most_modes = std::max(set.source.space.size(), set.target.space.size());
  while (rank && spaces.size() < std::min(*rank, most_modes) && set.error_budget > least_budget) {
    set.error_budget /= 100;
    spaces = find_subspaces(job, modal.offsets, set.error_budget);
  }
  project_all(modal, job, spaces);
  turn_to_modes(modal, block_starts(spaces.source, set.has_parity),
                block_starts(spaces.target, set.has_parity), subspace_allowance(set.error_budget));

  set.truncation = estimate_truncation(modal, job.multipoles.mean(set.source.space.components),
                                       std::hypot(spaces.source.residual, spaces.target.residual));
  set.rank = static_cast<int>(std::ranges::count_if(
      set.truncation, [&](double error) { return error > set.error_budget; }));
  if (rank) set.rank = std::min(*rank, modal.source_basis.rows());
  if (modal.is_complex) set.rank = round_up(set.rank, 2);
  if (rank) set.error_budget = set.truncation[set.rank];
  set.modes = std::min(round_up(set.rank, rank ? 1 : mode_multiple), modal.source_basis.rows());
  set.truncation.resize(set.modes + 1);
  return {result, spaces.target.unit * store(modal, set)};
}

}  // namespace farfold::detail
