#pragma once

#include <cstdint>
#include <optional>

#include "farfold/evaluate.hpp"
#include "fmm/cache.hpp"

namespace farfold::detail {

/// Those of one `evaluate`, or of one system of its batch.
struct Points {
  PointArray sources;
  std::optional<PointArray> targets;
  AnyReals softening;

  [[nodiscard]] std::int64_t target_count() const { return targets.value_or(sources).size; }
  /// For the transpose.
  [[nodiscard]] Points swapped() const {
    return targets ? Points{*targets, sources, softening} : *this;
  }
};

/// Whether the request leaves it open how the sums are done.
bool may_sum_directly(const Request& request);

/// One system, by the FMM or by direct sums, on checked arrays. It takes its points and its box
/// from the arguments, and not from the request. Returns whether it built a tree.
bool evaluate_system(Store& store, const Setup& setup, const Request& request, const Points& points,
                     const CallArrays& arrays);

}  // namespace farfold::detail
