#include "farfold/detail/distributed_plan.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "distributed/product.hpp"
#include "farfold/detail/agreement.hpp"

namespace farfold::detail {
namespace {

enum class Call { construct, set_cells, apply, apply_transposed };

Shared shared(Call call) {
  return {"the call (0: constructor, 1: set_cells, 2: apply, 3: apply_transposed)",
          static_cast<double>(call)};
}

Shared shared(const char* name, auto value) { return {name, static_cast<double>(value)}; }

template <class Real>
struct State {
  Partition partition;
  PlanState<Real, DistributedProduct<Real>> plan;
};

template <class Real>
class Plan final : public DistributedPlan<Real> {
 public:
  Plan(std::shared_ptr<Ranks> ranks, const Device& device, const DistributedM2LOptions& options)
      : ranks_(std::move(ranks)),
        period_(options.period),
        staged_(device.is_cuda() && !(options.cuda_aware && ranks_->takes_device_memory())) {}

  /// Collective.
  void build(const EngineCache<Real>& engines, std::vector<Cell> cells, Stream stream) {
    Partition partition =
        make_partition(*ranks_, std::move(cells), period_, engines.device(), stream);
    require_one_kernel(*ranks_, engines.operators(), partition);
    std::unique_ptr<State<Real>> state;
    together(*ranks_, [&] { state.reset(new State<Real>{std::move(partition), {engines}}); });
    const auto& pairs = state->partition.pairs;
    state->plan.engines.guess(static_cast<std::int64_t>(std::reduce(pairs.begin(), pairs.end())));
    state->plan.products[0] =
        make_product(state->partition, state->plan.engines, Sense::forward, stream);
    state_ = std::move(state);
  }

  void apply(bool transposed, ArrayView<const Real> inputs, ArrayView<Real> outputs, Stream stream,
             M2LApplyOptions options) override {
    guarded("a message", [&] { check_and_run(transposed, inputs, outputs, stream, options); });
  }

  void apply(bool transposed, ArrayView<const Real* const> inputs, ArrayView<Real* const> outputs,
             Stream stream, M2LApplyOptions options) override {
    guarded("a message", [&] { check_and_run(transposed, inputs, outputs, stream, options); });
  }

  void set_cells(CellView cells, Stream stream) override {
    guarded("a message", [&] {
      std::exception_ptr failure;
      std::vector<Cell> copy;
      attempt(failure, [&] { copy = read_cells(cells, stream); });
      std::array values = {shared(Call::set_cells)};
      agree(*ranks_, failure, values);
      build(state_->plan.engines, std::move(copy), stream);
    });
  }

  [[nodiscard]] std::span<const LevelReport> levels() const noexcept override {
    return state_->plan.products[0]->levels();
  }
  [[nodiscard]] std::size_t scratch_bytes() const noexcept override {
    return state_->plan.products[0]->scratch_bytes();
  }
  [[nodiscard]] Traffic traffic() const noexcept override {
    return state_->plan.products[0]->traffic();
  }

 private:
  auto make_product(const Partition& partition, EngineCache<Real>& engines, Sense sense,
                    Stream stream) {
    return DistributedProduct<Real>::make(*ranks_, partition, engines, sense, staged_, stream);
  }

  template <class Input, class Output>
  void check_and_run(bool transposed, ArrayView<Input> inputs, ArrayView<Output> outputs,
                     Stream stream, M2LApplyOptions options) {
    auto& plan = state_->plan;
    const Partition& partition = state_->partition;
    const Sense sense = transposed ? Sense::transposed : Sense::forward;
    std::array values = {shared(transposed ? Call::apply_transposed : Call::apply),
                         shared("the number of right-hand sides", Shared::no_opinion),
                         shared("scale", options.scale), shared("overwrite", options.overwrite),
                         shared("check", options.check)};
    double& nrhs = values[1].value;
    RightHandSides<Real> all{};
    std::exception_ptr failure;
    attempt(failure, [&] {
      const std::int64_t cells = std::ssize(partition.own.cells());
      all = read_call(plan.engines, sense, inputs, cells, outputs, cells, options);
      if (all.count != 0) nrhs = static_cast<double>(all.count);
    });
    agree(*ranks_, failure, values);
    if (std::isnan(nrhs)) return;  // no rank has a cell
    all.count = static_cast<std::int64_t>(nrhs);

    const auto bind = [&](EngineCache<Real>& engines, Sense each) {
      return make_product(partition, engines, each, stream);
    };
    const auto trial = [&](DistributedProduct<Real>& tried, EngineCache<Real>& engines) {
      return tried.trial(engines, all, stream);
    };
    auto& product = plan.product(sense);
    if (!product) product = bind(plan.engines, sense);
    if (options.check && plan.awaits_check(sense)) {
      plan.check(sense, bind, trial, [&](auto work) { together(*ranks_, work); });
    }
    agree(*ranks_, product->run(all, stream));
  }

  std::shared_ptr<Ranks> ranks_;
  std::array<double, 3> period_;
  bool staged_;
  std::unique_ptr<State<Real>> state_;
};

}  // namespace

template <class Real>
std::unique_ptr<DistributedPlan<Real>> make_distributed_plan(const std::shared_ptr<Ranks>& ranks,
                                                             Device device, Operators operators,
                                                             CellView cells,
                                                             const DistributedM2LOptions& options,
                                                             Stream stream) {
  return guarded("a message", [&] {
    std::array values = {
        shared(Call::construct),
        shared("the bytes of a real", sizeof(Real)),
        shared("order", operators.order()),
        shared("tolerance", operators.tolerance()),
        shared("root_width", operators.root_width()),
        shared("the reals of a multipole", operators.multipole_size()),
        shared("the reals of a local", operators.local_size()),
        shared("whether the kernel is homogeneous", OperatorsAccess::has_one_set(operators)),
        shared("method", static_cast<int>(options.method)),
        shared("reduced_precision", options.reduced_precision),
        shared("period[0]", options.period[0]),
        shared("period[1]", options.period[1]),
        shared("period[2]", options.period[2])};
    static_assert(values.size() <= most_shared);

    const EngineCache<Real> engines(
        std::move(device), std::move(operators),
        {options.method, options.reduced_precision, options.host_arrays});
    std::unique_ptr<Plan<Real>> plan;
    std::vector<Cell> copy;
    std::exception_ptr failure;
    attempt(failure, [&] {
      engines.check_request();
      copy = read_cells(cells, stream);
      plan = std::make_unique<Plan<Real>>(ranks, engines.device(), options);
    });
    agree(*ranks, failure, values);
    plan->build(engines, std::move(copy), stream);
    return plan;
  });
}

template std::unique_ptr<DistributedPlan<float>> make_distributed_plan(
    const std::shared_ptr<Ranks>&, Device, Operators, CellView, const DistributedM2LOptions&,
    Stream);
template std::unique_ptr<DistributedPlan<double>> make_distributed_plan(
    const std::shared_ptr<Ranks>&, Device, Operators, CellView, const DistributedM2LOptions&,
    Stream);

}  // namespace farfold::detail
