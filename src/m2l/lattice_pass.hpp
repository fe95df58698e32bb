#pragma once

// The top cells of periodic lists, which act through the lattice operators (docs/periodic.md).

#include <algorithm>
#include <memory>

#include "lattice/steps.hpp"
#include "lattice/table.hpp"
#include "m2l/engine.hpp"
#include "m2l/for_each_row.hpp"
#include "physics/evaluate.hpp"
#include "tree/lists.hpp"

namespace farfold::detail {

/// A `LatticeTable` on the device.
struct DeviceLattice {
  static constexpr const char* what = "the lattice operators";

  DeviceLattice(const Device& device, const TopGrid& grid, const LatticeTable& host, Stream stream)
      : top(grid),
        samples(host.samples),
        values(device, host.values, what, stream),
        odd_axes(device, host.odd_axes, what, stream) {
    for (int a = 0; a < 3; ++a) places[a] = {device, host.places[a], what, stream};
  }

  TopGrid top;
  std::array<Buffer<std::int32_t>, 3> places;
  std::array<std::int32_t, 3> samples;
  Buffer<double> values;
  Buffer<std::uint8_t> odd_axes;
};

inline TopGrid top_grid(const Lists& lists) {
  const Periodicity& periodicity = lists.periodicity;
  TopGrid top{periodicity.level, periodicity.cells, periodicity.cells};
  for (const Families* side : {lists.sources.get(), lists.targets.get()}) {
    for (const TopCell& cell : side->top) {
      for (int a = 0; a < 3; ++a) top.spans[a] = std::max(top.spans[a], cell.place[a] + 1);
    }
  }
  return top;
}

/// Adds to the top cells' locals, also when other passes overwrite.
template <class Real>
class LatticePass final : public Pass<Real> {
 public:
  LatticePass(std::shared_ptr<const DeviceLattice> table, const Operators& operators,
              const Lists& lists, bool transposed, Stream stream)
      : device_(lists.device),
        table_(std::move(table)),
        from_(device_, lists.sources->top, DeviceLattice::what, stream),
        to_(device_, lists.targets->top, DeviceLattice::what, stream) {
    const KernelShape& shape = KernelAccess::shape(operators.kernel());
    const bool interleaved = OperatorsAccess::is_interleaved(operators);
    const int order = operators.order();
    const auto side = [&](const Buffer<TopCell>& cells, bool of_targets) {
      return LatticeSide{.cells = cells.data(),
                         .cell_count = static_cast<int>(cells.size()),
                         .components = of_targets ? shape.targets : shape.sources,
                         .node_stride = interleaved ? 2 : 1,
                         .entry_stride = of_targets ? shape.sources : 1};
    };
    step_.from = side(from_, transposed);
    step_.to = side(to_, !transposed);
    step_.order = order;
    step_.transposed = transposed;
    for (int axis = 0; axis < 3; ++axis) {
      step_.places[axis] =
          table_->places[axis].data() + (table_->top.spans[axis] - 1) * order * order;
      step_.samples[axis] = table_->samples[axis];
    }
    step_.values = table_->values.data();
    step_.odd_axes = table_->odd_axes.data();
    rows_ = std::int64_t{step_.to.cell_count} * step_.to.components * operators.nodes();
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return rows_ * step_.order * sizeof(double);
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) override {
    ApplyLattice<Real> step = step_;
    step.inputs = operands.multipoles;
    step.slices = reinterpret_cast<double*>(scratch);
    for_each_row(device_, rows_ * step.order, step, stream);
    for_each_row(device_, rows_,
                 AddSlices<Real>{step.to, step.order, step.slices, operands.scale, operands.locals},
                 stream);
  }

 private:
  Device device_;
  std::shared_ptr<const DeviceLattice> table_;
  Buffer<TopCell> from_, to_;
  ApplyLattice<Real> step_{};
  std::int64_t rows_ = 0;
};

}  // namespace farfold::detail
