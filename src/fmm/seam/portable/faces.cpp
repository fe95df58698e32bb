// An item of these loops is a family and one of the three axes, or a group and one of the six
// faces.

#include "fmm/seam/faces.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "tree/backend/backend.hpp"
#include "tree/portable/pairs.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

constexpr const char* at_faces = "the pairs across the faces";

using FamilySums = PrefixSums<1, 256>;
enum NearKind { face_groups, face_runs, face_outputs, near_kinds };
using NearSums = PrefixSums<near_kinds, 256>;

struct FarFaces {
  const Parent* parents;
  Periodicity periodicity;

  [[nodiscard]] FARFOLD_WORKER bool touches(std::int64_t family, int axis, int side) const {
    const Parent parent = parents[family];
    if (parent.level <= periodicity.level || periodicity.cells[axis] == 0) return false;
    const std::int64_t place = axis == 0 ? parent.x : axis == 1 ? parent.y : parent.z;
    return place == (side < 0 ? 0 : periodicity.cells_on(parent.level - 1, axis) - 1);
  }
};

struct NearFaces {
  LeafPoints tree;
  const TargetGroup* groups;
  const SourceRun* runs;
  int skipped_side;
  Point period;      ///< 0 along an open axis
  double inland[6];  ///< [face]: no target beyond this coordinate has a near pair across it

  /// Writes an item's runs across its face unless `to` is null, and counts them.
  FARFOLD_WORKER int list(std::int64_t item, SourceRun* to) const {
    const auto face = static_cast<int>(item % 6);
    const int axis = face / 2;
    const int side = side_of(face);
    if (side == skipped_side || period[axis] == 0) return 0;
    const TargetGroup group = groups[item / 6];
    const double target = tree.points.coordinate(group.first_target, axis);
    if (side * (target - inland[face]) < 0) return 0;
    int count = 0;
    SourceRun last = {-1, -1};
    for (int index = 0; index < group.runs; ++index) {
      // A run may join cells on both sides of the face.
      for (SourceRun rest = runs[group.first_run + index]; rest.begin < rest.end;) {
        const std::int32_t begin = rest.begin;
        rest.begin += tree.leaves[tree.leaf_of[begin]].points;
        if (2 * side * (target - tree.points.coordinate(begin, axis)) < period[axis]) continue;
        if (begin != last.end) {
          ++count;
          last.begin = begin;
        }
        last.end = rest.begin;
        if (to != nullptr) to[count - 1] = last;
      }
    }
    return count;
  }
};

NearFaces near_faces(const PointTree& tree, const TreeRules& rules, int skipped_side) {
  const RootCube& root = rules.root;
  const Periodicity& periodicity = rules.periodicity;
  const std::int32_t* const begins = tree.families->level_begin.data();
  int coarsest_leaves = periodicity.level;
  while (coarsest_leaves < max_level &&
         tree.lists->levels[coarsest_leaves].targets ==
             begins[coarsest_leaves + 2] - begins[coarsest_leaves + 1]) {
    ++coarsest_leaves;
  }
  NearFaces near{
      tree.leaf_points(), tree.near.groups.data(), tree.near.runs.data(), skipped_side, {}, {}};
  for (int face = 0; face < 6; ++face) {
    const int axis = face / 2;
    const double length = root.sides()[axis];
    near.period[axis] = periodicity.cells[axis] * std::ldexp(length, -periodicity.level);
    near.inland[face] = root.origin()[axis] + (side_of(face) < 0 ? 0 : near.period[axis]) -
                        side_of(face) * (std::ldexp(length, -coarsest_leaves) + 1e-12 * length);
  }
  return near;
}

template <class T>
T* make_array(const Workspace& workspace, Buffer<T>& array, std::int64_t size) {
  return (array = {workspace.device(), static_cast<std::size_t>(size), at_faces}).data();
}

}  // namespace

void find_faces(Workspace& workspace, const PointTree& tree, const TreeRules& rules, int side,
                bool near_both, Faces& faces) {
  const NvtxRange range("tree: faces");
  const FarFaces far{tree.parents.data(), rules.periodicity};
  const NearFaces near = near_faces(tree, rules, near_both ? 0 : -side);
  const LevelBegin level_begin = tree.families->level_begin;
  const std::int64_t far_items = 3 * std::int64_t{level_begin.back()};
  const std::int64_t near_items = 6 * std::ssize(tree.near.groups);

  auto* const begins = workspace.take_result<Counts<max_level + 2>>();
  const FamilySums far_sums = scan<FamilySums>(
      workspace, far_items,
      [=] FARFOLD_WORKER(std::int64_t item) -> FamilySums::Values {
        return {far.touches(item / 3, static_cast<int>(item % 3), side) ? 1 : 0};
      },
      [=] FARFOLD_WORKER(const FamilySums& all, int level) {
        return all.wide_before(3 * std::int64_t{level_begin[level]});
      },
      begins);
  auto* const totals = workspace.take_result<Counts<near_kinds>>();
  const NearSums near_sums = scan<NearSums>(
      workspace, near_items,
      [=] FARFOLD_WORKER(std::int64_t item) -> NearSums::Values {
        const int runs = near.list(item, nullptr);
        if (runs == 0) return {};
        return {1, runs, near.groups[item / 6].targets};
      },
      [=] FARFOLD_WORKER(const NearSums& all, int kind) {
        return all.wide_before(near_items, kind);
      },
      totals);
  workspace.wait();
  if (std::ranges::max(*totals) > INT32_MAX || 8 * begins->back() > INT32_MAX) {
    fail(ErrorCode::unsupported, "too many points lie at the faces of the box for a virial");
  }

  const std::int64_t count = begins->back();
  const auto targets = std::make_shared<Families>();
  targets->cell_count = 8 * count;
  std::ranges::copy(*begins, targets->level_begin.begin());
  faces.lists = std::make_shared<Lists>();
  Lists& lists = *faces.lists;
  lists.device = workspace.device();
  lists.sources = tree.families;
  lists.targets = targets;
  // The tree's counts bound these, and choose the operators that it has.
  lists.levels = tree.lists->levels;
  faces.near_share = near_both ? 0.5 : 1;
  faces.outputs = (*totals)[face_outputs];

  const std::int32_t* const tree_cells = tree.families->cells.data();
  const std::int32_t* const tree_neighbours = tree.lists->neighbours.data();
  FaceFamily* const families = make_array(workspace, faces.families, count);
  std::int32_t* const cells = make_array(workspace, targets->cells, 8 * count);
  std::int32_t* const boxes = make_array(workspace, targets->boxes, 8 * count);
  std::uint8_t* const levels = make_array(workspace, targets->levels, count);
  std::int32_t* const neighbours = make_array(workspace, lists.neighbours, 27 * count);
  const auto write_family = [=] FARFOLD_WORKER(std::int64_t item) {
    const auto family = static_cast<std::int32_t>(item / 3);
    const auto axis = static_cast<int>(item % 3);
    if (!far.touches(family, axis, side)) return;
    const std::int32_t index = far_sums.before(item);
    families[index] = {family, axis};
    levels[index] = static_cast<std::uint8_t>(far.parents[family].level);
    for (std::int32_t box = 8 * index; box < 8 * index + 8; ++box) {
      cells[box] = tree_cells[8 * family + box % 8] < 0 ? -1 : box;
      boxes[box] = box;
    }
    for (int i = 0; i < 27; ++i) {
      const Offset d = neighbour_step(i);
      const bool crosses = (axis == 0 ? d.x : axis == 1 ? d.y : d.z) == side;
      neighbours[27 * std::int64_t{index} + i] =
          crosses ? tree_neighbours[27 * std::int64_t{family} + i] : -1;
    }
  };
  const std::int64_t tree_boxes = std::ssize(tree.families->cells);
  std::int32_t* const sources = make_array(workspace, lists.listed_sources, tree_boxes);
  const auto write_source = [=] FARFOLD_WORKER(std::int64_t box) {
    bool acts = false;
    for (int axis = 0; axis < 3; ++axis) acts = acts || far.touches(box / 8, axis, -side);
    sources[box] = acts ? tree_cells[box] : -1;
  };
  TargetGroup* const groups = make_array(workspace, faces.groups, (*totals)[face_groups]);
  std::uint8_t* const group_faces =
      make_array(workspace, faces.group_faces, (*totals)[face_groups]);
  SourceRun* const runs = make_array(workspace, faces.runs, (*totals)[face_runs]);
  const auto write_group = [=] FARFOLD_WORKER(std::int64_t item) {
    const std::int32_t index = near_sums.before(item, face_groups);
    if (index == near_sums.before(item + 1, face_groups)) return;
    const std::int32_t first_run = near_sums.before(item, face_runs);
    const TargetGroup whole = near.groups[item / 6];
    groups[index] = {whole.first_target, whole.targets, first_run,
                     near.list(item, runs + first_run), near_sums.before(item, face_outputs)};
    group_faces[index] = static_cast<std::uint8_t>(item % 6);
  };
  for_each(workspace, Loop{near_items, write_group}, Loop{far_items, write_family},
           Loop{tree_boxes, write_source});
}

}  // namespace farfold::detail::FARFOLD_BACKEND
