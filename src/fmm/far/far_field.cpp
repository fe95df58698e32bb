#include "fmm/far/far_field.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fmm/near/near_field.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

FamilyTable table_of(const PointTree& tree) {
  return {tree.families->level_begin.data(), tree.parent_cells.data(), tree.families->cells.data()};
}

/// The coarsest level on which cells act. There is one.
int first_level(const Geometry& geometry) {
  int level = 0;
  while (!geometry.targets->lists->acts_on(level)) ++level;
  return level;
}

}  // namespace

template <class Real>
FarField<Real>::FarField(Device device, Accuracy accuracy, const FmmOptions& options)
    : device_(std::move(device)),
      accuracy_(std::move(accuracy)),
      homogeneity_(accuracy_.kernel().traits().homogeneity),
      reduced_precision_(options.reduced_precision),
      right_hand_sides_(options.right_hand_sides),
      at_sources_{KernelAccess::shape(accuracy_.kernel()).sources},
      at_targets_{KernelAccess::shape(accuracy_.kernel()).targets} {}

template <class Real>
std::span<const LevelReport> FarField<Real>::levels() const noexcept {
  return has_pairs_ && m2l_ ? m2l_->levels() : std::span<const LevelReport>();
}

template <class Real>
void FarField<Real>::bind(const Geometry& geometry, Stream stream) {
  const Interactions interactions = InteractionsAccess::make(geometry.targets->lists);
  if (!geometry.has_far_pairs()) {
    has_pairs_ = false;
    return;
  }
  Accuracy accuracy = accuracy_;
  const bool renewed = accuracy.prepare(geometry);
  const Operators& operators = accuracy.operators();
  const StageBasis<Real> basis = m2l_ && !renewed ? basis_ : StageBasis<Real>(operators.order());
  // The near field of several right-hand sides borrows these arrays.
  const auto make_room = [&](Expansions& array, const PointTree& tree, int values,
                             const char* what) {
    const std::int64_t borrowed =
        right_hand_sides_ == 1
            ? 0
            : std::min(std::int64_t{right_hand_sides_} * array.components * values,
                       most_batched_values);
    const std::int64_t room = std::max(tree.families->cell_count * array.components * basis.nodes(),
                                       tree.points.size * borrowed);
    reserve(array.values, device_, room, what);
    return room;
  };
  const std::int64_t source_room = make_room(at_sources_, *geometry.sources, 1, "the multipoles");
  const std::int64_t target_room =
      make_room(at_targets_, *geometry.targets, field_values(1), "the locals");
  if (m2l_ && !renewed) {
    m2l_->set_interactions(interactions, stream);
  } else {
    m2l_ = M2L<Real>(device_, operators, interactions, {.reduced_precision = reduced_precision_});
  }
  accuracy_ = std::move(accuracy);
  at_sources_.room = source_room;
  at_targets_.room = target_room;
  basis_ = basis;
  root_width_ = geometry.rules.root.width();
  has_pairs_ = true;
  has_transposed_ = false;
}

// P2M is the transpose of L2P, and M2M that of L2L, so only M2L depends on the direction.

template <class Real>
void FarField<Real>::ascend(const Geometry& geometry, Direction direction,
                            const SourceValues<Real>& values, Stream stream, Stopwatch& watch) {
  const PointTree& sources = geometry.from(direction);
  const Strided<Real> result = multipoles(direction);
  // M2L may read the levels above its first, though they have no pairs.
  const int top = first_level(geometry);
  const std::int64_t above =
      std::min(8 * std::int64_t{sources.families->level_begin[top]}, sources.families->cell_count);
  fill_bytes(device_, result.first, 0, above * result.item_step * sizeof(Real), stream);
  run_stage(device_, PointsToMultipoles<Real>{lagrange(), sources.leaf_points(), values, result},
            stream);
  watch.finish(&StageSeconds::p2m);

  Transfer<Real> up = basis_.up();
  up.overwrite = true;
  run_transfers(device_, up, table_of(sources), top + 1, values.components, result, stream);
  watch.finish(&StageSeconds::m2m);
}

template <class Real>
void FarField<Real>::cross(const Geometry& geometry, Direction direction, Stream stream,
                           Stopwatch& watch) {
  const auto whole = [](const Strided<Real>& array, const PointTree& tree) {
    return ArrayView<Real>(array.first, tree.families->cell_count * array.item_step);
  };
  const ArrayView<Real> in = whole(multipoles(direction), geometry.from(direction));
  const ArrayView<Real> out = whole(locals(direction), geometry.to(direction));
  const M2LApplyOptions options{
      .scale = std::pow(root_width_, homogeneity_.value_or(0)), .overwrite = true, .check = false};
  M2L<Real>& m2l = m2l_.value();  // NOLINT(bugprone-unchecked-optional-access): it has pairs
  if (direction == Direction::forward) {
    m2l.apply(in, out, stream, options);
  } else {
    m2l.apply_transposed(in, out, stream, options);
    has_transposed_ = true;
  }
  watch.finish(&StageSeconds::m2l);
}

template <class Real>
void FarField<Real>::descend(const Geometry& geometry, Direction direction, Stream stream,
                             Stopwatch& watch) {
  const Strided<Real> array = locals(direction);
  run_transfers(device_, basis_.down(), table_of(geometry.to(direction)), first_level(geometry) + 1,
                array.item_step / nodes(), array, stream);
  watch.finish(&StageSeconds::l2l);
}

template class FarField<float>;
template class FarField<double>;

}  // namespace farfold::detail
