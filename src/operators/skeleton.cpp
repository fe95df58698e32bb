#include "operators/skeleton.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "operators/fields.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {
namespace {

/// Below this lies the rounding of the kernel's values, which fills every direction.
constexpr double rounding = 1e-15;
/// A row at a position that is in use may be a pivot with this share of the largest row's energy.
constexpr double pivot_threshold = 0.1;
/// The trials may err this many times as much as the sums that the skeleton was fitted to.
constexpr double trial_excess = 3;
/// A trial with more of the energy shows a kernel too steep for so few samples.
constexpr double largest_trial = 0.25;
/// For fewer values, a step is too short to share among threads.
constexpr std::size_t least_shared_values = 1 << 17;

/// Gram-Schmidt on the rows of one class of the sums. A complex row has its real parts, and then
/// its imaginary ones, and gives the two vectors v and iv.
class Elimination {
 public:
  Elimination(const Fields& fields, const MirrorClasses& classes, int parity, bool is_complex)
      : first_(classes.first(parity)),
        parts_(is_complex ? 2 : 1),
        rows_(classes.size(parity) / parts_, parts_ * fields.sums.columns()) {
    for (int part = 0; part < parts_; ++part) {
      copy_rows(fields.sums.view().row_range(first_ + part * rows_.rows(), rows_.rows()),
                rows_[0] + std::ptrdiff_t{part} * fields.sums.columns(), rows_.columns());
    }
    normalise(rows_.values(), fields.unit);
    for (int i = 0; i < rows_.rows(); ++i) {
      energies_.push_back(square_sum(rows_.row(i)));
      positions_.push_back(classes.position(first_ + i));
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(pivots_.size()); }
  [[nodiscard]] double energy() const { return std::reduce(energies_.begin(), energies_.end()); }

  /// The energy and the position of the largest row.
  [[nodiscard]] std::pair<double, int> largest() const {
    const auto row = std::ranges::max_element(energies_) - energies_.begin();
    return {energies_[row], positions_[row]};
  }

  /// Takes pivots at the `open` positions while they have an energy of `least`.
  void step(const std::vector<bool>& open, double least) {
    const auto energy_of = [&](int row) { return open[positions_[row]] ? energies_[row] : 0; };
    for (;;) {
      check_interrupt();
      int best = 0;
      for (int row = 1; row < rows_.rows(); ++row) {
        if (energy_of(row) > energy_of(best)) best = row;
      }
      if (energy_of(best) < least) break;
      eliminate(best);
    }
  }

  [[nodiscard]] Skeleton::Block block() const {
    const int columns = parts_ * rows_.rows();
    return {first_, copied({vectors_.data(), size(), columns, columns}), pivots_};
  }

 private:
  void eliminate(int pivot) {
    const int count = rows_.rows();
    const int half = rows_.columns() / 2;
    Matrix directions(parts_, rows_.columns());
    std::copy_n(rows_[pivot], rows_.columns(), directions[0]);
    if (parts_ == 2) {
      add_scaled(-1, rows_.row(pivot).last(half), directions[1]);
      std::copy_n(rows_[pivot], half, directions[1] + half);
    }
    const double inverse = 1 / std::exchange(energies_[pivot], 0);
    vectors_.resize(vectors_.size() + std::size_t{1} * parts_ * parts_ * count);
    double* const vector = &vectors_[std::size_t{1} * size() * parts_ * count];
    vector[pivot] = 1;
    for (int row = 0; row < count; ++row) {
      if (energies_[row] == 0) continue;
      for (int part = 0; part < parts_; ++part) {
        const double factor = inverse * dot(directions.row(part), rows_[row]);
        add_scaled(-factor, directions.row(part), rows_[row]);
        vector[part * count + row] = factor;
      }
      energies_[row] = square_sum(rows_.row(row));
    }
    pivots_.push_back(first_ + pivot);
    if (parts_ == 1) return;
    for (int row = 0; row < count; ++row) {
      vector[2 * count + row] = -vector[count + row];
      vector[3 * count + row] = vector[row];
    }
    pivots_.push_back(first_ + count + pivot);
  }

  int first_, parts_;
  Matrix rows_;
  std::vector<double> energies_;  ///< [row]
  std::vector<int> positions_;    ///< [row]
  std::vector<double> vectors_;
  std::vector<int> pivots_;
};

/// Each step opens the position of the largest row that is left. All classes prefer the open
/// positions, since the kernel must be evaluated on whole orbits.
void grow(Skeleton& skeleton, const Fields& fields, const Space& space, SkeletonAim aim) {
  const ProgressPart as_one_loop;
  std::array<std::optional<Elimination>, 8> made;
  parallel_for(8, [&](int c) { made[c].emplace(fields, skeleton.classes, c, space.interleaved); });
  std::vector<Elimination> classes;
  classes.reserve(made.size());
  for (auto& one : made) classes.push_back(std::move(one.value()));
  const auto sum = [&](auto part) {
    return std::transform_reduce(classes.begin(), classes.end(), 0.0, std::plus{},
                                 std::mem_fn(part));
  };
  const double total = std::max(sum(&Elimination::energy), std::numeric_limits<double>::min());
  const int tasks = fields.sums.values().size() < least_shared_values ? 1 : 8;
  std::vector<bool> open(space.positions());
  double least_size = INFINITY;
  for (;;) {
    const double error = skeleton.resolution = std::sqrt(sum(&Elimination::energy) / total);
    const double size = sum(&Elimination::size);
    if (error <= aim.coarse_resolution) least_size = std::min(least_size, size + aim.spare_vectors);
    if (error <= rounding / 4) break;
    if (size >= least_size && error <= std::max(aim.resolution, rounding)) break;
    const auto [energy, position] =
        std::ranges::max_element(classes, {}, &Elimination::largest)->largest();
    if (!open[position]) skeleton.positions.push_back(position);
    open[position] = true;
    parallel_for(tasks, [&, least = pivot_threshold * energy](int task) {
      for (int c = task; c < 8; c += tasks) classes[c].step(open, least);
    });
  }
  for (const Elimination& one : classes) skeleton.blocks.push_back(one.block());
}

/// Measures the residual on the trials. False if they show that more fields must be drawn.
bool passes_trials(Skeleton& skeleton, const Fields& fields, SkeletonAim aim) {
  skeleton.residual = skeleton.resolution;
  if (fields.complete) return true;
  Matrix energies(8, fields.trials.columns());
  std::array<double, 8> missed{};
  parallel_for(8, [&](int c) {
    const Skeleton::Block& block = skeleton.blocks[c];
    Matrix own = copied(fields.trials.view().row_range(block.first, block.vectors.columns()));
    normalise(own.values(), fields.unit);
    for (int i = 0; i < own.rows(); ++i) add_products(own[i], own.row(i), energies[c]);
    const Matrix columns = transposed(block.vectors);
    Matrix lower(columns.columns(), columns.columns());
    Matrix values(columns.columns(), own.columns());
    for (int i = 0; i < lower.rows(); ++i) {
      std::ranges::copy(columns.row(block.pivots[i] - block.first), lower[i]);
      std::ranges::copy(own.row(block.pivots[i] - block.first), values[i]);
    }
    add_scaled(-1, product(columns, solve_lower(lower, std::move(values))).values(), own[0]);
    missed[c] = square_sum(own.values());
  });
  for (int c = 1; c < 8; ++c) add_scaled(1, energies.row(c), energies[0]);
  const double total = std::reduce(energies[0], energies[1]);
  const double error = std::sqrt(std::reduce(missed.begin(), missed.end()) / total);
  skeleton.residual = std::max(skeleton.resolution, error);
  const double expected = std::max({skeleton.resolution, aim.resolution, rounding});
  return largest_magnitude(energies.row(0)) < largest_trial * total &&
         skeleton.residual <= trial_excess * expected;
}

}  // namespace

Skeleton find_skeleton(const Assembler& assembler, std::span<const OffsetClass> offsets,
                       SkeletonAim aim) {
  for (int effort = 0;; ++effort) {
    Skeleton skeleton{MirrorClasses(assembler.target())};
    const Fields fields = sample_fields(assembler, skeleton.classes, offsets, effort);
    skeleton.unit = fields.unit;
    if (skeleton.unit == 0) return skeleton;
    grow(skeleton, fields, assembler.target(), aim);
    if (!passes_trials(skeleton, fields, aim)) continue;
    return skeleton;
  }
}

// The nodes are symmetric, so a scalar operator's transpose is that operator with the nodes
// reversed, and reversal only changes the sign of a whole class.
Skeleton source_skeleton(const Assembler& assembler, const Skeleton& targets) {
  Skeleton sources = targets;
  sources.classes = MirrorClasses(assembler.source());
  const int shift = assembler.source().parity[0] ^ assembler.target().parity[0];
  for (int c = 0; c < std::ssize(sources.blocks); ++c) {
    Skeleton::Block& block = sources.blocks[c];
    if (shift != 0) {
      block = targets.blocks[c ^ shift];
      for (int& pivot : block.pivots) pivot += sources.classes.first(c) - block.first;
      block.first = sources.classes.first(c);
    }
    // Conjugates, which are still 1 at their pivots.
    for (int j = 0; assembler.source().interleaved && j < block.vectors.columns(); ++j) {
      const int part = sources.classes.component(block.first + j) % 2;
      for (int i = 1 - part; i < block.vectors.rows(); i += 2) block.vectors[i][j] *= -1;
    }
  }
  return sources;
}

}  // namespace farfold::detail
