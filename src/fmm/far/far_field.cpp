#include "fmm/far/far_field.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "fmm/far/m2l_plans.hpp"
#include "fmm/near/near_field.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

/// Right-hand sides go together until they have so many cells, which keep a GPU busy on all but the
/// top levels. More would only take memory.
constexpr std::int64_t busy_cells = 160'000;
constexpr int most_together = 8;

/// A GPU pays for each write to a random place. So many points gain if L2P writes their potential
/// and gradient as one, and a second launch parts them.
bool packs_fields(const Device& device, std::int64_t points) {
  return device.is_cuda() && points >= 200'000;
}

}  // namespace

template <class Real>
std::span<const LevelReport> FarField<Real>::levels() const noexcept {
  return has_pairs_ ? m2l_->levels() : std::span<const LevelReport>();
}

template <class Real>
void FarField<Real>::bind(const Geometry& geometry, const std::array<const ImageTree*, 2>& images,
                          Stream stream) {
  std::vector<std::shared_ptr<const Lists>> lists = {geometry.targets->lists};
  if (images[0] != nullptr)
    lists.insert(lists.end(), {images[0]->lists_of_others, images[1]->points.lists});
  int first_level = 0;
  const auto acts = [&](const auto& each) { return each->acts_on(first_level); };
  while (first_level <= max_level && std::ranges::none_of(lists, acts)) ++first_level;
  const double width = geometry.rules.root.width();
  const bool may_be_symmetric =
      accuracy_.is_fixed() && geometry.sources == geometry.targets && geometry.has_far_pairs();
  const Reciprocity symmetry =
      may_be_symmetric ? reciprocity_of(accuracy_.kernel(),
                                        std::ldexp(width, -geometry.sources->depth() - 2), width)
                       : Reciprocity::none;
  if (first_level > max_level) {
    symmetry_ = symmetry;
    has_pairs_ = false;
    return;
  }
  Accuracy accuracy = accuracy_;
  const bool renewed = accuracy.prepare(geometry);
  const Operators& operators = accuracy.operators();
  const StageBasis<Real> basis = m2l_ && !renewed ? basis_ : StageBasis<Real>(operators.order());
  const std::int64_t cells =
      std::max(geometry.sources->families->cell_count, geometry.targets->families->cell_count);
  const int most_rhs = images[0] != nullptr ? 1
                                            : static_cast<int>(std::clamp<std::int64_t>(
                                                  busy_cells / std::max<std::int64_t>(cells, 1), 1,
                                                  std::min(right_hand_sides_, most_together)));
  const auto make_room = [&](int side, const PointTree& tree, int components, std::int64_t least,
                             const char* what) -> Expansions {
    const std::int64_t room =
        std::max(tree.families->cell_count * most_rhs * components * basis.nodes(), least);
    reserve(storage_[side], device_, room, what);
    Real* const first = sides_[side].array.first = storage_[side].data();
    return {&tree, Strided<Real>::dense(first, {components}, basis.nodes()), room};
  };
  const KernelShape& shape = KernelAccess::shape(accuracy.kernel());
  const std::int64_t targets = geometry.targets->points.size;
  const std::int64_t fields =
      packs_fields(device_, targets) ? targets * shape.targets * field_values(1) : 0;
  std::array<Expansions, 4> sides = {
      make_room(0, *geometry.sources, shape.sources, fields, "the multipoles"),
      make_room(1, *geometry.targets, shape.targets, 0, "the locals")};
  if (images[0] != nullptr) {
    sides[2] = make_room(2, images[0]->points, shape.sources, 0, "the multipoles");
    sides[3] = make_room(3, images[1]->points, shape.targets, 0, "the locals");
  }
  m2l_ = std::make_shared<M2LPlans<Real>>(
      m2l_ && !renewed && m2l_->engines().symmetry() == symmetry
          ? m2l_->engines()
          : EngineCache<Real>(device_, operators, {.reduced_precision = reduced_precision_},
                              symmetry),
      lists, stream, m2l_.get());
  accuracy_ = std::move(accuracy);
  sides_ = sides;
  most_rhs_ = most_rhs;
  basis_ = basis;
  scale_ = std::pow(width, accuracy_.kernel().traits().homogeneity.value_or(0));
  symmetry_ = symmetry;
  first_level_ = first_level;
  has_pairs_ = true;
  has_transposed_ = false;
}

// P2M is the transpose of L2P, and M2M that of L2L, so only M2L depends on the direction.

template <class Real>
void FarField<Real>::p2m(Direction direction, const SourceValues& values, Stream stream,
                         Trees trees) const {
  const Expansions& side = multipoles(direction, trees);
  const int nrhs = values.components * side.array.values / side.array.item_step;
  run_stage(
      device_,
      PointsToMultipoles<Real>{basis_.lagrange, side.tree->leaf_points(), values, side.of(nrhs)},
      stream);
}

template <class Real>
void FarField<Real>::m2m(Direction direction, Stream stream, Trees trees, int nrhs) const {
  const Expansions& side = multipoles(direction, trees);
  Transfer<Real> up = basis_.up;
  up.overwrite = true;  // also above the first level of M2L, which may read there
  run_transfers(device_, up, *side.tree->families, side.tree->parent_cells.data(), first_level_ + 1,
                side.of(nrhs), stream);
}

template <class Real>
void FarField<Real>::m2l(Direction direction, Stream stream, int nrhs) {
  const bool forward = direction == Direction::forward;
  for (int i = 0; i < m2l_->size(); ++i) {
    Real* const at_sources = sides_[i == 1 ? 2 : 0].array.first;
    Real* const at_targets = sides_[i == 2 ? 3 : 1].array.first;
    m2l_->apply(i, forward ? Sense::forward : Sense::transposed, forward ? at_sources : at_targets,
                forward ? at_targets : at_sources, nrhs, scale_, i != (forward ? 1 : 2), stream);
  }
  has_transposed_ = has_transposed_ || !forward;
}

template <class Real>
void FarField<Real>::l2l(Direction direction, Stream stream, Trees trees, int nrhs) const {
  const Expansions& side = locals(direction, trees);
  run_transfers(device_, basis_.down, *side.tree->families, side.tree->parent_cells.data(),
                first_level_ + 1, side.of(nrhs), stream);
}

template <class Real>
void FarField<Real>::l2p(Direction direction, const NearLists& lists, Among rhs, const Real* near,
                         int near_nrhs, const FieldValues& fields, Stream stream) const {
  const Expansions& side = locals(direction);
  const std::int64_t points = side.tree->points.size;
  LocalsToPoints<Real> job{basis_.lagrange,
                           side.tree->leaf_points(lists),
                           side.of(rhs.count).template as<const Real>(),
                           near,
                           fields,
                           nullptr,
                           near_nrhs};
  job.locals.first += rhs.index * side.array.item_step;
  const Expansions& free = multipoles(direction);
  if (fields.derivatives() == 1 && packs_fields(device_, points) &&
      free.room >= points * fields.components * field_values(1)) {
    job.packed = free.array.first;
  }
  run_stage(device_, job, stream);
  if (job.packed == nullptr) return;
  ScatterFields<Real> unpack{points, 1, job.packed, fields};
  unpack.given.order = nullptr;
  run_stage(device_, unpack, stream);
}

template <class Real>
void FarField<Real>::l2p_at_images(Direction direction, const Real* near, const FieldValues& fields,
                                   Stream stream) const {
  const auto& [tree, array, room] = locals(direction, Trees::of_images);
  run_stage(
      device_,
      LocalsToPoints<Real>{basis_.lagrange, tree->leaf_points(), array.template as<const Real>(),
                           near, fields, fields.arrays[0].as<Real>().first},
      stream);
}

template class FarField<float>;
template class FarField<double>;

}  // namespace farfold::detail
