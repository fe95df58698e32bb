#include "farfold/evaluate.hpp"

#include <concepts>
#include <memory>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/memory_reserve.hpp"
#include "fmm/batch.hpp"
#include "fmm/cache.hpp"
#include "fmm/evaluation.hpp"
#include "physics/evaluate.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace detail {
namespace {

/// Calls `work(store)`. After running out of memory it frees what is cached, and tries once more.
template <class Work>
void with_store(const Device& device, Stream stream, const Work& work) {
  for (bool again = false;; again = true) {
    std::unique_ptr<Store> store = Store::take(device);
    const bool was_empty = store->bytes() == sizeof(Store);
    try {
      guarded("the sums", [&] { work(*store); });
    } catch (const Interrupted&) {
      synchronize(device, stream);
      Store::put_back(std::move(store));
      throw;
    } catch (const Error& error) {
      // Without the wait, the store frees its memory as a plan does.
      if (error.code() == ErrorCode::device_failure) throw;
      synchronize(device, stream);
      if (error.code() != ErrorCode::out_of_memory) {
        Store::put_back(std::move(store));
        throw;
      }
      if (again || (!release_memory_reserve() && was_empty)) throw;
      continue;
    }
    return Store::put_back(std::move(store));
  }
}

template <class Real>
void evaluate_in(const Request& given, Inputs<Real> inputs, Outputs<Real> outputs) {
  guarded("the cache", [&] {
    Request request = given;
    const KernelShape& shape = KernelAccess::shape(request.kernel);
    if (shape.is_reciprocal && !shape.is_complex && !request.targets) request.transposed = false;
    const DeviceScope scope(request.device);
    with_store(request.device, request.stream, [&](Store& store) {
      // A batch checks each period as it comes to it.
      FmmOptions options = request.options;
      const bool has_periods = request.batch && !request.batch->periods.empty();
      if (has_periods) options.neutralise = false;
      const auto setup =
          store.setup(request.kernel, options, std::same_as<Real, float>, request.is_derivative);

      Points points{check_points("sources", request.sources), std::nullopt,
                    request.softening.radii};
      if (request.targets) points.targets = check_points("targets", *request.targets);
      check_exclude_self(options.exclude_self, request.targets.has_value());
      check_virial(request.kernel, inputs, outputs, request.targets.has_value(),
                   request.apply.far_field_only);
      if (request.batch) check_batch(request, points, outputs.virial.size() != 0);
      const CallArrays arrays = setup->check_arrays(
          points.sources.size, points.target_count(),
          request.transposed ? Direction::transposed : Direction::forward, inputs, outputs,
          has_periods ? std::ssize(request.batch->periods) : 1);
      // Small calls between two large ones do not age the memory of those.
      if ((request.batch ? evaluate_batch : evaluate_system)(store, *setup, request, points,
                                                             arrays))
        store.end_round();
    });
  });
}

}  // namespace

void evaluate(const Request& request, Inputs<double> inputs, Outputs<double> outputs) {
  evaluate_in(request, inputs, outputs);
}

void evaluate(const Request& request, Inputs<float> inputs, Outputs<float> outputs) {
  evaluate_in(request, inputs, outputs);
}

}  // namespace detail

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              Inputs<double> inputs, Outputs<double> outputs, const FmmOptions& options,
              Stream stream, const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate(
      {device, kernel, sources, targets, {}, options, stream, apply_options, softening}, inputs,
      outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              Inputs<float> inputs, Outputs<float> outputs, const FmmOptions& options,
              Stream stream, const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate(
      {device, kernel, sources, targets, {}, options, stream, apply_options, softening}, inputs,
      outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<double> inputs,
              Outputs<double> outputs, const FmmOptions& options, Stream stream,
              const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate({device, kernel, sources, {}, {}, options, stream, apply_options, softening},
                   inputs, outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<float> inputs,
              Outputs<float> outputs, const FmmOptions& options, Stream stream,
              const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate({device, kernel, sources, {}, {}, options, stream, apply_options, softening},
                   inputs, outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              const Batch& batch, Inputs<double> inputs, Outputs<double> outputs,
              const FmmOptions& options, Stream stream, const FmmApplyOptions& apply_options,
              Softening softening) {
  detail::evaluate(
      {device, kernel, sources, targets, batch, options, stream, apply_options, softening}, inputs,
      outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              const Batch& batch, Inputs<float> inputs, Outputs<float> outputs,
              const FmmOptions& options, Stream stream, const FmmApplyOptions& apply_options,
              Softening softening) {
  detail::evaluate(
      {device, kernel, sources, targets, batch, options, stream, apply_options, softening}, inputs,
      outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, const Batch& batch,
              Inputs<double> inputs, Outputs<double> outputs, const FmmOptions& options,
              Stream stream, const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate({device, kernel, sources, {}, batch, options, stream, apply_options, softening},
                   inputs, outputs);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, const Batch& batch,
              Inputs<float> inputs, Outputs<float> outputs, const FmmOptions& options,
              Stream stream, const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate({device, kernel, sources, {}, batch, options, stream, apply_options, softening},
                   inputs, outputs);
}

}  // namespace farfold
