#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "farfold/error.hpp"
#include "farfold/fmm.hpp"

namespace farfold {

/// Divides the points into systems that do not act on each other. Ids count from 0, and come in
/// any order. It borrows its arrays.
struct Batch {
  IndexView ids;  ///< [source], in host or device memory
  /// [target]: likewise, for separate targets.
  std::optional<IndexView> target_ids = std::nullopt;
  /// [id], on the host. Without them, all systems have `FmmOptions::period`.
  std::span<const Period> periods = {};
};

/// Overwrites `outputs` with what a new `Fmm` with these points would give, to the tolerance, and
/// waits for `stream`. It sums all pairs where that is quicker, unless the options set `order`,
/// `rank`, `leaf_size`, `far_field_only` or `seconds`.
///
/// Operators and memory stay in a cache for later calls, whose bits do not depend on it. Any number
/// of threads may call at once.
/// @throws Error as `Fmm` does.
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              Inputs<double> inputs, Outputs<double> outputs, const FmmOptions& options = {},
              Stream stream = {}, const FmmApplyOptions& apply_options = {},
              Softening softening = Softening({}));
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              Inputs<float> inputs, Outputs<float> outputs, const FmmOptions& options = {},
              Stream stream = {}, const FmmApplyOptions& apply_options = {},
              Softening softening = Softening({}));

/// The same, at the sources themselves.
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<double> inputs,
              Outputs<double> outputs, const FmmOptions& options = {}, Stream stream = {},
              const FmmApplyOptions& apply_options = {}, Softening softening = Softening({}));
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<float> inputs,
              Outputs<float> outputs, const FmmOptions& options = {}, Stream stream = {},
              const FmmApplyOptions& apply_options = {}, Softening softening = Softening({}));

/// The same for many systems in one call, each of which keeps the tolerance (docs/batches.md).
/// `Outputs::virial` is then [right-hand side][system][a][b], and needs a period for each system.
/// @throws Error also `invalid_argument` for an id that is negative, or has no period. The message
///   of an error in one system begins with its id.
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              const Batch& batch, Inputs<double> inputs, Outputs<double> outputs,
              const FmmOptions& options = {}, Stream stream = {},
              const FmmApplyOptions& apply_options = {}, Softening softening = Softening({}));
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              const Batch& batch, Inputs<float> inputs, Outputs<float> outputs,
              const FmmOptions& options = {}, Stream stream = {},
              const FmmApplyOptions& apply_options = {}, Softening softening = Softening({}));
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, const Batch& batch,
              Inputs<double> inputs, Outputs<double> outputs, const FmmOptions& options = {},
              Stream stream = {}, const FmmApplyOptions& apply_options = {},
              Softening softening = Softening({}));
void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, const Batch& batch,
              Inputs<float> inputs, Outputs<float> outputs, const FmmOptions& options = {},
              Stream stream = {}, const FmmApplyOptions& apply_options = {},
              Softening softening = Softening({}));

/// The bytes that the cache of `evaluate` holds between calls, on the host and all devices.
[[nodiscard]] std::size_t cache_bytes();
/// The most that it may hold: 4 GiB at first. With 0 it keeps nothing.
[[nodiscard]] std::size_t cache_limit();
void set_cache_limit(std::size_t bytes);
/// Frees it. A call that is under way frees its part when it ends.
void clear_cache();

namespace detail {

/// What `evaluate` throws for a result that is beyond the range of float.
struct FloatOverflow : Error {
  explicit FloatOverflow(const Error& error) : Error(error) {}
};

/// All that an `evaluate` takes but its arrays, and what the derivatives of one need besides.
struct Request {
  Device device;
  Kernel kernel;
  AnyPoints sources;
  std::optional<AnyPoints> targets;
  std::optional<Batch> batch;
  FmmOptions options;
  Stream stream;
  FmmApplyOptions apply;
  Softening softening;
  /// As `Fmm::apply_transposed`.
  bool transposed = false;
  /// It is part of a derivative. A box then takes any net charge, the stokeslet any periods, and a
  /// kernel that decays any range.
  bool is_derivative = false;
  /// The cache keeps its tree, for later calls with the same points.
  bool keeps_tree = false;
  /// The like calls so far, with this one. Operators may take as long as all their direct sums.
  double repeats = 1;
};

void evaluate(const Request& request, Inputs<double> inputs, Outputs<double> outputs);
void evaluate(const Request& request, Inputs<float> inputs, Outputs<float> outputs);

}  // namespace detail
}  // namespace farfold
