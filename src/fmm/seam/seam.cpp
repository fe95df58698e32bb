#include "fmm/seam/seam.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/seam/terms.hpp"
#include "lattice/table.hpp"
#include "m2l/engine_cache.hpp"
#include "m2l/lattice_pass.hpp"
#include "physics/evaluate.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {

/// The table of `TopStrain` on the device, with the pairs of nodes that read each of its places.
struct StrainTable {
  static constexpr const char* what = "the virial's lattice operators";

  StrainTable(const Device& device, const Operators& operators, const TopGrid& grid, Stream stream)
      : top(grid) {
    const LatticeTable table = make_lattice_table(operators, top, LatticeSum::strain);
    values = {device, table.values, what, stream};
    term.values = values.data();
    term.halved = KernelAccess::shape(operators.kernel()).is_reciprocal;
    term.entries = static_cast<int>(table.values.size() / table.samples[0] / table.samples[1] /
                                    table.samples[2]);
    std::ranges::copy(table.odd_axes, term.odd_axes);
    const int p = operators.order();
    const auto place = [&](int axis, int t, int s) {
      return table.places[axis][((t / p - s / p + top.spans[axis] - 1) * p + t % p) * p + s % p];
    };
    std::ranges::copy(table.samples, term.samples);
    nodes = term.z_nodes = top.spans[2] * p;
    term.z_run = device.is_cuda() ? 1 : nodes;
    std::vector<std::int32_t> along_z;
    for (int t = 0; t < nodes; ++t) {
      for (int s = 0; s < nodes; ++s) along_z.push_back(place(2, t, s));
    }
    term.z_places = (z_places = {device, along_z, what, stream}).data();
    for (const int axis : {1, 0}) {
      const int count = top.spans[axis] * p;
      std::vector<std::vector<NodePair>> readers(std::size_t{2} * table.samples[axis]);
      for (int t = 0; t < count; ++t) {
        for (int s = 0; s < (axis == 0 && term.halved ? t + 1 : count); ++s) {
          readers[place(axis, t, s)].push_back({t * nodes, s * nodes});
        }
      }
      std::vector<std::int32_t> firsts = {0};
      std::vector<NodePair> all;
      for (const std::vector<NodePair>& some : readers) {
        all.insert(all.end(), some.begin(), some.end());
        firsts.push_back(static_cast<std::int32_t>(all.size()));
      }
      term.begins[axis] = (begins[axis] = {device, firsts, what, stream}).data();
      term.pairs[axis] = (pairs[axis] = {device, all, what, stream}).data();
      nodes *= count;
    }
  }

  TopGrid top;
  std::int32_t nodes = 0;  ///< of the grid
  Buffer<double> values;
  std::array<Buffer<std::int32_t>, 2> begins;
  std::array<Buffer<NodePair>, 2> pairs;
  Buffer<std::int32_t> z_places;
  TopStrain term{};
};

namespace {

int side_of(Direction direction) { return direction == Direction::forward ? 1 : -1; }

/// As in `NodeForces`.
template <class Real>
std::vector<Real> slopes_at_nodes(int order) {
  const Lagrange<double> basis = StageBasis<double>(order).lagrange;
  std::vector<Real> slopes;
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < order; ++j) {
      double own = 0;
      for (int k = 0; k < order; ++k) own += k == i ? 0 : 1 / (basis.nodes[i] - basis.nodes[k]);
      const double apart = basis.nodes[i] - basis.nodes[j];
      slopes.push_back(
          static_cast<Real>(i == j ? own : basis.weights[j] / basis.weights[i] / apart));
    }
  }
  return slopes;
}

}  // namespace

template <class Real>
void Seam<Real>::forget() noexcept {
  for (Side& side : sides_) side.faces.reset();
}

template <class Real>
void Seam<Real>::prepare_top(const Lists& lists, const Operators& operators, Stream stream) {
  if (!operators_ || &operators_->kernel() != &operators.kernel()) {
    table_.reset();
    for (Side& side : sides_) side.m2l.reset();
    slopes_ = {device_, slopes_at_nodes<Real>(operators.order()), StrainTable::what, stream};
    operators_ = operators;
  }
  if (const TopGrid top = top_grid(lists); !table_ || !table_->top.covers(top)) {
    table_ = shared_on_device(operators, key_of('S', top.level, top.periods, top.spans),
                              [&] { return StrainTable(device_, operators, top, stream); });
  }
  reserve(grid_, device_, table_->nodes + TopStrain::width, "the top cells' multipoles");
  fill_bytes(device_, grid_.data(), 0, grid_.bytes(), stream);
}

template <class Real>
void Seam<Real>::prepare(const Geometry& geometry, const FarField<Real>& far, Direction direction,
                         bool has_cores, Stream stream) {
  if (is_prepared(direction)) return;
  const NvtxRange range("fmm: seam");
  const Operators& operators = far.accuracy().operators();
  const PointTree& tree = *geometry.targets;
  Side& side = of(direction);
  auto faces = std::make_unique<Faces>();
  // Room for the running sums.
  Workspace workspace(device_, stream,
                      16 * (5 * tree.near.groups.size() + tree.parents.size() + 1024));
  if (!is_prepared(Direction::forward) && !is_prepared(Direction::transposed)) {
    prepare_top(*tree.lists, operators, stream);
  }
  FARFOLD_FOR_DEVICE(device_, find_faces)(workspace, tree, geometry.rules, side_of(direction),
                                          has_cores, *faces);
  reserve(side.fields, device_, faces->outputs, "the near field at the faces");
  reserve(side.locals, device_, faces->lists->targets->cell_count * operators.nodes(),
          "the locals at the faces");
  if (faces->families.size() != 0) {
    const Interactions interactions = InteractionsAccess::make(faces->lists);
    if (side.m2l) {
      side.m2l->set_interactions(interactions, stream);
    } else {
      workspace.wait();
      side.m2l.emplace(device_, operators, interactions,
                       M2LOptions{.reduced_precision = reduced_precision_});
    }
  }
  const Periodicity& periodicity = geometry.rules.periodicity;
  for (int axis = 0; axis < 3; ++axis) {
    period_[axis] =
        periodicity.cells[axis] * std::ldexp(geometry.rules.root.sides()[axis], -periodicity.level);
  }
  side.faces = std::move(faces);
}

template <class Real>
void Seam<Real>::add_near(VirialSum& sum, const NearField& near, DirectJob job, Direction direction,
                          const Scale* scale, Stream stream) {
  Side& side = of(direction);
  const Faces& faces = *side.faces;
  job.shape = {.derivatives = 1};
  job.runs = faces.runs.data();
  job.groups = faces.groups.data();
  job.group_count = static_cast<std::int32_t>(faces.groups.size());
  job.fields = side.fields.data();
  job.add = false;
  near.run(job, stream);
  sum.add(job.group_count,
          NearCrossing<Real>{job.groups, faces.group_faces.data(),
                             static_cast<const Real*>(job.charges), side.fields.data(), period_,
                             faces.near_share, scale},
          stream);
}

template <class Real>
void Seam<Real>::add_far(VirialSum& sum, const Geometry& geometry, const FarField<Real>& far,
                         Direction direction, const Scale* scale, Stream stream) {
  Side& side = of(direction);
  const PointTree& tree = *geometry.targets;
  const int p = far.accuracy().operators().order();
  const NodeForces<Real> forces{p,
                                slopes_.data(),
                                tree.parents.data(),
                                tree.families->cells.data(),
                                far.multipoles(direction).array.first,
                                geometry.rules.root.sides()};
  if (const std::int64_t cells = side.faces->lists->targets->cell_count; cells != 0) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `prepare` made it for these cells
    side.m2l->apply(ArrayView<const Real>(forces.multipoles, tree.families->cell_count * p * p * p),
                    ArrayView<Real>(side.locals.data(), cells * p * p * p), stream,
                    {.scale = far.scale(), .overwrite = true, .check = false});
    sum.add(cells * p * p,
            FarCrossing<Real>{forces, side.faces->families.data(), side.locals.data(), period_,
                              side_of(direction), scale},
            stream);
  }

  const std::int32_t* const top = &tree.families->level_begin[table_->top.level];
  TopMoments<Real> moments{.tree = forces,
                           .first_box = 8 * top[0],
                           .locals = far.locals(direction).array.first,
                           .nodes = {},
                           .origin = geometry.rules.root.origin(),
                           .centre = sum.centre(),
                           .scale = scale,
                           .grid = grid_.data(),
                           .grid_y = table_->top.spans[1] * p,
                           .grid_z = table_->top.spans[2] * p};
  std::ranges::copy(far.basis().lagrange.nodes, moments.nodes);
  sum.add(std::int64_t{8} * (top[1] - top[0]) * p * p, moments, stream);
  TopStrain strain = table_->term;
  strain.grid = grid_.data();
  strain.factor = -far.scale() / 2;
  strain.scale = scale;
  sum.add(strain.items(), strain, stream);
}

template class Seam<float>;
template class Seam<double>;

}  // namespace farfold::detail
