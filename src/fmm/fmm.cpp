#include "farfold/fmm.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/pool.hpp"
#include "core/side_stream.hpp"
#include "fmm/arguments.hpp"
#include "fmm/estimate_error.hpp"
#include "fmm/far_field.hpp"
#include "fmm/near_pairs.hpp"
#include "tree/inputs.hpp"

namespace farfold {
namespace {

using detail::check_points;
using detail::existing;
using detail::fail;
using detail::guarded;
using detail::PointArray;

/// So few sources are summed directly in less time than their tree takes to build.
constexpr std::int64_t tiny_sources = 1024;

Device with_allocator(const Device& device, std::shared_ptr<Allocator> allocator) {
  return device.is_cuda() ? Device::cuda(device.index(), std::move(allocator))
                          : Device::cpu(std::move(allocator));
}

}  // namespace

template <std::floating_point Real>
class Fmm<Real>::Solver {
 public:
  Solver(Device given, const Kernel& kernel, const FmmOptions& options)
      : device(std::move(given)),
        near(device, kernel),
        exclude_self(options.exclude_self),
        side_(device),
        pool_(std::make_shared<detail::Pool>(device)),
        pooled_(with_allocator(device, pool_)),
        far_(pooled_, kernel, options),
        builder_{.device = pooled_,
                 .is_float = is_float,
                 .homogeneous = kernel.traits().homogeneity.has_value(),
                 .leaf_size = far_.accuracy().leaf_size(),
                 .tiny_sources = options.leaf_size ? 0 : tiny_sources,
                 .near_radius = options.near_radius} {}

  void set_points(PointArray sources, std::optional<PointArray> targets, Stream stream) {
    if (targets) refuse_separate_targets();
    const detail::DeviceScope scope(device);
    adopt(builder_.build(sources, targets, geometry_ ? geometry_->rules.root.width() : 0, stream),
          stream);
  }

  void set_targets(PointArray targets, Stream stream) {
    refuse_separate_targets();
    const detail::DeviceScope scope(device);
    adopt(builder_.retarget(geometry(), targets, stream), stream);
  }

  void apply(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream, FmmApplyOptions options) {
    const detail::PointTree& sources = *geometry().sources;
    const detail::PointTree& targets = *geometry().targets;
    const detail::ExpansionArray charges("charges", inputs.charges, sources.points.size, 1);
    const detail::CheckedOutputs<Real> checked(device, charges, outputs, targets.points.size);
    if (checked.has_gradient() && !options.far_field_only) near.require_gradient();

    const detail::DeviceScope scope(device);
    detail::Stopwatch watch(device, stream, options.seconds);
    for (std::int64_t side = 0; side < checked.right_hand_sides(); ++side) {
      const Real* given = inputs.charges.data() + side * charges.step();
      run_stage(device, detail::GatherCharges<Real>{sources.leaf_points(), given, charges_.data()},
                stream);
      watch.finish(&StageSeconds::gather);
      // The far field's upper levels leave most of a GPU idle, so the near field runs beside it.
      const bool overlap = options.seconds == nullptr;
      const Stream far_stream = overlap ? side_.fork(stream) : stream;
      if (!options.far_field_only) near.run(near_job(checked.has_gradient()), stream);
      watch.finish(&StageSeconds::p2p);
      const Real* locals = far_.run(geometry(), charges_.data(), far_stream, watch);
      if (overlap) side_.join(stream);
      run_stage(device,
                detail::LocalsToPoints<Real>{far_.lagrange(), targets.leaf_points(), locals,
                                             options.far_field_only ? nullptr : fields_.data(),
                                             checked.potential(side), checked.gradient(side)},
                stream);
      watch.finish(&StageSeconds::l2p);
    }
  }

  [[nodiscard]] const detail::Geometry& geometry() const {
    if (!geometry_) fail(ErrorCode::invalid_argument, "there are no points yet: call set_points");
    return *geometry_;
  }

  [[nodiscard]] std::span<const LevelReport> levels() const noexcept { return far_.levels(); }

  const Device device;
  const detail::NearField near;
  const bool exclude_self;

 private:
  static constexpr bool is_float = std::same_as<Real, float>;

  void refuse_separate_targets() const {
    if (!exclude_self) return;
    fail(ErrorCode::invalid_argument, "exclude_self is set, but there are separate targets");
  }

  /// Scratch arrays only grow, so the old geometry can go on using them if a step here fails.
  void adopt(detail::Geometry next, Stream stream) {
    reserve(charges_, pooled_, next.sources->points.size, "the charges");
    reserve(fields_, pooled_, next.targets->points.size, "the near field");
    far_.bind(next, stream);
    geometry_ = std::move(next);
    pool_->end_round();
  }

  [[nodiscard]] detail::DirectJob near_job(bool gradient) {
    using detail::Precision;
    const detail::PointTree& sources = *geometry().sources;
    const detail::PointTree& targets = *geometry().targets;
    return {.precision = !is_float                 ? Precision::full
                         : sources.points.is_float ? Precision::single
                                                   : Precision::detailed,
            .gradient = gradient,
            .sources = sources.points.first,
            .charges = charges_.data(),
            .targets = targets.points.first,
            .runs = targets.runs.data(),
            .groups = targets.groups.data(),
            .group_count = static_cast<std::int32_t>(targets.groups.size()),
            .fields = fields_.data(),
            .at_zero = near.at_zero(),
            .exclude_self = exclude_self,
            .own_sources = nullptr};
  }

  detail::SideStream side_;
  std::shared_ptr<detail::Pool> pool_;
  Device pooled_;
  detail::FarField<Real> far_;
  detail::GeometryBuilder builder_;
  std::optional<detail::Geometry> geometry_;
  detail::Buffer<Real> charges_;
  detail::Buffer<detail::Field<Real>> fields_;
};

template <std::floating_point Real>
Fmm<Real>::Fmm(Device device, Kernel kernel, FmmOptions options) {
  guarded("the plan",
          [&] { solver_ = std::make_unique<Solver>(std::move(device), kernel, options); });
}

template <std::floating_point Real>
Fmm<Real>::Fmm(Fmm&&) noexcept = default;

template <std::floating_point Real>
Fmm<Real>& Fmm<Real>::operator=(Fmm&&) noexcept = default;

template <std::floating_point Real>
Fmm<Real>::~Fmm() = default;

template <std::floating_point Real>
void Fmm<Real>::set_points(PointView<double> sources, Stream stream) {
  guarded("the tree",
          [&] { existing(solver_).set_points(check_points("sources", sources), {}, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_points(PointView<float> sources, Stream stream) {
  guarded("the tree",
          [&] { existing(solver_).set_points(check_points("sources", sources), {}, stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_points(PointView<double> sources, PointView<double> targets, Stream stream) {
  guarded("the tree", [&] {
    existing(solver_).set_points(check_points("sources", sources), check_points("targets", targets),
                                 stream);
  });
}

template <std::floating_point Real>
void Fmm<Real>::set_points(PointView<float> sources, PointView<float> targets, Stream stream) {
  guarded("the tree", [&] {
    existing(solver_).set_points(check_points("sources", sources), check_points("targets", targets),
                                 stream);
  });
}

template <std::floating_point Real>
void Fmm<Real>::set_targets(PointView<double> targets, Stream stream) {
  guarded("the tree",
          [&] { existing(solver_).set_targets(check_points("targets", targets), stream); });
}

template <std::floating_point Real>
void Fmm<Real>::set_targets(PointView<float> targets, Stream stream) {
  guarded("the tree",
          [&] { existing(solver_).set_targets(check_points("targets", targets), stream); });
}

template <std::floating_point Real>
void Fmm<Real>::apply(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream,
                      FmmApplyOptions options) {
  guarded("a message", [&] { existing(solver_).apply(inputs, outputs, stream, options); });
}

template <std::floating_point Real>
ErrorEstimate Fmm<Real>::estimate_error(Inputs<Real> inputs, Outputs<Real> results,
                                        std::int64_t samples, Stream stream) const {
  return guarded("the estimate", [&] {
    const Solver& solver = existing(solver_);
    const detail::DeviceScope scope(solver.device);
    return detail::estimate_error(solver.device, solver.near, solver.geometry(),
                                  solver.exclude_self, inputs, results, samples, stream);
  });
}

template <std::floating_point Real>
std::int64_t Fmm<Real>::near_pair_count(Stream stream) const {
  return guarded("the near pairs", [&] {
    const Solver& solver = existing(solver_);
    return near_row_offsets(solver.geometry(), solver.exclude_self, stream).back();
  });
}

template <std::floating_point Real>
void Fmm<Real>::near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int32_t> columns,
                           Stream stream) const {
  guarded("the near pairs", [&] {
    const Solver& solver = existing(solver_);
    const detail::DeviceScope scope(solver.device);
    write_near_pairs(solver.device, solver.geometry(), solver.exclude_self, row_offsets, columns,
                     stream);
  });
}

template <std::floating_point Real>
std::span<const LevelReport> Fmm<Real>::levels() const noexcept {
  return solver_ ? solver_->levels() : std::span<const LevelReport>();
}

template class Fmm<float>;
template class Fmm<double>;

}  // namespace farfold
