// Cells, their lists, and the octree.

#include <algorithm>

#include "binding.hpp"

namespace farfold::python {
namespace {

using OptionalCells = std::optional<Input>;

/// Calls `make(cells..., options)` with one set of cells or two.
template <class Make>
Interactions make_lists(const Input& cells, const OptionalCells& targets, int device,
                        StreamHandle stream, const Make& make) {
  const WithoutGil released;
  const InteractionOptions options{to_device(device), to_stream(stream)};
  return targets ? make(options, cell_view(cells), cell_view(*targets))
                 : make(options, cell_view(cells));
}

Interactions from_cells(const Input& cells, const OptionalCells& target_cells,
                        std::array<double, 3> period, int device, StreamHandle stream) {
  return make_lists(cells, target_cells, device, stream, [&](auto options, auto... sets) {
    options.period = period;
    return Interactions::from_cells(sets..., options);
  });
}

Interactions from_slots(const Input& cells, const OptionalCells& target_cells, const Input& table,
                        int base, int device, StreamHandle stream) {
  return make_lists(cells, target_cells, device, stream, [&](const auto& options, auto... sets) {
    return Interactions::from_slots(sets..., index_view(table), IndexBase{base}, options);
  });
}

Interactions from_pairs(const Input& cells, const OptionalCells& target_cells, const Input& targets,
                        const Input& sources, int base, int device, StreamHandle stream) {
  return make_lists(cells, target_cells, device, stream, [&](const auto& options, auto... sets) {
    return Interactions::from_pairs(sets..., index_view(targets), index_view(sources),
                                    IndexBase{base}, options);
  });
}

void write_cells(const Input& centres, const Input& widths, std::array<double, 3> origin,
                 double root_width, const Output& cells) {
  const WithoutGil released;
  with_real(centres, [&]<class Real>(Real) {
    std::ranges::copy(
        cells_from_centres(point_view<Real>(centres), view<const Real>(widths), origin, root_width),
        view<Cell>(cells).data());
  });
}

void make_octree(Octree* self, const Input& points, std::int64_t leaf_size, int device,
                 StreamHandle stream) {
  const WithoutGil released;
  with_real(points, [&]<class Real>(Real) {
    new (self) Octree(point_view<Real>(points), {leaf_size, to_device(device), to_stream(stream)});
  });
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
      .def_static("from_cells", &from_cells)
      .def_static("from_slots", &from_slots)
      .def_static("from_pairs", &from_pairs)
      .def_prop_ro("device", [](const Interactions& lists) { return lists.device().index(); })
      .def_prop_ro("source_count", &Interactions::source_count)
      .def_prop_ro("target_count", &Interactions::target_count)
      .def_prop_ro("pair_count", &Interactions::pair_count);

  static_assert(sizeof(OctreeNode) == 48, "_tree.py spells out this layout");
  nb::class_<Octree>(module, "Octree")
      .def("__init__", &make_octree)
      .def("nodes", [](const Octree& tree) { return host_bytes(tree, tree.nodes()); })
      .def("point_order", [](const Octree& tree) { return host_bytes(tree, tree.point_order()); })
      .def_prop_ro("origin", &Octree::origin)
      .def_prop_ro("root_width", &Octree::root_width);

  module.def("cells_from_centres", &write_cells);
}

}  // namespace farfold::python
