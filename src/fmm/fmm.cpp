#include "farfold/fmm.hpp"

#include <utility>

#include "core/fail.hpp"
#include "fmm/geometry/near_pairs.hpp"
#include "fmm/plan.hpp"
#include "fmm/solver.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace {

using detail::check_points;
using detail::Direction;
using detail::existing;
using detail::guarded;

template <class Real>
class OneProcess final : public detail::FmmPlan<Real> {
 public:
  explicit OneProcess(const detail::Setup& setup) : solver_(setup) {}
  OneProcess(const detail::Solver& other, Stream stream) : solver_(other, stream) {}

  void set_points(AnyPoints sources, std::optional<AnyPoints> targets, AnyReals radii,
                  Stream stream) override {
    const detail::PointArray from = check_points("sources", sources);
    solver_.set_points(from,
                       targets ? std::optional(check_points("targets", *targets)) : std::nullopt,
                       stream, radii);
  }
  void set_targets(AnyPoints targets, Stream stream) override {
    solver_.set_targets(check_points("targets", targets), stream);
  }
  void set_period(const Period& period) override { solver_.set_period(period); }
  void apply(Direction direction, Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
             const FmmApplyOptions& options) override {
    solver_.apply(direction, solver_.check(direction, inputs, outputs, options.far_field_only),
                  stream, options);
  }
  [[nodiscard]] std::optional<ErrorEstimate> measured_error() const noexcept override {
    return solver_.refiner().measured();
  }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept override {
    return solver_.refiner().levels();
  }
  [[nodiscard]] detail::Solver& whole(std::string_view /*call*/) override { return solver_; }

 private:
  detail::Solver solver_;
};

}  // namespace

template <std::floating_point Real>
Fmm<Real>::Fmm(std::unique_ptr<detail::FmmPlan<Real>> plan) : plan_(std::move(plan)) {}

template <std::floating_point Real>
// NOLINTNEXTLINE(performance-unnecessary-value-param): as the other plans take theirs
Fmm<Real>::Fmm(Device device, Kernel kernel, FmmOptions options) {
  guarded("the plan", [&] {
    plan_ = std::make_unique<OneProcess<Real>>(
        detail::Setup(std::move(device), kernel, options, std::same_as<Real, float>));
  });
}

template <std::floating_point Real>
Fmm<Real>::Fmm(Fmm&&) noexcept = default;

template <std::floating_point Real>
Fmm<Real>& Fmm<Real>::operator=(Fmm&&) noexcept = default;

template <std::floating_point Real>
Fmm<Real>::~Fmm() = default;

template <std::floating_point Real>
void Fmm<Real>::set_points(AnyPoints sources, Stream stream) {
  set_points(sources, Softening({}), stream);
}

template <std::floating_point Real>
void Fmm<Real>::set_points(AnyPoints sources, AnyPoints targets, Stream stream) {
  set_points(sources, targets, Softening({}), stream);
}

template <std::floating_point Real>
void Fmm<Real>::set_points(AnyPoints sources, Softening softening, Stream stream) {
  guarded("the tree", [&] { existing(plan_).set_points(sources, {}, softening.radii, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_points(AnyPoints sources, AnyPoints targets, Softening softening,
                           Stream stream) {
  guarded("the tree",
          [&] { existing(plan_).set_points(sources, targets, softening.radii, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_exclusions(IndexPairs pairs, double scale, Stream stream) {
  set_exclusions(pairs, AnyReals(&scale, 1), stream);
}

template <std::floating_point Real>
void Fmm<Real>::set_exclusions(IndexPairs pairs, AnyReals scales, Stream stream) {
  guarded("the exclusions",
          [&] { existing(plan_).whole("set_exclusions").set_exclusions(pairs, scales, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_targets(AnyPoints targets, Stream stream) {
  guarded("the tree", [&] { existing(plan_).set_targets(targets, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_period(const Period& period) {
  guarded("the box", [&] { existing(plan_).set_period(period); });
}

template <std::floating_point Real>
void Fmm<Real>::apply(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
                      FmmApplyOptions options) {
  guarded("a message",
          [&] { existing(plan_).apply(Direction::forward, inputs, outputs, stream, options); });
}

template <std::floating_point Real>
void Fmm<Real>::apply_transposed(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
                                 FmmApplyOptions options) {
  guarded("the transposed plan",
          [&] { existing(plan_).apply(Direction::transposed, inputs, outputs, stream, options); });
}

template <std::floating_point Real>
std::array<std::array<double, 3>, 3> Fmm<Real>::virial(ArrayView<const Real> charges, Stream stream,
                                                       FmmApplyOptions options) {
  return guarded("the virial", [&] {
    return existing(plan_).whole("the virial").virial(charges, stream, options);
  });
}

template <std::floating_point Real>
Fmm<Real> Fmm<Real>::linear(Stream stream) const {
  return guarded("the plan", [&] {
    return Fmm(std::make_unique<OneProcess<Real>>(existing(plan_).whole("linear"), stream));
  });
}

template <std::floating_point Real>
std::optional<ErrorEstimate> Fmm<Real>::measured_error() const noexcept {
  return plan_ ? plan_->measured_error() : std::nullopt;
}

template <std::floating_point Real>
ErrorEstimate Fmm<Real>::estimate_error(Inputs<Real> inputs, Outputs<Real> results,
                                        std::int64_t samples, Stream stream) const {
  return guarded("the estimate", [&] {
    detail::Solver& solver = existing(plan_).whole("estimate_error");
    results.virial = {};
    return solver.estimate_error(solver.check(Direction::forward, inputs, results), samples,
                                 stream);
  });
}

template <std::floating_point Real>
std::int64_t Fmm<Real>::near_pair_count(Stream stream) const {
  return guarded("the near pairs", [&] {
    return near_row_offsets(existing(plan_).whole("near_pairs").problem(), stream).back();
  });
}

template <std::floating_point Real>
void Fmm<Real>::near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int32_t> columns,
                           Stream stream) const {
  guarded("the near pairs", [&] {
    write_near_pairs(existing(plan_).whole("near_pairs").problem(), row_offsets, columns, stream);
  });
}

template <std::floating_point Real>
void Fmm<Real>::near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int64_t> columns,
                           Stream stream) const {
  guarded("the near pairs", [&] {
    write_near_pairs(existing(plan_).whole("near_pairs").problem(), row_offsets, columns, stream);
  });
}

template <std::floating_point Real>
std::span<const LevelReport> Fmm<Real>::levels() const noexcept {
  return plan_ ? plan_->levels() : std::span<const LevelReport>();
}

template class Fmm<float>;
template class Fmm<double>;

}  // namespace farfold
