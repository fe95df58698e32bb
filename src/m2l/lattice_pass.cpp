#include "m2l/lattice_pass.hpp"

#include <algorithm>
#include <utility>

#include "lattice/steps.hpp"
#include "lattice/table.hpp"
#include "m2l/for_each_row.hpp"
#include "physics/evaluate.hpp"
#include "tree/lists.hpp"

namespace farfold::detail {

struct LatticeCache::Table {
  TopGrid top{};
  std::array<Buffer<std::int32_t>, 3> places;
  std::array<std::int32_t, 3> samples{};
  Buffer<double> values;
  Buffer<std::uint8_t> odd_axes;
};

namespace {

using Table = LatticeCache::Table;
constexpr const char* what = "the lattice operators";

TopGrid top_grid(const Lists& lists) {
  const Periodicity& periodicity = lists.periodicity;
  TopGrid top{periodicity.level, periodicity.cells, periodicity.cells};
  for (const Families* side : {lists.sources.get(), lists.targets.get()}) {
    for (const TopCell& cell : side->top) {
      for (int a = 0; a < 3; ++a) top.spans[a] = std::max(top.spans[a], cell.place[a] + 1);
    }
  }
  return top;
}

std::shared_ptr<const Table> upload(const Device& device, const Operators& operators,
                                    const TopGrid& top, Stream stream) {
  const LatticeTable host = make_lattice_table(operators, top);
  auto table = std::make_shared<Table>();
  table->top = top;
  for (int axis = 0; axis < 3; ++axis) {
    table->places[axis] = Buffer<std::int32_t>(device, host.places[axis], what, stream);
  }
  table->samples = host.samples;
  table->values = Buffer<double>(device, host.values, what, stream);
  table->odd_axes = Buffer<std::uint8_t>(device, host.odd_axes, what, stream);
  return table;
}

template <class Real>
class LatticePass final : public Pass<Real> {
 public:
  LatticePass(std::shared_ptr<const Table> table, const Operators& operators, const Lists& lists,
              bool transposed, Stream stream)
      : device_(lists.device),
        table_(std::move(table)),
        from_(device_, lists.sources->top, what, stream),
        to_(device_, lists.targets->top, what, stream) {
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
  std::shared_ptr<const Table> table_;
  Buffer<TopCell> from_, to_;
  ApplyLattice<Real> step_{};
  std::int64_t rows_ = 0;
};

}  // namespace

template <class Real>
std::unique_ptr<Pass<Real>> LatticeCache::bind(const Operators& operators,
                                               const Interactions& interactions, bool transposed,
                                               Stream stream) {
  const Lists& lists = InteractionsAccess::lists(interactions);
  const TopGrid top = top_grid(lists);
  if (!table_ || !table_->top.covers(top)) table_ = upload(lists.device, operators, top, stream);
  return std::make_unique<LatticePass<Real>>(table_, operators, lists, transposed, stream);
}

template std::unique_ptr<Pass<float>> LatticeCache::bind(const Operators&, const Interactions&,
                                                         bool, Stream);
template std::unique_ptr<Pass<double>> LatticeCache::bind(const Operators&, const Interactions&,
                                                          bool, Stream);

}  // namespace farfold::detail
