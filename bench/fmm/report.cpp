#include "fmm/report.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "json.hpp"

namespace farfold::bench {
namespace {

/// Three lengths, or three rows.
Json period_json(const Period& period) {
  return period.is_lengths() ? Json(Period::Vector{period[0], period[1], period[2]})
                             : Json(period.vectors());
}

constexpr std::array<std::pair<const char*, std::int64_t RankResult::*>, 5> rank_columns = {
    {{"targets", &RankResult::targets},
     {"ghosts", &RankResult::ghosts},
     {"bytes_sent", &RankResult::bytes_sent},
     {"peak_bytes", &RankResult::peak_bytes},
     {"resident_bytes", &RankResult::resident_bytes}}};

/// What M2L does on all levels together.
struct FarField {
  explicit FarField(const std::vector<LevelReport>& levels) {
    for (const LevelReport& level : levels) {
      depth = std::max(depth, level.level);
      order = std::max(order, level.order);
      rank = std::max(rank, level.rank);
      cells += level.cells;
      pairs += level.pairs;
    }
  }

  int depth = 0;
  int order = 0;
  int rank = 0;
  std::int64_t cells = 0;
  std::int64_t pairs = 0;
};

std::int64_t checked_targets(const FmmCommand& command, const FmmResult& result) {
  const std::int64_t ranks = std::max<std::int64_t>(std::ssize(result.ranks), 1);
  return std::min(command.samples, result.targets) / ranks * ranks;
}

std::string describe(const FmmCommand& command, const Errors& errors) {
  const ErrorEstimate& error = errors.relative;
  std::ostringstream text;
  text << std::scientific << std::setprecision(1) << error.potential;
  if (command.gradient) text << ", of the gradient " << error.gradient;
  return text.str();
}

std::string head(const FmmCommand& command, const FmmResult& result) {
  std::ostringstream text;
  text << describe(command.points) << ": " << result.sources << " sources, " << result.targets
       << " targets, " << (command.gradient ? "potential and gradient\n" : "potential\n")
       << command.common.kernel << ", ";
  if (command.periodic()) text << "period " << period_json(command.period) << ", ";
  if (command.nrhs > 1) text << command.nrhs << " right-hand sides, ";
  text << describe(command.common, result.site) << '\n';
  const FarField far(result.levels);
  if (far.pairs == 0) return text.str() + "All pairs are near.\n";
  text << "M2L: order " << far.order << ", rank " << far.rank << ", " << far.cells
       << " cells down to level " << far.depth << ", " << far.pairs << " pairs\n";
  return text.str();
}

std::string times(const FmmCommand& command, const FmmResult& result) {
  std::ostringstream text;
  const auto row = [&text](const std::string& name, double seconds) -> std::ostream& {
    return text << '\n'
                << std::left << std::setw(20) << name << std::right << std::setw(11)
                << decimal(1e3 * seconds);
  };
  const double step = result.tree_seconds + result.seconds;
  text << std::setw(31) << "ms";
  row("set-up", result.setup_seconds);
  row("first apply", result.first_seconds);
  row("set_points again", result.tree_seconds);
  row("apply", result.seconds);
  row("apply, unchecked", result.unchecked_seconds);
  for (const auto& [name, seconds] : every_stage) {
    row(std::string("  ") + name, result.stages.*seconds);
  }
  row("set_points + apply", step);
  if (const auto& subset = result.subset) {
    row("set_targets + apply", subset->seconds)
        << "  " << decimal(subset->seconds / step) << " of that, at " << subset->targets
        << " targets; error " << describe(command, subset->error);
  }
  if (const auto& direct = result.direct) {
    row("direct sum, f64", direct->seconds)
        << "  " << decimal(direct->seconds / step) << " times set_points + apply";
    if (direct->timed_targets < result.targets) {
      text << "; timed on " << direct->timed_targets << " targets";
    }
  }
  return text.str();
}

}  // namespace

std::string table(const FmmCommand& command, const FmmResult& result) {
  const auto bytes = static_cast<double>(result.peak_bytes);
  std::ostringstream text;
  text << head(command, result) << '\n'
       << times(command, result) << "\n\nerror   " << describe(command, result.error) << ", at "
       << checked_targets(command, result) << " targets\nmemory  " << decimal(bytes / (1 << 20))
       << " MiB at most, "
       << decimal(bytes * static_cast<double>(std::max<std::size_t>(result.ranks.size(), 1)) /
                  static_cast<double>(result.sources))
       << " bytes a source";
  if (!result.ranks.empty()) {
    text << "\n\nM2L and the stages are rank 0's, and the memory is the most of any rank.\n\nrank";
    for (const auto& [name, value] : rank_columns) text << std::setw(16) << name;
  }
  for (std::size_t rank = 0; rank < result.ranks.size(); ++rank) {
    text << '\n' << std::setw(4) << rank;
    for (const auto& [name, value] : rank_columns)
      text << std::setw(16) << result.ranks[rank].*value;
  }
  if (result.energy) text << "\nenergy  " << std::setprecision(12) << *result.energy;
  return text.str();
}

std::string json_line(const FmmCommand& command, const FmmResult& result) {
  const CommonOptions& common = command.common;
  const FarField far(result.levels);
  const auto null_unless = [](bool known, const Json& value) { return known ? value : Json(); };
  Json stages;
  for (const auto& [name, seconds] : every_stage) stages[name] = result.stages.*seconds;
  Json line = {{"device", result.site.device},
               {"precision", common.precision},
               {"n", result.sources},
               {"tolerance", common.tolerance},
               {"setup_seconds", result.setup_seconds},
               {"tree_seconds", result.tree_seconds},
               {"seconds", result.seconds},
               {"first_seconds", result.first_seconds},
               {"unchecked_seconds", result.unchecked_seconds},
               {"error", result.error.relative.potential},
               {"gradient_error", null_unless(command.gradient, result.error.relative.gradient)},
               {"energy", result.energy ? Json(*result.energy) : Json()},
               {"peak_bytes", result.peak_bytes},
               {"stages", stages},
               {"targets", result.targets},
               {"checked_targets", checked_targets(command, result)},
               {"order", null_unless(far.pairs > 0, far.order)},
               {"rank", null_unless(far.pairs > 0, far.rank)},
               {"depth", null_unless(far.pairs > 0, far.depth)},
               {"cells", far.cells},
               {"pairs", far.pairs},
               {"repeats", result.repeats},
               {"kernel", common.kernel},
               {"rhs", command.nrhs},
               {"period", period_json(command.period)},
               {"input", describe(command.points)},
               {"hardware", result.site.hardware},
               {"threads", result.site.threads}};
  if (const auto& subset = result.subset) {
    line["subset_targets"] = subset->targets;
    line["subset_seconds"] = subset->seconds;
    line["subset_error"] = subset->error.relative.potential;
  }
  if (const auto& direct = result.direct) {
    line["direct_targets"] = direct->timed_targets;
    line["direct_seconds"] = direct->seconds;
  }
  if (!result.ranks.empty()) {
    line["ranks"] = result.ranks.size();
    line["bytes_sent"] = std::ranges::max(result.ranks, {}, &RankResult::bytes_sent).bytes_sent;
  }
  for (const RankResult& rank : result.ranks) {
    for (const auto& [name, value] : rank_columns) line["each_rank"][name].push_back(rank.*value);
  }
  return one_line(line);
}

}  // namespace farfold::bench
