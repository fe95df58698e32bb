#include "fmm/batch/shared_ewald.hpp"

#include <map>
#include <utility>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the batch's Ewald sums";

/// Some consecutive systems, whose arrays fit into memory together.
class Pass {
 public:
  /// Takes at least the first of them.
  Pass(Workspace& workspace, const SharedArrays& arrays, std::span<EwaldSystem> systems)
      : workspace_(workspace), arrays_(arrays), frame_(workspace) {
    // A CPU keeps them in its caches.
    const std::int64_t most = workspace_.device().is_cuda() ? 1 << 25 : 1 << 20;
    std::size_t count = 0;
    std::int64_t doubles = 0;
    while (count < systems.size() && doubles < most) {
      for (const std::int64_t size : sizes_of(systems[count])) doubles += size;
      ++count;
    }
    systems_ = systems.first(count);
    before_.reserve(count + 1);
    auto* room = workspace_.take<double>(doubles, what);
    for (EwaldSystem& system : systems_) add(system, room);
  }

  [[nodiscard]] std::size_t size() const noexcept { return systems_.size(); }

  /// Waits.
  void run() {
    systems_on_device_ = stage(workspace_, systems_, what);
    before_on_device_ = stage(workspace_, std::span(before_), what);
    const int components = arrays_.inputs.components;
    const DirectShape& shape = arrays_.shape;
    in_vectors(1, ChunkOf{arrays_.inputs});
    in_vectors(inputs_, FactorsOf{inputs_});
    if (arrays_.fields != nullptr) {
      with_short_range(components, shape.derivatives, [&]<class Sum>(std::type_identity<Sum>) {
        in_vectors(1, ShortRangeOf<Sum>{});
      });
      singly(ModeGrid::tile_modes, CoefficientsOf{components, shape.derivatives});
      in_vectors(arrays_.values, FieldsOf{arrays_.values, shape.outputs()});
    }
    if (arrays_.virials != nullptr) {
      in_vectors(1, ShortRangeOf<SumShortVirial>{});
      singly(4 * ModeGrid::tile_modes, VirialWavesOf{});
      singly(virial_entries, VirialOf{arrays_.inputs});
    }
    workspace_.wait();
  }

 private:
  /// In doubles: the chunk, the tiles' flags, the factors, the coefficients, and the virial's two.
  [[nodiscard]] std::array<std::int64_t, 6> sizes_of(const EwaldSystem& system) const {
    const EwaldSpectrum& spectrum = system.spectrum;
    const std::int64_t entries = arrays_.virials != nullptr ? virial_entries : 0;
    return {std::int64_t{round_up(system.sources.size, granule)} * columns_,
            round_up(ceil_div(spectrum.grid.tile_count(), 8), 2),
            inputs_ * spectrum.stride(),
            arrays_.values * spectrum.stride(),
            entries * system.targets.size,
            entries * spectrum.stride() / 2};
  }

  void add(EwaldSystem& system, double*& room) {
    const PointRange targets = system.targets;
    std::array<double*, 6> parts{};
    for (int i = 0; const std::int64_t size : sizes_of(system))
      parts[i++] = std::exchange(room, room + size);
    system.counts = reinterpret_cast<bool*>(parts[1]);
    system.factors = parts[2];
    system.coefficients = parts[3];
    system.virial_pairs = parts[4];
    system.virial_waves = parts[5];
    if (arrays_.virials != nullptr) system.virial = arrays_.virials + 9 * system.id;
    system.pairs.chunk = {parts[0], columns_, system.sources.size, true};
    system.pairs.slices = 1;
    if (arrays_.fields != nullptr)
      system.pairs.partial = arrays_.fields + std::int64_t{targets.first} * arrays_.values;
    system.spectrum.counts = system.counts;
    system.spectrum.factors = system.factors;

    const int block = workspace_.device().is_cuda() ? 1 : FinishEwald::cpu_block;
    const UnitCounts units = {system.pairs.chunk.granules(), system.spectrum.grid.tile_count(),
                              targets.size, ceil_div(targets.size, block), 1};
    UnitCounts next = before_.back();
    for (std::size_t unit = 0; unit < units.size(); ++unit) next[unit] += units[unit];
    before_.push_back(next);
  }

  template <class Part>
  [[nodiscard]] std::pair<std::int64_t, ForSystems<Part>> step_of(int rows_a_unit,
                                                                  const Part& part) const {
    return {std::int64_t{before_.back()[static_cast<int>(Part::unit)]} * rows_a_unit,
            {systems_on_device_, before_on_device_, static_cast<std::int32_t>(systems_.size()),
             rows_a_unit, part}};
  }

  template <class Part>
  void in_vectors(int rows_a_unit, const Part& part) const {
    const auto [rows, step] = step_of(rows_a_unit, part);
    sweep<double>(workspace_.device(), rows, step, workspace_.stream());
  }

  template <class Part>
  void singly(int rows_a_unit, const Part& part) const {
    const auto [rows, step] = step_of(rows_a_unit, part);
    for_each_row(workspace_.device(), rows, step, workspace_.stream());
  }

  Workspace& workspace_;
  const SharedArrays& arrays_;
  Workspace::Frame frame_;
  int inputs_ = arrays_.inputs.components * arrays_.shape.inputs();
  int columns_ = SourceChunk<double>::first_input + inputs_;
  std::span<EwaldSystem> systems_;
  std::vector<UnitCounts> before_{1};
  const EwaldSystem* systems_on_device_ = nullptr;
  const UnitCounts* before_on_device_ = nullptr;
};

}  // namespace

void run_shared_ewald(Workspace& workspace, const EwaldSum& ewald, int orders,
                      std::span<EwaldSystem> systems, const SharedArrays& arrays) {
  const Workspace::Frame frame(workspace);
  std::map<std::pair<double, double>, std::size_t> known;
  std::vector<SmoothPart> parts;
  std::vector<std::size_t> places;
  for (const EwaldSystem& system : systems) {
    const Split& split = system.spectrum.grid.split;
    const auto [entry, is_new] = known.try_emplace({split.band, split.kappa}, parts.size());
    if (is_new) parts.push_back(ewald.smooth(split, orders));
    places.push_back(entry->second);
  }
  const SmoothPart* const on_device = stage(workspace, std::span(parts), what);
  for (std::size_t i = 0; i < systems.size(); ++i) systems[i].smooth = on_device + places[i];

  while (!systems.empty()) {
    check_interrupt();
    Pass pass(workspace, arrays, systems);
    pass.run();
    systems = systems.subspan(pass.size());
  }
}

}  // namespace farfold::detail
