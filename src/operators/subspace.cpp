// The subspace comes from a sketch: all operators' rows, added with random signs into a few sums.
// It costs little more than reading them, and keeps their spectrum down to rounding.

#include "operators/subspace.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "operators/parallel.hpp"
#include "operators/spectrum.hpp"

namespace farfold::detail {
namespace {

/// The sums that each row joins. With one, two rows that each carry a direction alone could merge.
constexpr int copies = 4;
/// Keeps the sums finite for any finite kernel.
constexpr double headroom = 0x1p-12;
/// Vectors beyond those that the budget needs: room to round the rank up, and to choose well.
constexpr int spare_vectors = 48;

struct Sketch {
  Matrix sums;  ///< [target value][sum]
  double peak;
};

Sketch sketch_operators(const Assembler& assembler, std::span<const OffsetClass> offsets) {
  // A class has an eighth of the values. For a scalar this is eight times the most that it needs.
  const int values = assembler.target().size();
  const int per_copy = std::max({assembler.nodes(), values / 2, 256}) / copies;
  Matrix sums(values, copies * per_copy);
  std::vector<double> peaks(assembler.order());
  parallel_for(assembler.order(), [&](int slab) {
    std::mt19937_64 random;  // the same sequence for every slab, run and platform
    Matrix rows = assembler.slab_matrix();
    Matrix slab_sums(sums.columns(), rows.columns());
    for (const OffsetClass& entry : offsets) {
      check_interrupt();
      const Matrix samples = assembler.sample(entry.offset, slab);
      peaks[slab] = std::max(peaks[slab], largest_magnitude(samples.values()));
      assembler.spread(samples, assembler.slab_in(rows));
      const double weight = headroom * std::sqrt(entry.weight);
      for (int row = 0; row < rows.rows(); ++row) {
        std::uint64_t bits = random();
        for (int copy = 0; copy < copies; ++copy, bits >>= 16) {
          const int sum = copy * per_copy + (static_cast<int>(bits & 0x7fff) * per_copy >> 15);
          add_scaled((bits & 0x8000) != 0 ? -weight : weight, rows.row(row), slab_sums[sum]);
        }
      }
    }
    assembler.place_slab(transposed(slab_sums), slab, sums);
  });
  return {std::move(sums), largest_magnitude(peaks)};
}

/// Of columns that hold their real parts, and then as many imaginary ones.
Matrix times_i(MatrixView columns) {
  const int half = columns.rows / 2;
  Matrix result(columns.rows, columns.columns);
  for (int i = 0; i < columns.rows; ++i) {
    add_scaled(i < half ? -1 : 1, columns.row((i + half) % columns.rows), result[i]);
  }
  return result;
}

/// [k]: the relative error of keeping k modes.
std::vector<double> residuals(std::span<const Mode> modes) {
  std::vector<double> tails(modes.size() + 1);
  for (std::size_t k = modes.size(); k-- > 0;) tails[k] = tails[k + 1] + modes[k].energy;
  const double total = tails[0];
  for (double& tail : tails) tail = std::sqrt(tail / total);
  return tails;
}

}  // namespace

// Below the second figure lies the rounding of the kernel's values, which fills every direction.
double subspace_allowance(double error_budget) { return std::max(error_budget / 16, 1e-15); }

int Subspace::size() const {
  int count = 0;
  for (const Matrix& block : vectors) count += block.rows();
  return count;
}

Matrix Subspace::nodal() const {
  Matrix coordinates(classes.first(8), size());
  for (int parity = 0, first = 0; parity < 8; first += vectors[parity++].rows()) {
    if (vectors[parity].rows() == 0) continue;
    copy_rows(transposed(vectors[parity]), coordinates[classes.first(parity)] + first, size());
  }
  return classes.merge(coordinates);
}

Subspace find_subspace(const Assembler& assembler, std::span<const OffsetClass> offsets,
                       double error_budget) {
  Sketch sketch = sketch_operators(assembler, offsets);
  Subspace subspace{MirrorClasses(assembler.target()), unit_of(sketch.peak), {}};
  const MirrorClasses& classes = subspace.classes;
  if (subspace.unit == 0) return subspace;
  normalise(sketch.sums.values(), subspace.unit);
  const Matrix sums = classes.split(sketch.sums);

  const double energy = square_sum(sums.values());
  const double allowance = subspace_allowance(error_budget);
  const bool is_complex = assembler.target().interleaved;
  std::vector<Spectrum> spectra(8);
  parallel_for(8, [&](int parity) {
    const MatrixView rows = sums.view().row_range(classes.first(parity), classes.size(parity));
    const auto piece = [&](int index) { return index == 0 ? copied(rows) : times_i(rows); };
    spectra[parity] = singular_spectrum({rows.rows, is_complex ? 2 : 1, piece},
                                        energy * allowance * allowance / sums.rows());
    if (is_complex) pair_up(spectra[parity], rows.rows / 2);
  });

  const std::vector<Mode> modes = merge_by_energy(spectra);
  const std::vector<double> errors = residuals(modes);
  // The other side errs as much.
  const auto needed = [&](double limit) {
    return static_cast<int>(
        std::ranges::count_if(errors, [&](double e) { return std::numbers::sqrt2 * e > limit; }));
  };
  const int size = std::min(
      round_up(std::max(needed(allowance), needed(error_budget) + spare_vectors), mode_multiple),
      sums.rows());
  std::array<int, 8> kept{};
  for (int i = 0; i < size; ++i) ++kept[modes[i].block];
  for (int parity = 0; parity < 8; ++parity) {
    subspace.vectors.push_back(copied(spectra[parity].vectors.view().row_range(0, kept[parity])));
  }
  subspace.residual = errors[size];
  return subspace;
}

// The nodes are symmetric, so a scalar operator's transpose is that operator with the nodes
// reversed, and reversal only changes the sign of a whole class.
Subspace column_subspace(const Assembler& assembler, const Subspace& rows) {
  Subspace columns{MirrorClasses(assembler.source()), rows.unit, {}, rows.residual};
  const int shift = assembler.source().parity[0] ^ assembler.target().parity[0];
  for (std::size_t parity = 0; parity < rows.vectors.size(); ++parity) {
    Matrix& block = columns.vectors.emplace_back(rows.vectors[parity ^ shift]);
    if (!assembler.source().interleaved) continue;
    // Conjugates: a class has its real coordinates, and then as many imaginary ones.
    for (int i = 0; i < block.rows(); ++i) {
      for (int j = block.columns() / 2; j < block.columns(); ++j) block[i][j] = -block[i][j];
    }
  }
  return columns;
}

Matrix project(const Assembler& assembler, const Subspace& source, const Subspace& target,
               const Offset& offset) {
  Matrix rows = assembler.slab_matrix();
  Matrix half_done(assembler.target().size(), source.size());
  for (int slab = 0; slab < assembler.order(); ++slab) {
    Matrix samples = assembler.sample(offset, slab);
    normalise(samples.values(), target.unit);
    assembler.spread(samples, assembler.slab_in(rows));
    assembler.place_slab(transposed(product(source.vectors, source.classes.split(rows))), slab,
                         half_done);
  }
  return transposed(product(target.vectors, target.classes.split(half_done)));
}

}  // namespace farfold::detail
