#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "farfold/fmm.hpp"
#include "text.hpp"

namespace farfold::bench {

struct Stage {
  const char* name;
  double StageSeconds::* seconds;
};

inline constexpr std::array<Stage, 7> every_stage = {{{"gather", &StageSeconds::gather},
                                                      {"p2m", &StageSeconds::p2m},
                                                      {"m2m", &StageSeconds::m2m},
                                                      {"m2l", &StageSeconds::m2l},
                                                      {"l2l", &StageSeconds::l2l},
                                                      {"l2p", &StageSeconds::l2p},
                                                      {"p2p", &StageSeconds::p2p}}};

/// Of the worst right-hand side of each field.
struct Errors {
  ErrorEstimate relative{};
  /// The relative errors that the tolerance allows, which are larger where a result nearly
  /// vanishes.
  ErrorEstimate allowed{};
};

/// `set_targets` and `apply`, at some of the targets.
struct SubsetResult {
  std::int64_t targets;
  double seconds;
  Errors error;
};

struct DirectResult {
  std::int64_t timed_targets;
  double seconds;  ///< scaled up to all targets
};

/// One rank of a run with --mpi. Bytes sent are for a right-hand side.
struct RankResult {
  std::int64_t targets, ghosts, bytes_sent, peak_bytes, resident_bytes;
};

struct FmmResult {
  Site site;
  std::int64_t sources = 0;
  std::int64_t targets = 0;
  std::vector<LevelReport> levels;
  double setup_seconds = 0;
  double tree_seconds = 0;
  double first_seconds = 0;
  double seconds = 0;
  double unchecked_seconds = 0;
  int repeats = 0;
  StageSeconds stages;
  Errors error;
  std::size_t peak_bytes = 0;
  std::optional<double> energy;
  std::optional<SubsetResult> subset;
  std::optional<DirectResult> direct;
  std::vector<RankResult> ranks;
};

std::string table(const FmmCommand& command, const FmmResult& result);
std::string json_line(const FmmCommand& command, const FmmResult& result);

}  // namespace farfold::bench
