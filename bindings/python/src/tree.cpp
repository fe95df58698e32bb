// Cells, their lists, and the octree.

#include <algorithm>

#include "binding.hpp"

namespace farfold::python {
namespace {

/// Calls `make(options, cells...)` with one set of cells or two.
Interactions make_lists(Queue queue, Memory cells, Memory targets, InteractionOptions options,
                        const auto& make) {
  options.device = queue.device();
  options.stream = queue.stream();
  return targets ? make(options, cell_view(cells), cell_view(targets))
                 : make(options, cell_view(cells));
}

Interactions from_cells(Queue queue, Memory cells, Memory target_cells,
                        const InteractionOptions& given) {
  return make_lists(queue, cells, target_cells, given, [&](const auto& options, auto... sets) {
    return Interactions::from_cells(sets..., options);
  });
}

Interactions from_slots(Queue queue, Memory cells, Memory target_cells, Memory table, int base,
                        const InteractionOptions& given) {
  return make_lists(queue, cells, target_cells, given, [&](const auto& options, auto... sets) {
    return Interactions::from_slots(sets..., index_view(table), IndexBase{base}, options);
  });
}

Interactions from_pairs(Queue queue, Memory cells, Memory target_cells, Memory targets,
                        Memory sources, int base, const InteractionOptions& given) {
  return make_lists(queue, cells, target_cells, given, [&](const auto& options, auto... sets) {
    return Interactions::from_pairs(sets..., index_view(targets), index_view(sources),
                                    IndexBase{base}, options);
  });
}

void write_cells(Queue /*host*/, Memory centres, Memory widths, Memory cells,
                 std::array<double, 3> origin, double root_width) {
  with_real(centres, [&]<class Real>(Real) {
    std::ranges::copy(
        cells_from_centres(point_view<Real>(centres), view<const Real>(widths), origin, root_width),
        view<Cell>(cells).data());
  });
}

void make_octree(Octree* self, Queue queue, Memory points, OctreeOptions options) {
  options.device = queue.device();
  options.stream = queue.stream();
  with_real(points,
            [&]<class Real>(Real) { new (self) Octree(point_view<Real>(points), options); });
}

template <class T>
nb::bytearray host_bytes(const Octree& tree, std::span<const T> values) {
  nb::bytearray bytes(nullptr, values.size_bytes());
  copy_to_host(tree.device().index(), bytes.data(), values.data(), values.size_bytes());
  return bytes;
}

}  // namespace

void bind_tree(nb::module_& module) {
  nb::class_<Interactions>(module, "Interactions")
      .def_static("from_cells", &from_cells, without_gil)
      .def_static("from_slots", &from_slots, without_gil)
      .def_static("from_pairs", &from_pairs, without_gil)
      .def_prop_ro("device", [](const Interactions& lists) { return lists.device().index(); })
      .def_prop_ro("source_count", &Interactions::source_count)
      .def_prop_ro("target_count", &Interactions::target_count)
      .def_prop_ro("pair_count", &Interactions::pair_count);

  static_assert(sizeof(OctreeNode) == 48, "_tree.py spells out this layout");
  nb::class_<Octree>(module, "Octree")
      .def("__init__", &make_octree, without_gil)
      .def("nodes", [](const Octree& tree) { return host_bytes(tree, tree.nodes()); })
      .def("point_order", [](const Octree& tree) { return host_bytes(tree, tree.point_order()); })
      .def_prop_ro("origin", &Octree::origin)
      .def_prop_ro("root_width", &Octree::root_width);

  module.def("cells_from_centres", &write_cells, without_gil);
}

}  // namespace farfold::python
