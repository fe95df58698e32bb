#include "farfold/m2l.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/buffer.hpp"
#include "core/fail.hpp"
#include "m2l/arguments.hpp"
#include "m2l/schedule.hpp"

namespace farfold {
namespace {

using detail::existing;
using detail::fail;

/// Rounding in float leaves every method an error of a few times 1e-7.
constexpr double min_float_tolerance = 1e-6;

template <class Real>
void check_request(const Operators& operators, const M2LOptions& options) {
  if (options.method < Method::automatic || options.method > Method::folded) {
    fail(ErrorCode::invalid_argument, "method is ", static_cast<int>(options.method),
         ", which is not a Method");
  }
  if (std::same_as<Real, float> && operators.tolerance() < min_float_tolerance) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", operators.tolerance(),
         ", but float gives no less than ", min_float_tolerance, ": use double");
  }
}

}  // namespace

std::string_view to_string(Method method) {
  switch (method) {
    case Method::automatic:
      return "automatic";
    case Method::reference:
      return "reference";
    case Method::gemv:
      return "gemv";
    case Method::gemv_batched:
      return "gemv_batched";
    case Method::gemm:
      return "gemm";
    case Method::folded:
      return "folded";
  }
  return "unknown";
}

/// All that belongs to one `Interactions`. Other lists make another `Plan`, which shares the
/// engines, so a failure leaves this one whole.
template <std::floating_point Real>
class M2L<Real>::Plan {
 public:
  Plan(detail::EngineCache<Real> engines, const Interactions& interactions, Stream stream)
      : engines_(std::move(engines)),
        sources_(interactions.source_count()),
        targets_(interactions.target_count()) {
    const Device& device = engines_.device();
    const detail::DeviceScope scope(device);
    schedule_ = detail::make_schedule(interactions.to(device, stream), engines_, stream);
    std::size_t bytes = 0;
    for (const auto& pass : schedule_.passes) bytes = std::max(bytes, pass->scratch_bytes());
    scratch_ = detail::Buffer<std::byte>(device, bytes, "the plan's scratch");
    // An `apply` of the plan that this one replaces may still be running.
    detail::synchronize(device, stream);
  }

  void apply(ArrayView<const Real> multipoles, ArrayView<Real> locals, Stream stream,
             M2LApplyOptions options) {
    const int nodes = engines_.operators().nodes();
    const detail::ExpansionArray inputs("multipoles", multipoles, sources_, nodes);
    const detail::ExpansionArray outputs("locals", locals, targets_, nodes);
    const std::int64_t count = detail::check_arrays(engines_.device(), inputs, outputs);
    if (!std::isfinite(options.scale)) {
      fail(ErrorCode::invalid_argument, "scale is ", options.scale, ", but must be finite");
    }

    const detail::DeviceScope scope(engines_.device());
    for (std::int64_t side = 0; side < count; ++side) {
      const detail::Operands<Real> operands{multipoles.data() + side * inputs.step(),
                                            locals.data() + side * outputs.step(), options.scale,
                                            options.overwrite};
      for (const auto& pass : schedule_.passes) pass->run(operands, scratch_.data(), stream);
    }
  }

  [[nodiscard]] const detail::EngineCache<Real>& engines() const noexcept { return engines_; }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept { return schedule_.reports; }
  [[nodiscard]] std::size_t scratch_bytes() const noexcept { return scratch_.bytes(); }

 private:
  detail::EngineCache<Real> engines_;  // first, to outlive the passes
  std::int64_t sources_;
  std::int64_t targets_;
  detail::Schedule<Real> schedule_;
  detail::Buffer<std::byte> scratch_;
};

template <std::floating_point Real>
M2L<Real>::M2L(Device device, Operators operators, const Interactions& interactions,
               M2LOptions options) {
  detail::guarded("the plan", [&] {
    check_request<Real>(operators, options);
    plan_ = std::make_unique<Plan>(
        detail::EngineCache<Real>(std::move(device), std::move(operators), options), interactions,
        Stream{});
  });
}

template <std::floating_point Real>
M2L<Real>::M2L(M2L&&) noexcept = default;

template <std::floating_point Real>
M2L<Real>& M2L<Real>::operator=(M2L&&) noexcept = default;

template <std::floating_point Real>
M2L<Real>::~M2L() = default;

template <std::floating_point Real>
void M2L<Real>::apply(ArrayView<const Real> multipoles, ArrayView<Real> locals, Stream stream,
                      M2LApplyOptions options) {
  detail::guarded("a message", [&] { existing(plan_).apply(multipoles, locals, stream, options); });
}

template <std::floating_point Real>
void M2L<Real>::set_interactions(const Interactions& interactions, Stream stream) {
  detail::guarded("the plan", [&] {
    plan_ = std::make_unique<Plan>(existing(plan_).engines(), interactions, stream);
  });
}

template <std::floating_point Real>
std::span<const LevelReport> M2L<Real>::levels() const noexcept {
  return plan_ ? plan_->levels() : std::span<const LevelReport>();
}

template <std::floating_point Real>
std::size_t M2L<Real>::scratch_bytes() const noexcept {
  return plan_ ? plan_->scratch_bytes() : 0;
}

template class M2L<float>;
template class M2L<double>;

}  // namespace farfold
