#pragma once

#include <cstddef>

#include "farfold/error.hpp"
#include "farfold/fmm.hpp"

namespace farfold {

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

}  // namespace detail
}  // namespace farfold
