#pragma once

// The top cells of periodic lists, which act through the lattice operators (docs/periodic.md).

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "lattice/table.hpp"
#include "m2l/engine.hpp"
#include "m2l/for_each_row.hpp"
#include "m2l/lattice_step.hpp"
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

/// The top cells of the sources, and then of the targets.
struct DeviceTopCells {
  std::vector<TopCell> on_host;
  Buffer<TopCell> cells;

  /// Returns `last` if it has those of `lists`, as it mostly does after the points have moved.
  static std::shared_ptr<const DeviceTopCells> of(const Lists& lists,
                                                  std::shared_ptr<const DeviceTopCells> last,
                                                  Stream stream) {
    std::vector<TopCell> wanted = lists.sources->top;
    wanted.insert(wanted.end(), lists.targets->top.begin(), lists.targets->top.end());
    const auto same = [](const TopCell& a, const TopCell& b) {
      return a.index == b.index && std::ranges::equal(a.place, b.place);
    };
    if (last && std::ranges::equal(wanted, last->on_host, same)) return last;
    auto fresh = std::make_shared<DeviceTopCells>();
    fresh->cells = {lists.device, wanted, DeviceLattice::what, stream};
    fresh->on_host = std::move(wanted);
    return fresh;
  }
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
  LatticePass(std::shared_ptr<const DeviceLattice> table, std::shared_ptr<const DeviceTopCells> top,
              const Operators& operators, const Lists& lists, bool transposed)
      : device_(lists.device), top_(std::move(top)), table_(std::move(table)) {
    const KernelShape& shape = KernelAccess::shape(operators.kernel());
    const bool interleaved = OperatorsAccess::is_interleaved(operators);
    const int order = operators.order();
    const int sources = static_cast<int>(lists.sources->top.size());
    const auto side = [&](int first, int end, bool of_targets) {
      return LatticeSide{.cells = top_->cells.data() + first,
                         .cell_count = end - first,
                         .components = of_targets ? shape.targets : shape.sources,
                         .node_stride = interleaved ? 2 : 1,
                         .entry_stride = of_targets ? shape.sources : 1};
    };
    step_.from = side(0, sources, transposed);
    step_.to = side(sources, static_cast<int>(top_->cells.size()), !transposed);
    step_.order = order;
    step_.transposed = transposed;
    for (int axis = 0; axis < 3; ++axis) {
      step_.places[axis] =
          table_->places[axis].data() + (table_->top.spans[axis] - 1) * order * order;
      step_.samples[axis] = table_->samples[axis];
    }
    step_.values = table_->values.data();
    step_.odd_axes = table_->odd_axes.data();
    rows_ = std::int64_t{step_.to.cell_count} * step_.to.components * order * order;
  }

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void run(const Operands<Real>& operands, std::byte* /*scratch*/, Stream stream) override {
    ApplyLattice<Real> step = step_;
    step.inputs = operands.multipoles;
    step.scale = operands.scale;
    step.outputs = operands.locals;
    for_each_row(device_, rows_, step, stream);
  }

 private:
  Device device_;
  std::shared_ptr<const DeviceTopCells> top_;
  std::shared_ptr<const DeviceLattice> table_;
  ApplyLattice<Real> step_{};
  std::int64_t rows_ = 0;
};

}  // namespace farfold::detail
