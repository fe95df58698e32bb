#include "farfold/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/memory_reserve.hpp"
#include "core/nvtx_range.hpp"

#include "fmm/cache.hpp"
#include "fmm/check/check.hpp"
#include "fmm/check/direct.hpp"
#include "fmm/far/probe.hpp"
#include "fmm/solver.hpp"
#include "fmm/sums/net_charge.hpp"
#include "fmm/sums/whole_sum.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace detail {
namespace {

/// A kept plan's `set_points` and `apply` take as long as so many of the kernel's pairs for each
/// point and digit of the tolerance, and so many pairs of 1 / r more.
struct StepCost {
  double a_point_and_digit, fixed;
};
constexpr StepCost on_a_cpu = {300, 2e5};
constexpr StepCost on_a_gpu = {300, 1.5e8};
/// Sums at many targets take this share of what `core_seconds` says.
constexpr double whole_sum_share = 0.5;
/// With a virial they take so many times as long.
constexpr double virial_cost = 3;
/// So few pairs are summed, unless a box's images make that long.
constexpr double few_pairs = 512 * 512;
/// Direct sums that take up to so many steps are not worth a tree, and from so many on, later calls
/// would gain much from operators.
constexpr double cheap_steps = 2;
constexpr double dear_steps = 4;

struct Points {
  PointArray sources;
  std::optional<PointArray> targets;
  AnyReals softening;

  [[nodiscard]] std::int64_t target_count() const { return targets.value_or(sources).size; }
};

/// One call, on checked arrays.
class Evaluation : Setup {
 public:
  Evaluation(const Setup& setup, const Points& points, const CallArrays& arrays, Stream stream,
             const FmmApplyOptions& options)
      : Setup(setup), points_(points), arrays_(arrays), stream_(stream), apply_(options) {}

  /// Returns whether it built a tree.
  bool run() {
    const std::optional<double> budget = setup_budget();
    if (budget != 0 && run_fmm(budget)) return true;
    // The solver's check tells why a result is not finite.
    return (!sum_directly() && run_fmm(std::nullopt)) || budget != 0;
  }

 private:
  /// The most that operators may take, as `Accuracy::setup_seconds` counts (docs/fmm.md).
  [[nodiscard]] std::optional<double> setup_budget() const {
    if (options_.order || options_.rank || options_.leaf_size || apply_.far_field_only ||
        apply_.seconds != nullptr || points_.softening.size() != 0) {
      return std::nullopt;
    }
    const auto sources = static_cast<double>(points_.sources.size);
    const auto targets = static_cast<double>(points_.target_count());
    const bool few = sources * targets <= few_pairs;
    if (few && !box_.is_set()) return 0;
    const DirectShape shape = arrays_.shape(false);
    const DirectProblem problem{points_.sources,        {},    nullptr,
                                points_.target_count(), shape, values()};
    const auto nrhs = static_cast<double>(arrays_.nrhs);
    const double direct = nrhs * summation_.cost(problem, accuracy()) *
                          (arrays_.virial.first != nullptr ? virial_cost : 1);
    if (few && whole_sum_share * core_seconds(device_, direct) <= spare_setup_seconds(device_)) {
      return 0;
    }
    const StepCost cost = device_.is_cuda() ? on_a_gpu : on_a_cpu;
    const double digits = std::max(-std::log10(options_.tolerance), 3.0);
    const double step = nrhs * (cost.fixed + near_.pair_cost(shape) * (sources + targets) / 2 *
                                                 cost.a_point_and_digit * digits);
    if (direct <= cheap_steps * step) return 0;
    return whole_sum_share * core_seconds(device_, direct - step) +
           (direct > dear_steps * step ? spare_setup_seconds(device_) : 0);
  }

  /// False if the operators would take too long.
  bool run_fmm(std::optional<double> budget) {
    Solver solver(*this, Refiner::Use::once);
    solver.set_points(points_.sources, points_.targets, stream_, points_.softening, budget);
    if (!solver.has_points()) return false;
    try {
      solver.apply(Direction::forward, arrays_, stream_, apply_);
    } catch (const Error& error) {
      const ErrorEstimate errors = solver.refiner().measured().value_or(ErrorEstimate{});
      const bool is_infinite =
          std::isinf(errors.potential) || std::isinf(errors.gradient) || std::isinf(errors.hessian);
      if ((is_infinite || solver.refiner().virial_overflowed()) && arrays_.is_float())
        throw FloatOverflow(error);
      throw;
    }
    synchronize(device_, stream_);  // before the solver's memory goes
    return true;
  }

  /// False if a checked result is not finite.
  bool sum_directly() {
    const NvtxRange range("fmm: direct sums");
    const std::int64_t targets = points_.target_count();
    near_.require(arrays_.shape(false), Precision::full);
    HostCopies copies;
    Workspace workspace(device_, stream_, 0);
    const WholeSum sum(workspace, kernel_.map, box_.lattice(), points_.sources, points_.targets);
    refuse_as_a_tree_does(sum.box());
    if (box_.refuses_net_charge()) {
      NetChargeCheck(arrays_device_)
          .run(arrays_.sources.charges, points_.sources.size, arrays_.nrhs, stream_);
    }
    auto* const found = workspace.take_filled<int>(1, 0, "the check");
    const ProgressPhase phase("direct sums");
    for (std::int64_t rhs = 0; rhs < arrays_.nrhs; ++rhs) {
      const ProgressPart part(rhs, 1, arrays_.nrhs);
      const CallArrays given = arrays_.rhs(rhs);
      const CallArrays one =
          given.on_host ? copies.upload(device_, given, points_.sources.size, targets, stream_)
                        : given;
      sum.run(workspace, summation_, one, options_.exclude_self, accuracy());
      find_not_finite(workspace, one.fields, targets, found);
      find_not_finite(workspace, {.arrays = {one.virial}}, 1, found);
      if (given.on_host) copies.download(device_, given, targets, stream_);
    }
    return workspace.read(found) == 0 || !apply_.check;
  }

  /// So that bad input does not pass for being small.
  void refuse_as_a_tree_does(const Box& box) const {
    if (points_.sources.size == 0) return;
    const bool apart = box.low != box.high || points_.targets;
    double width = 0;
    if (box_.is_set()) {
      width = box_.lattice().shortest();
    } else {
      width = root_width(box);
      check_extent(width, "the points span about ");
    }
    if (apart && !kernel_.base.traits().homogeneity) check_near_values(kernel_.base, width);
  }

  [[nodiscard]] int values() const {
    return arrays_.fields.components * arrays_.shape(false).outputs();
  }

  [[nodiscard]] double accuracy() const {
    return sure_accuracy(arrays_.is_float(), options_.tolerance);
  }

  const Points& points_;
  const CallArrays& arrays_;
  Stream stream_;
  const FmmApplyOptions& apply_;
};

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
void evaluate_in(const Device& device, const Kernel& kernel, AnyPoints sources,
                 std::optional<AnyPoints> targets, Inputs<Real> inputs, Outputs<Real> outputs,
                 const FmmOptions& options, Stream stream, const FmmApplyOptions& apply_options,
                 Softening softening) {
  guarded("the cache", [&] {
    const DeviceScope scope(device);
    with_store(device, stream, [&](Store& store) {
      const auto setup = store.setup(kernel, options, std::same_as<Real, float>);
      Points points{check_points("sources", sources), std::nullopt, softening.radii};
      if (targets) points.targets = check_points("targets", *targets);
      check_exclude_self(options.exclude_self, targets.has_value());
      check_virial(kernel, inputs, outputs, targets.has_value(), apply_options.far_field_only);
      const CallArrays arrays = setup->check_arrays(points.sources.size, points.target_count(),
                                                    Direction::forward, inputs, outputs);
      // Small calls between two large ones do not age the memory of those.
      if (Evaluation(*setup, points, arrays, stream, apply_options).run()) store.end_round();
    });
  });
}

}  // namespace
}  // namespace detail

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              Inputs<double> inputs, Outputs<double> outputs, const FmmOptions& options,
              Stream stream, const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate_in(device, kernel, sources, targets, inputs, outputs, options, stream,
                      apply_options, softening);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
              Inputs<float> inputs, Outputs<float> outputs, const FmmOptions& options,
              Stream stream, const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate_in(device, kernel, sources, targets, inputs, outputs, options, stream,
                      apply_options, softening);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<double> inputs,
              Outputs<double> outputs, const FmmOptions& options, Stream stream,
              const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate_in(device, kernel, sources, std::nullopt, inputs, outputs, options, stream,
                      apply_options, softening);
}

void evaluate(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<float> inputs,
              Outputs<float> outputs, const FmmOptions& options, Stream stream,
              const FmmApplyOptions& apply_options, Softening softening) {
  detail::evaluate_in(device, kernel, sources, std::nullopt, inputs, outputs, options, stream,
                      apply_options, softening);
}

}  // namespace farfold
