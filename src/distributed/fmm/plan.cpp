// `RankSolver` behind the calls of an `Fmm`.

#include "fmm/plan.hpp"

#include <concepts>
#include <functional>
#include <utility>

#include "distributed/fmm/solver.hpp"
#include "farfold/detail/distributed_plan.hpp"

namespace farfold::detail {
namespace {

[[noreturn]] void refuse(std::string_view call) {
  fail(ErrorCode::unsupported, "DistributedFmm does not serve ", call);
}

template <class Real>
class OnRanks final : public FmmPlan<Real> {
 public:
  OnRanks(std::shared_ptr<Ranks> ranks, const Device& device, const Kernel& kernel,
          const FmmOptions& options)
      : solver_(std::move(ranks), device, kernel, options, std::same_as<Real, float>),
        kernel_(kernel) {}

  void set_points(AnyPoints sources, std::optional<AnyPoints> targets, AnyReals radii,
                  Stream stream) override {
    solver_.set_points(sources, targets, radii, stream);
  }
  void set_targets(AnyPoints targets, Stream stream) override {
    solver_.set_points(std::nullopt, targets, {}, stream);
  }
  void set_period(const Period& period) override { solver_.set_period(period); }

  void apply(Direction direction, Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
             const FmmApplyOptions& options) override {
    const auto check = [&](const Setup& setup, std::int64_t sources, std::int64_t targets) {
      if (outputs.virial.size() != 0) refuse("the virial");
      CallArrays arrays = setup.check_arrays(sources, targets, direction, inputs, outputs);
      const Device& memory = setup.arrays_device();
      // Without outputs, the inputs tell.
      const End from = direction == Direction::forward ? source_end(kernel_, sources)
                                                       : target_end(kernel_, targets);
      if (arrays.nrhs == 0 && from.points != 0) {
        arrays.nrhs = inputs.charges.size() != 0
                          ? check_array(memory, from.expect("charges", inputs.charges))
                          : check_array(memory, from.expect("dipoles", inputs.dipoles));
      }
      return arrays;
    };
    solver_.apply(direction, std::cref(check), stream, options);
  }

  [[nodiscard]] std::optional<ErrorEstimate> measured_error() const noexcept override {
    return solver_.measured();
  }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept override {
    return solver_.levels();
  }
  [[nodiscard]] Traffic traffic() const noexcept { return solver_.traffic(); }

  [[nodiscard]] Solver& whole(std::string_view call) override { refuse(call); }

 private:
  RankSolver solver_;
  Kernel kernel_;
};

}  // namespace

template <class Real>
Fmm<Real> make_distributed_fmm(std::shared_ptr<Ranks> ranks, const Device& device,
                               const Kernel& kernel, const FmmOptions& options) {
  return guarded("the plan", [&] {
    return FmmAccess::make<Real>(
        std::make_unique<OnRanks<Real>>(std::move(ranks), device, kernel, options));
  });
}

template <class Real>
Traffic traffic_of(const Fmm<Real>& fmm) {
  const auto* const plan = dynamic_cast<const OnRanks<Real>*>(FmmAccess::plan(fmm));
  if (plan == nullptr) fail(ErrorCode::invalid_argument, "the plan is not one across ranks");
  return plan->traffic();
}

template Fmm<float> make_distributed_fmm(std::shared_ptr<Ranks>, const Device&, const Kernel&,
                                         const FmmOptions&);
template Fmm<double> make_distributed_fmm(std::shared_ptr<Ranks>, const Device&, const Kernel&,
                                          const FmmOptions&);
template Traffic traffic_of(const Fmm<float>&);
template Traffic traffic_of(const Fmm<double>&);

}  // namespace farfold::detail
