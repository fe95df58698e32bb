// The modes are singular vectors in the norms that the tolerance speaks of: the source side is
// weighted by the multipoles of random charges, and the target side is the plain nodal norm.

#include "operators/compress.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"
#include "core/nvtx_range.hpp"
#include "operators/fields.hpp"
#include "operators/modes.hpp"
#include "operators/parallel.hpp"
#include "operators/truncation.hpp"

namespace farfold::detail {
namespace {

/// Real charges give larger errors than the models of `Truncation`.
constexpr double margin = 2;
/// The modes stored are a multiple of this, unless they run out.
constexpr int mode_multiple = 32;

/// The share of the error budget that the skeleton of each side aims at.
constexpr double skeleton_share = 1.0 / 16;

/// The skeletons of the sources and of the targets.
using Skeletons = std::array<Skeleton, 2>;

/// None if the kernel vanishes at those offsets.
std::optional<Skeletons> find_skeletons(const CompressionJob& job,
                                        std::span<const OffsetClass> offsets, SkeletonAim aim) {
  Skeleton targets = find_skeleton(job.operators, offsets, aim);
  if (targets.unit == 0) return std::nullopt;
  Skeleton sources = job.transposed != nullptr ? find_skeleton(*job.transposed, offsets, aim)
                                               : source_skeleton(job.operators, targets);
  if (sources.unit == 0) return std::nullopt;
  return Skeletons{std::move(sources), std::move(targets)};
}

/// The modes are sought inside the first skeletons, which must leave room to choose and to round
/// up.
SkeletonAim aim_of(const CompressionJob& job, double budget, bool holds_modes) {
  if (job.rank) return {.spare_vectors = *job.rank + *job.rank / 2 + mode_multiple};
  return {skeleton_share * budget, holds_modes ? mode_multiple : 0, budget / 2};
}

/// [mode][component]: the mean multipole of a unit charge.
Matrix mean_modes(const CompressionJob& job, const Skeleton& skeleton, const Projection& projection,
                  const Modes& modes) {
  const Matrix mean =
      skeleton.classes.split(job.multipoles.mean(job.operators.source().components));
  Matrix result(modes.size(), mean.columns());
  for (int block = 0; block < projection.blocks(); ++block) {
    const Matrix& vectors = projection.frames[block].vectors;
    const Matrix part = product(
        modes.leading(modes.copies()[0], block, modes.size()),
        product(vectors, mean.view().row_range(projection.frames[block].first, vectors.columns())));
    for (int i = 0; i < part.rows(); ++i) {
      std::ranges::copy(part.row(i), result[modes.places(block)[i]]);
    }
  }
  return result;
}

/// Lays the leading `set.modes` modes out as their spaces say, those of the sources over `unit`.
void store_bases(const Skeletons& skeletons, const Projection& projection, const Modes& modes,
                 double unit, OperatorSet& set) {
  constexpr int band = 8;
  const std::array bases = {&set.source, &set.target};
  const std::array places = {set.source.space.places(), set.target.space.places()};
  for (Basis* const basis : bases) {
    basis->vectors.resize(std::size_t{1} * set.modes * basis->space.size());
    if (set.has_parity) basis->parity.resize(set.modes);
  }
  std::vector<std::pair<int, int>> tasks;
  for (int frame = 0; frame < std::ssize(projection.frames); ++frame) {
    const int count = modes.leading(modes.copies()[0], frame, set.modes).rows;
    for (int first = 0; first < count; first += band) tasks.emplace_back(frame, first);
  }
  parallel_for(static_cast<int>(tasks.size()), [&](int task) {
    const auto [frame, first] = tasks[task];
    const int side = frame / projection.blocks();
    const int block = frame % projection.blocks();
    const MatrixView all = modes.leading(modes.copies()[0], frame, set.modes);
    const int count = std::min(band, all.rows - first);
    Matrix coordinates(bases[side]->space.size(), count);
    copy_rows(transposed(product(all.row_range(first, count), projection.frames[frame].vectors)),
              coordinates[projection.frames[frame].first], count);
    Matrix nodal = skeletons[side].classes.merge(coordinates);
    normalise(nodal.values(), side == 0 ? unit : 1);
    for (int j = 0; j < count; ++j) {
      const int mode = modes.places(frame)[first + j];
      if (set.has_parity) bases[side]->parity[mode] = static_cast<std::uint8_t>(block);
      double* const vector = &bases[side]->vectors[mode * places[side].size()];
      for (int i = 0; i < nodal.rows(); ++i) vector[places[side][i]] = nodal[i][j];
    }
  });
}

/// Returns a row of `add_shells` for each stored matrix. Offsets that no copy gives are zero.
Matrix store_matrices(const Modes& modes, OperatorSet& set) {
  const std::vector<OffsetClass> offsets = offset_classes(set.has_parity);
  const auto count = static_cast<int>(offsets.size());
  set.images.resize(offset_count);
  for (int i = 0; i < count; ++i) {
    for (const int axes : offsets[i].mirrors) {
      set.images[offset_index(mirrored(offsets[i].offset, axes))] = {i, axes};
    }
  }
  std::vector<std::pair<const Modes::Copy*, int>> tasks;
  for (const Modes::Copy& copy : modes.copies()) {
    for (int offset = 0; offset < std::ssize(copy.projection->offsets); ++offset) {
      if (copy.gives(offset)) tasks.emplace_back(&copy, offset);
    }
  }
  const std::size_t entries = std::size_t{1} * set.modes * set.modes;
  require_capacity(Device::cpu(), static_cast<double>(count * entries * sizeof(double)),
                   "the compressed operators");
  set.stored.resize(count * entries);
  std::vector<double> peaks(count);
  Matrix shells(count, set.modes);
  parallel_for(static_cast<int>(tasks.size()), [&](int task) {
    const auto [copy, offset] = tasks[task];
    const Projection& projection = *copy->projection;
    const int i =
        set.images[offset_index(rotated(projection.offsets[offset].offset, copy->turns))].matrix;
    const std::span matrix = std::span(set.stored).subspan(i * entries, entries);
    std::ranges::fill(matrix, 0);  // a page that is read first faults twice
    for (int source = 0; source < projection.blocks(); ++source) {
      for (int target = 0; target < projection.blocks(); ++target) {
        modes.add_turned(*copy, projection.piece(offset, target, source), target, source, set.modes,
                         matrix.data());
      }
    }
    peaks[i] = largest_magnitude(matrix);
    add_shells(offsets[i].weight, {matrix.data(), set.modes, set.modes, set.modes}, shells[i]);
  });
  set.stored_scale = 1 / unit_of(largest_magnitude(peaks));
  return shells;
}

/// The offset classes at the narrowest gap, or the others. With `one_of_three`, only the last of
/// each's rotations.
std::vector<OffsetClass> offset_group(bool mirrors_apply, bool nearest, bool one_of_three) {
  std::vector<OffsetClass> group = offset_classes(mirrors_apply);
  std::erase_if(group, [=](const OffsetClass& entry) {
    const auto index = [&](int turns) { return offset_index(rotated(entry.offset, turns)); };
    return (square_gap(entry) == 1) != nearest ||
           (one_of_three && index(0) < std::max(index(1), index(2)));
  });
  return group;
}

struct Projected {
  Skeletons skeletons;  ///< for all offsets
  std::vector<Projection> projections;
  std::vector<Rotation> rotations;
  /// The relative error that is worth resolving, and that which the projections have.
  double resolution, residual;
};

/// None if the kernel vanishes. The nearest offsets use the skeletons of all. Fields from afar are
/// smoother, and take skeletons of their own with fewer nodes.
std::optional<Projected> project(const CompressionJob& job, double budget) {
  constexpr double least_slack = 1e-14;
  const double aimed = job.rank ? 0 : skeleton_share * budget;
  const bool mirrors = job.mirrors_apply;
  std::array<std::optional<Skeletons>, 2> skeletons;
  std::vector<Rotation> rotations;
  parallel_for(mirrors ? 3 : 2, [&](int task) {
    if (task == 2) {
      rotations = find_rotations(job.operators, std::max(aimed / 10, least_slack));
      return;
    }
    const auto offsets = task == 0 ? offset_classes(mirrors) : offset_group(mirrors, false, false);
    skeletons[task] = find_skeletons(job, offsets, aim_of(job, budget, task == 0));
  });
  if (!skeletons[0]) return std::nullopt;
  const Skeletons& all = skeletons[0].value();
  std::vector<Projection> projections(skeletons[1] ? 2 : 1);
  std::array<double, 2> residuals{};
  parallel_for(static_cast<int>(projections.size()), [&](int i) {
    const auto& [sources, targets] = skeletons[i].value();
    projections[i] = Projection(job.operators, offset_group(mirrors, i == 0, !rotations.empty()),
                                job.multipoles, sources, targets, all[1].unit, mirrors);
    residuals[i] = std::hypot(sources.residual, targets.residual);
  });
  return Projected{all, std::move(projections), std::move(rotations),
                   std::max({aimed, all[0].resolution, all[1].resolution}),
                   std::ranges::max(residuals)};
}

/// The rank that is asked for, or else the least that meets the budget, up to `most`.
int choose_rank(const CompressionJob& job, std::span<const double> errors, double budget,
                int most) {
  const auto needed = std::ranges::count_if(errors, [=](double error) { return error > budget; });
  const int rank = std::min(job.rank.value_or(static_cast<int>(needed)), most);
  return round_up(rank, job.operators.target().interleaved ? 2 : 1);
}

}  // namespace

LevelOperators compress(const CompressionJob& job) {
  const NvtxRange range("operators: compress");
  const auto result = std::make_shared<OperatorSet>();
  OperatorSet& set = *result;
  set.source.space = job.operators.source();
  set.target.space = job.operators.target();
  if (job.planar) set.source.space.interleaved = set.target.space.interleaved = false;
  set.error_budget = job.tolerance / margin;
  set.has_parity = job.mirrors_apply;

  set.truncation = {0};
  if (job.tolerance >= 1) return {result, 1};
  const auto projected = project(job, set.error_budget);
  if (!projected) return {result, 1};
  const auto& [skeletons, projections, rotations, resolution, residual] = *projected;
  const auto& [sources, targets] = skeletons;
  const Modes modes(projections, rotations, job.operators.target().interleaved, resolution);

  Truncation truncation(modes, mean_modes(job, sources, projections[0], modes), residual);
  set.rank = choose_rank(job, truncation.errors(), set.error_budget, modes.size());
  set.modes = std::min(round_up(set.rank, job.rank ? 1 : mode_multiple), modes.size());
  truncation.sharpen(store_matrices(modes, set));
  set.truncation = truncation.errors();
  set.truncation.resize(set.modes + 1);
  set.rank = choose_rank(job, set.truncation, set.error_budget, set.modes);
  if (job.rank) set.error_budget = set.truncation[set.rank];

  // Whitening made the source modes about sqrt(nodes) long.
  const double basis_unit = unit_of(std::sqrt(set.source.space.nodes()));
  store_bases(skeletons, projections[0], modes, basis_unit, set);
  return {result, targets.unit * basis_unit / set.stored_scale};
}

}  // namespace farfold::detail
