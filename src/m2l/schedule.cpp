#include "m2l/schedule.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "m2l/clear_locals.hpp"
#include "m2l/for_each_row.hpp"
#include "tree/lists.hpp"

namespace farfold::detail {
namespace {

/// A level without pairs and with at most this many families costs an engine less than the launches
/// that leaving it out would add.
constexpr std::int32_t most_idle_families = 1024;

template <class Real>
using LevelEngines = std::array<LevelEngine<Real>, max_level + 1>;

/// Serves the targets that have nothing to add: those of a run that `served` lacks, or all.
template <class Real>
class IdlePass final : public Pass<Real> {
 public:
  explicit IdlePass(LevelRun run, const std::int32_t* served = nullptr)
      : run_(std::move(run)), served_(served) {}

  [[nodiscard]] std::size_t scratch_bytes() const override { return 0; }

  void run(const Operands<Real>& operands, std::byte* /*scratch*/, Stream stream) override {
    if (!operands.overwrite) return;
    const ClearLocals<Real> clear{8 * run_.target_begin, run_.interactions.arrays().target_cells,
                                  served_, operands.locals};
    for_each_row(run_.interactions.device(), 8 * (run_.target_end - run_.target_begin), clear,
                 stream);
  }

 private:
  LevelRun run_;
  const std::int32_t* served_;
};

std::int32_t families_on(const Families& families, int level) {
  return families.level_begin[level + 1] - families.level_begin[level];
}

/// Empty if the kernel can fold.
std::string why_kernel_cannot_fold(const Kernel& kernel) {
  const KernelTraits& traits = kernel.traits();
  for (int axis = 0; axis < 3; ++axis) {
    if (traits.parity[axis] == Parity::none) {
      return "kernel '" + traits.name + "' has no known parity along " + "xyz"[axis];
    }
  }
  return {};
}

/// Empty if the level folds.
std::string why_not_folded(const Lists& lists, int level, const Kernel& kernel, Method asked) {
  if (asked != Method::automatic && asked != Method::folded) {
    return "method " + std::string(to_string(asked)) + " was asked for";
  }
  if (std::string reason = why_kernel_cannot_fold(kernel); !reason.empty()) return reason;
  if (!lists.levels[level].standard) {
    return "the lists of level " + std::to_string(level) + " are not the standard ones";
  }
  if (asked == Method::automatic && !lists.device.is_cuda() &&
      !cpu_prefers_folding(families_on(*lists.targets, level), lists.levels[level].pairs)) {
    return "level " + std::to_string(level) + " is so sparse that gemm is faster on the CPU";
  }
  return {};
}

/// A report for each level with pairs, as yet without ranks. Builds no operators.
std::vector<LevelReport> choose_methods(const Lists& lists, const Operators& operators,
                                        Method asked) {
  const auto require_folding = [&](const std::string& obstacle) {
    if (asked != Method::folded || obstacle.empty()) return;
    fail(ErrorCode::unsupported, "method is folded, but ", obstacle);
  };
  require_folding(why_kernel_cannot_fold(operators.kernel()));

  std::vector<LevelReport> reports;
  for (int level = 0; level <= max_level; ++level) {
    const LevelLists& counts = lists.levels[level];
    if (counts.pairs == 0) continue;
    std::string reason = why_not_folded(lists, level, operators.kernel(), asked);
    require_folding(reason);
    const Method fastest = reason.empty() ? Method::folded : Method::gemm;
    reports.push_back({level, counts.targets, counts.pairs,
                       asked == Method::automatic ? fastest : asked, operators.order(), 0, 0,
                       std::move(reason)});
  }
  return reports;
}

/// Hands small standard levels without pairs to the engine of an adjoining level, with a factor of
/// 0, so that they do not split its run.
template <class Real>
void absorb_idle_levels(const Lists& lists, LevelEngines<Real>& levels) {
  const auto absorb = [&](int level, int adjoining) {
    const std::int32_t families =
        std::max(families_on(*lists.sources, level), families_on(*lists.targets, level));
    if (levels[level].engine == nullptr && lists.levels[level].pairs == 0 &&
        lists.levels[level].standard && families <= most_idle_families) {
      levels[level].engine = levels[adjoining].engine;
    }
  };
  for (int level = 1; level <= max_level; ++level) absorb(level, level - 1);
  for (int level = max_level - 1; level >= 0; --level) absorb(level, level + 1);
}

template <class Real>
LevelRun make_run(const Interactions& interactions, const LevelEngines<Real>& levels, int first,
                  int last) {
  const Lists& lists = InteractionsAccess::lists(interactions);
  LevelRun run{.interactions = interactions,
               .first_level = first,
               .last_level = last,
               .source_begin = lists.sources->level_begin[first],
               .source_end = lists.sources->level_begin[last + 1],
               .target_begin = lists.targets->level_begin[first],
               .target_end = lists.targets->level_begin[last + 1],
               .factors = {}};
  for (int level = first; level <= last; ++level) run.factors[level] = levels[level].factor;
  return run;
}

/// One pass for each run of levels that share an engine, or lack one.
template <class Real>
std::vector<std::unique_ptr<Pass<Real>>> bind_runs(const Interactions& interactions,
                                                   const LevelEngines<Real>& levels,
                                                   Stream stream) {
  const Families& targets = *InteractionsAccess::lists(interactions).targets;
  std::vector<std::unique_ptr<Pass<Real>>> passes;
  for (int first = 0; first <= max_level; ++first) {
    if (families_on(targets, first) == 0) continue;
    const Engine<Real>* engine = levels[first].engine;
    int last = first;
    for (int next = first + 1; next <= max_level && levels[next].engine == engine; ++next) {
      if (families_on(targets, next) != 0) last = next;
    }
    const LevelRun run = make_run(interactions, levels, first, last);
    const bool idle = std::ranges::all_of(run.factors, [](double factor) { return factor == 0; });
    passes.push_back(idle ? std::make_unique<IdlePass<Real>>(run) : engine->bind(run, stream));
    if (const std::int32_t* served = run.lean_arrays().target_cells;
        !idle && served != targets.cells.data()) {
      passes.push_back(std::make_unique<IdlePass<Real>>(run, served));
    }
    first = last;
  }
  return passes;
}

}  // namespace

InteractionArrays LevelRun::lean_arrays() const {
  const Lists& lists = InteractionsAccess::lists(interactions);
  InteractionArrays arrays = interactions.arrays();
  if (std::all_of(&lists.levels[first_level], &lists.levels[last_level] + 1,
                  [](const LevelLists& level) { return level.standard; })) {
    arrays.listed = nullptr;
    if (lists.listed_sources.size() != 0) arrays.source_cells = lists.listed_sources.data();
    if (lists.listed_targets.size() != 0) arrays.target_cells = lists.listed_targets.data();
  }
  return arrays;
}

template <class Real>
Schedule<Real> make_schedule(const Interactions& interactions, EngineCache<Real>& engines,
                             Sense sense, Stream stream) {
  const Lists& lists = InteractionsAccess::lists(interactions);
  std::vector<LevelReport> reports =
      choose_methods(lists, engines.operators(), engines.options().method);
  if (const std::optional<Method> dense = engines.refinement(sense).dense) {
    for (LevelReport& report : reports) {
      report.method = *dense;
      report.why_not_folded = "no rank met the tolerance";
    }
  }
  engines.require_room(static_cast<int>(reports.size()), sense);

  const ProgressPhase phase("operators", 0.15);
  // First, since it may refuse the kernel.
  auto lattice =
      lists.has_lattice_pairs() ? engines.bind_lattice(interactions, sense, stream) : nullptr;

  engines.prepare(reports, sense);
  LevelEngines<Real> levels{};
  for (LevelReport& report : reports) {
    const bool shared = OperatorsAccess::has_one_set(engines.operators());
    const ProgressPart part(&report - reports.data(), 1, shared ? 1 : std::ssize(reports));
    levels[report.level] = engines.get(report.level, report.method, sense, stream);
    if (const Engine<Real>* engine = levels[report.level].engine) {
      report.rank = engine->rank;
      report.full_precision_rank = engine->full_precision_rank;
    }
  }
  absorb_idle_levels(lists, levels);
  Schedule<Real> schedule{bind_runs(interactions, levels, stream), std::move(reports)};
  if (lattice) schedule.passes.push_back(std::move(lattice));
  for (const auto& pass : schedule.passes) {
    schedule.scratch_bytes = std::max(schedule.scratch_bytes, pass->scratch_bytes());
  }
  return schedule;
}

template Schedule<float> make_schedule(const Interactions&, EngineCache<float>&, Sense, Stream);
template Schedule<double> make_schedule(const Interactions&, EngineCache<double>&, Sense, Stream);

}  // namespace farfold::detail
