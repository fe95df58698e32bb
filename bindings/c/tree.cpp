#include <vector>

#include "farfold/centres.hpp"
#include "options.hpp"
#include "views.hpp"

using namespace farfold;
using namespace farfold::c;

struct farfold_octree {  // NOLINT(readability-identifier-naming): C's name
  Octree value;
  std::vector<farfold_cell> cells = {};
  std::vector<farfold_octree_node> nodes = {};
};

namespace {

farfold_cell to_c(const Cell& cell) { return {cell.level, cell.x, cell.y, cell.z}; }

/// Calls `factory` with the options, and then one set of cells or two.
template <class Factory>
farfold_status create_lists(const farfold_cells& cells, const farfold_cells* target_cells,
                            const farfold_interaction_options* given,
                            farfold_interactions** interactions, Factory factory) {
  return create("interactions", interactions, [&] {
    const InteractionOptions options = options_of(given);
    if (target_cells == nullptr) return factory(options, cell_view(cells));
    return factory(options, cell_view(cells), cell_view(*target_cells));
  });
}

}  // namespace

farfold_status farfold_cells_from_centres(farfold_points centres, farfold_in widths,
                                          const double* origin, double root_width,
                                          farfold_cell* cells) {
  return call([&] {
    const std::vector<Cell> found = with_real("centres", centres.type, [&]<class Real>(Real) {
      return cells_from_centres(point_view<Real>("centres", centres),
                                view<const Real>("widths", widths), triple("origin", origin),
                                root_width);
    });
    if (!found.empty()) std::ranges::transform(found, &required("cells", cells), to_c);
  });
}

farfold_status farfold_interactions_from_cells(farfold_cells cells,
                                               const farfold_cells* target_cells,
                                               const farfold_interaction_options* options,
                                               farfold_interactions** interactions) {
  const auto factory = [](const InteractionOptions& chosen, auto... sets) {
    return Interactions::from_cells(sets..., chosen);
  };
  return create_lists(cells, target_cells, options, interactions, factory);
}

farfold_status farfold_interactions_from_slots(farfold_cells cells,
                                               const farfold_cells* target_cells, farfold_in table,
                                               int base, const farfold_interaction_options* options,
                                               farfold_interactions** interactions) {
  const auto factory = [&](const InteractionOptions& chosen, auto... sets) {
    return Interactions::from_slots(sets..., index_view("table", table), index_base(base), chosen);
  };
  return create_lists(cells, target_cells, options, interactions, factory);
}

farfold_status farfold_interactions_from_pairs(farfold_cells cells,
                                               const farfold_cells* target_cells,
                                               farfold_in targets, farfold_in sources, int base,
                                               const farfold_interaction_options* options,
                                               farfold_interactions** interactions) {
  const auto factory = [&](const InteractionOptions& chosen, auto... sets) {
    return Interactions::from_pairs(sets..., index_view("targets", targets),
                                    index_view("sources", sources), index_base(base), chosen);
  };
  return create_lists(cells, target_cells, options, interactions, factory);
}

farfold_status farfold_interactions_pair_count(const farfold_interactions* interactions,
                                               int64_t* count) {
  return call([&] {
    required("count", count) = required("interactions", interactions).value.pair_count();
  });
}

void farfold_interactions_destroy(farfold_interactions* interactions) { delete interactions; }

farfold_status farfold_octree_create(farfold_points points, const farfold_octree_options* options,
                                     farfold_octree** octree) {
  return create("octree", octree, [&] {
    OctreeOptions on_host = options_of(options);
    on_host.device = Device::cpu();
    farfold_octree tree{with_real("points", points.type, [&]<class Real>(Real) {
      return Octree(point_view<Real>("points", points), on_host);
    })};
    for (const OctreeNode& node : tree.value.nodes()) {
      tree.cells.push_back(to_c(node.cell));
      tree.nodes.push_back(
          {node.first_point, node.point_count, node.first_child, node.child_count});
    }
    return tree;
  });
}

farfold_status farfold_octree_get_arrays(const farfold_octree* octree,
                                         farfold_octree_arrays* arrays) {
  return call([&] {
    const auto& [tree, cells, nodes] = required("octree", octree);
    const auto [x, y, z] = tree.origin();
    write_struct("arrays", arrays,
                 {0,
                  {x, y, z},
                  tree.root_width(),
                  {cells.data(), std::ssize(cells)},
                  nodes.data(),
                  tree.point_order().data()});
  });
}

void farfold_octree_destroy(farfold_octree* octree) { delete octree; }
