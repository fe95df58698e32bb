#include "farfold/detail/distributed_plan.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "distributed/product.hpp"
#include "farfold/detail/agreement.hpp"
#include "m2l/arguments.hpp"
#include "m2l/bound_product.hpp"

namespace farfold::detail {
namespace {

enum class Call { construct, set_cells, apply, apply_transposed };

Shared shared(Call call) {
  return {"the call (0: constructor, 1: set_cells, 2: apply, 3: apply_transposed)",
          static_cast<double>(call)};
}

Shared shared(const char* name, auto value) { return {name, static_cast<double>(value)}; }

/// All that belongs to one set of cells. Other cells make another, which shares the engines, so a
/// failure leaves this one whole.
template <class Real>
struct State {
  using Products = std::array<std::unique_ptr<DistributedProduct<Real>>, 2>;  ///< [sense]

  EngineCache<Real> engines;  // first, to outlive the products
  Partition partition;
  Products products{};
  std::array<bool, 2> checked{};  ///< [sense]
  /// [the sense that refined]: kept for the reports that they have handed out.
  std::array<Products, 2> replaced{};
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
    together(*ranks_, [&] { state.reset(new State<Real>{engines, std::move(partition)}); });
    const auto& pairs = state->partition.pairs;
    state->engines.guess(static_cast<std::int64_t>(std::reduce(pairs.begin(), pairs.end())));
    state->products[0] = make_product(state->partition, state->engines, Sense::forward, stream);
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
      build(state_->engines, std::move(copy), stream);
    });
  }

  [[nodiscard]] std::span<const LevelReport> levels() const noexcept override {
    return state_->products[0]->levels();
  }
  [[nodiscard]] std::size_t scratch_bytes() const noexcept override {
    return state_->products[0]->scratch_bytes();
  }
  [[nodiscard]] Traffic traffic() const noexcept override { return state_->products[0]->traffic(); }

 private:
  auto make_product(const Partition& partition, EngineCache<Real>& engines, Sense sense,
                    Stream stream) {
    return DistributedProduct<Real>::make(*ranks_, partition, engines, sense, staged_, stream);
  }

  /// Collective. Refines the plan until it meets the tolerance. Returns whether the input could
  /// tell.
  bool check(Sense sense, const RightHandSides<Real>& vectors, Stream stream) {
    State<Real>& state = *state_;
    const auto own = static_cast<int>(sense);
    const Verdict verdict =
        state.products[own]->trial(*ranks_, state.partition, state.engines, vectors, stream);
    if (!verdict.fails()) return verdict.kind == Verdict::met;

    std::optional<EngineCache<Real>> finer;
    typename State<Real>::Products products;
    const auto retry = [&](const Refinement& refinement) {
      products = {};
      together(*ranks_, [&] { finer = state.engines; });
      finer->refine(sense, refinement);
      for (int i = 0; i < 2; ++i) {
        if (!state.products[i] || (i != own && !finer->senses_share_operators())) continue;
        products[i] = make_product(state.partition, *finer, static_cast<Sense>(i), stream);
      }
      return products[own]->trial(*ranks_, state.partition, *finer, vectors, stream);
    };
    refine<Real>(state.engines.operators().tolerance(), state.engines.refinement(sense), verdict,
                 std::cref(retry));
    state.engines =
        std::move(finer.value());  // NOLINT(bugprone-unchecked-optional-access): it retried
    for (int i = 0; i < 2; ++i) {
      if (products[i]) std::swap(products[i], state.products[i]);
    }
    state.replaced[own] = std::move(products);
    return true;
  }

  template <class Input, class Output>
  void check_and_run(bool transposed, ArrayView<Input> inputs, ArrayView<Output> outputs,
                     Stream stream, M2LApplyOptions options) {
    constexpr bool tables = std::is_pointer_v<Output>;
    const EngineCache<Real>& engines = state_->engines;
    const std::int64_t cells = std::ssize(state_->partition.own.cells());
    int input_size = engines.operators().multipole_size();
    int output_size = engines.operators().local_size();
    if (transposed) std::swap(input_size, output_size);
    const ExpansionArray input(transposed ? "at_targets" : "multipoles", inputs, cells,
                               tables ? 1 : input_size);
    const ExpansionArray output(transposed ? "at_sources" : "locals", outputs, cells,
                                tables ? 1 : output_size);

    std::array values = {shared(transposed ? Call::apply_transposed : Call::apply),
                         shared("the number of right-hand sides", Shared::no_opinion),
                         shared("scale", options.scale), shared("overwrite", options.overwrite),
                         shared("check", options.check)};
    double& nrhs = values[1].value;
    std::exception_ptr failure;
    attempt(failure, [&] {
      const bool on_host = engines.options().host_arrays && engines.device().is_cuda();
      const auto count = check_arrays(on_host ? Device::cpu() : engines.device(), input, output);
      if (count != 0) nrhs = static_cast<double>(count);
      check_scale(options.scale);
    });
    agree(*ranks_, failure, values);
    if (std::isnan(nrhs)) return;  // no rank has a cell

    const Sense sense = transposed ? Sense::transposed : Sense::forward;
    auto& product = state_->products[static_cast<int>(sense)];
    if (!product) product = make_product(state_->partition, state_->engines, sense, stream);
    const RightHandSides<Real> all{
        static_cast<std::int64_t>(nrhs),
        {expansions_at(inputs.data(), input_size), expansions_at(outputs.data(), output_size),
         options.scale, options.overwrite},
        input.step(),
        output.step()};
    bool& checked = state_->checked[static_cast<int>(sense)];
    if (options.check && !checked && engines.needs_check()) checked = check(sense, all, stream);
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
