#include "farfold/fmm.hpp"

#include <utility>

#include "core/fail.hpp"
#include "fmm/geometry/near_pairs.hpp"
#include "fmm/solver.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace {

using detail::check_points;
using detail::Direction;
using detail::existing;
using detail::guarded;

}  // namespace

template <std::floating_point Real>
class Fmm<Real>::Solver : public detail::Solver {
 public:
  using detail::Solver::Solver;
};

template <std::floating_point Real>
Fmm<Real>::Fmm(std::unique_ptr<Solver> solver) : solver_(std::move(solver)) {}

template <std::floating_point Real>
// NOLINTNEXTLINE(performance-unnecessary-value-param): as the other plans take theirs
Fmm<Real>::Fmm(Device device, Kernel kernel, FmmOptions options) {
  guarded("the plan", [&] {
    solver_ = std::make_unique<Solver>(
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
  guarded("the tree", [&] {
    existing(solver_).set_points(check_points("sources", sources), {}, stream, softening.radii);
  });
}

template <std::floating_point Real>
void Fmm<Real>::set_points(AnyPoints sources, AnyPoints targets, Softening softening,
                           Stream stream) {
  guarded("the tree", [&] {
    existing(solver_).set_points(check_points("sources", sources), check_points("targets", targets),
                                 stream, softening.radii);
  });
}

template <std::floating_point Real>
void Fmm<Real>::set_exclusions(IndexPairs pairs, double scale, Stream stream) {
  set_exclusions(pairs, AnyReals(&scale, 1), stream);
}

template <std::floating_point Real>
void Fmm<Real>::set_exclusions(IndexPairs pairs, AnyReals scales, Stream stream) {
  guarded("the exclusions", [&] { existing(solver_).set_exclusions(pairs, scales, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_targets(AnyPoints targets, Stream stream) {
  guarded("the tree",
          [&] { existing(solver_).set_targets(check_points("targets", targets), stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_period(const Period& period) {
  guarded("the box", [&] { existing(solver_).set_period(period); });
}

template <std::floating_point Real>
void Fmm<Real>::apply(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
                      FmmApplyOptions options) {
  guarded("a message", [&] {
    Solver& solver = existing(solver_);
    solver.apply(Direction::forward,
                 solver.check(Direction::forward, inputs, outputs, options.far_field_only), stream,
                 options);
  });
}

template <std::floating_point Real>
void Fmm<Real>::apply_transposed(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
                                 FmmApplyOptions options) {
  guarded("the transposed plan", [&] {
    Solver& solver = existing(solver_);
    solver.apply(Direction::transposed, solver.check(Direction::transposed, inputs, outputs),
                 stream, options);
  });
}

template <std::floating_point Real>
std::array<std::array<double, 3>, 3> Fmm<Real>::virial(ArrayView<const Real> charges, Stream stream,
                                                       FmmApplyOptions options) {
  return guarded("the virial", [&] { return existing(solver_).virial(charges, stream, options); });
}

template <std::floating_point Real>
Fmm<Real> Fmm<Real>::linear(Stream stream) const {
  return guarded("the plan",
                 [&] { return Fmm(std::make_unique<Solver>(existing(solver_), stream)); });
}

template <std::floating_point Real>
std::optional<ErrorEstimate> Fmm<Real>::measured_error() const noexcept {
  return solver_ ? solver_->refiner().measured() : std::nullopt;
}

template <std::floating_point Real>
ErrorEstimate Fmm<Real>::estimate_error(Inputs<Real> inputs, Outputs<Real> results,
                                        std::int64_t samples, Stream stream) const {
  return guarded("the estimate", [&] {
    Solver& solver = existing(solver_);
    results.virial = {};
    return solver.estimate_error(solver.check(Direction::forward, inputs, results), samples,
                                 stream);
  });
}

template <std::floating_point Real>
std::int64_t Fmm<Real>::near_pair_count(Stream stream) const {
  return guarded("the near pairs",
                 [&] { return near_row_offsets(existing(solver_).problem(), stream).back(); });
}

template <std::floating_point Real>
void Fmm<Real>::near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int32_t> columns,
                           Stream stream) const {
  guarded("the near pairs",
          [&] { write_near_pairs(existing(solver_).problem(), row_offsets, columns, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int64_t> columns,
                           Stream stream) const {
  guarded("the near pairs",
          [&] { write_near_pairs(existing(solver_).problem(), row_offsets, columns, stream); });
}

template <std::floating_point Real>
std::span<const LevelReport> Fmm<Real>::levels() const noexcept {
  return solver_ ? solver_->refiner().levels() : std::span<const LevelReport>();
}

template class Fmm<float>;
template class Fmm<double>;

}  // namespace farfold
