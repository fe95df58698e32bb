#include "fmm/evaluation.hpp"

#include <cmath>

#include "core/interrupt.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/check/check.hpp"
#include "fmm/check/direct.hpp"
#include "fmm/far/probe.hpp"
#include "fmm/solver.hpp"
#include "fmm/sums/net_charge.hpp"
#include "fmm/sums/whole_sum.hpp"

namespace farfold::detail {
namespace {

/// Sums at many targets take this share of what `core_seconds` says.
constexpr double whole_sum_share = 0.5;
/// With a virial they take so many times as long.
constexpr double virial_cost = 3;
/// From direct sums of so many steps on, later calls would gain much from operators.
constexpr double dear_steps = 4;

class Evaluation : Setup {
 public:
  Evaluation(const Setup& setup, const Request& request, const Points& points,
             const CallArrays& arrays, TreeMemo* trees)
      : Setup(setup), request_(request), points_(points), arrays_(arrays), trees_(trees) {}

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
    if (!may_sum_directly(request_)) return std::nullopt;
    const auto sources = static_cast<double>(ends_.sources.size);
    const auto targets = static_cast<double>(ends_.target_count());
    const bool few = sources * targets <= few_pairs;
    if (few && !box_.is_set()) return 0;
    const DirectShape shape = arrays_.shape(transposed_);
    const DirectProblem problem{ends_.sources, {}, nullptr, ends_.target_count(), shape, values()};
    const auto nrhs = static_cast<double>(arrays_.nrhs);
    const double direct = nrhs * summation_.cost(problem, accuracy()) *
                          (arrays_.virial.first != nullptr ? virial_cost : 1);
    if (few && whole_sum_share * core_seconds(device_, direct) <= spare_setup_seconds(device_)) {
      return 0;
    }
    const double step = nrhs * step_cost(device_, near_.pair_cost(shape), ends_.sources.size,
                                         ends_.target_count(), options_.tolerance);
    if (direct <= cheap_steps * step) return 0;
    return request_.repeats * whole_sum_share * core_seconds(device_, direct - step) +
           (direct > dear_steps * step ? spare_setup_seconds(device_) : 0);
  }

  /// False if the operators would take too long.
  bool run_fmm(std::optional<double> budget) {
    Solver solver(*this, Refiner::Use::once, trees_);
    solver.set_points(points_.sources, points_.targets, stream_, points_.softening, budget);
    if (!solver.has_points()) return false;
    try {
      solver.apply(transposed_ ? Direction::transposed : Direction::forward, arrays_, stream_,
                   request_.apply);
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
    const std::int64_t targets = ends_.target_count();
    near_.require(arrays_.shape(transposed_), Precision::full);
    HostCopies copies;
    Workspace workspace(device_, stream_, 0);
    const WholeSum sum(workspace, kernel_.map, box_.lattice(), ends_.sources, ends_.targets);
    refuse_as_a_tree_does(sum.box());
    if (box_.refuses_net_charge()) {
      NetChargeCheck(arrays_device_)
          .run(arrays_.sources.charges, ends_.sources.size, arrays_.nrhs, stream_);
    }
    auto* const found = workspace.take_filled<int>(1, 0, "the check");
    const ProgressPhase phase("direct sums");
    for (std::int64_t rhs = 0; rhs < arrays_.nrhs; ++rhs) {
      const ProgressPart part(rhs, 1, arrays_.nrhs);
      const CallArrays given = arrays_.rhs(rhs);
      const CallArrays one =
          given.on_host ? copies.upload(device_, given, ends_.sources.size, targets, stream_)
                        : given;
      sum.run(workspace, summation_, one, options_.exclude_self, accuracy(), transposed_);
      find_not_finite(workspace, one.fields, targets, found);
      find_not_finite(workspace, {.arrays = {one.virial}}, 1, found);
      if (given.on_host) copies.download(device_, given, targets, stream_);
    }
    return workspace.read(found) == 0 || !request_.apply.check;
  }

  /// So that bad input does not pass for being small.
  void refuse_as_a_tree_does(const Box& box) const {
    if (ends_.sources.size == 0) return;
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
    return arrays_.fields.components * arrays_.shape(transposed_).outputs();
  }

  [[nodiscard]] double accuracy() const {
    return sure_accuracy(arrays_.is_float(), options_.tolerance);
  }

  const Request& request_;
  const Points& points_;
  const CallArrays& arrays_;
  TreeMemo* trees_;
  Stream stream_ = request_.stream;
  bool transposed_ = request_.transposed;
  /// Where the inputs are, and where the outputs.
  Points ends_ = transposed_ ? points_.swapped() : points_;
};

}  // namespace

bool may_sum_directly(const Request& request) {
  const FmmOptions& options = request.options;
  return !options.order && !options.rank && !options.leaf_size && !request.apply.far_field_only &&
         request.apply.seconds == nullptr && request.softening.radii.size() == 0;
}

bool evaluate_system(Store& store, const Setup& setup, const Request& request, const Points& points,
                     const CallArrays& arrays) {
  return Evaluation(setup, request, points, arrays, request.keeps_tree ? &store.trees() : nullptr)
      .run();
}

}  // namespace farfold::detail
