#include "fmm/product/evaluator.hpp"

#include <algorithm>
#include <bit>
#include <concepts>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "fmm/product/product.hpp"
#include "fmm/product/scale_steps.hpp"
#include "physics/evaluate.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {
namespace {

template <class Real>
class EvaluatorIn final : public Evaluator {
 public:
  EvaluatorIn(const Device& device, Accuracy accuracy, const FmmOptions& options)
      : device_(device),
        far_(device, std::move(accuracy), options),
        waves_(device),
        seam_(device, options),
        images_(device),
        right_hand_sides_(options.right_hand_sides) {}

  [[nodiscard]] const Accuracy& accuracy() const noexcept override { return far_.accuracy(); }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept override {
    return far_.levels();
  }

  /// Scratch arrays only grow, so the old geometry can go on using them if a step here fails.
  void bind(const Geometry& geometry, const Summation& summation, bool far_field,
            Stream stream) override {
    const End from = source_end(accuracy().kernel(), geometry.sources->points.size);
    const End to = target_end(accuracy().kernel(), geometry.targets->points.size);
    const auto room = [&](const End& end, int values) {
      const std::int64_t of_one = std::int64_t{end.components.count} * values;
      return end.points * std::max(of_one, geometry.cell ? 0
                                                         : std::min(right_hand_sides_ * of_one,
                                                                    most_batched_values));
    };
    inputs_.reserve(device_, room(from, 1), "the charges");
    near_fields_.reserve(device_, room(to, field_values(1)), "the near field");
    if (!in_double) {
      reserve(sizes_, device_, 2 * scaled_rhs * MeasureInputs::pieces, "the charges' scales");
      reserve(scales_, device_, scaled_rhs, "the charges' scales");
    }
    if (geometry.corrections) {
      reserve(corrections_, device_, geometry.corrections->scratch_size(), "the softening");
    }
    Buffer<Point> sources = widened(*geometry.sources, stream);
    Buffer<Point> targets;
    if (geometry.targets != geometry.sources) targets = widened(*geometry.targets, stream);
    if (far_field) {
      AllImages images =
          image_builder_.build(device_, geometry, far_.accuracy(), summation, stream);
      images_.reserve(images, accuracy().kernel(),
                      cores_of(geometry, Direction::forward) != nullptr);
      auto waves = waves_.prepare(geometry, KernelAccess::shape(accuracy().kernel()).wavenumber,
                                  far_.wave_levels(geometry), stream);
      far_.bind(geometry, images.trees(), stream);
      waves_.bind(std::move(waves));
      images_.bind(std::move(images));
    }
    seam_.forget();
    wide_sources_ = std::move(sources);
    wide_targets_ = std::move(targets);
    taken_ = far_field ? PairKind::all : PairKind::near;
    inputs_.drop_outgrown();
    near_fields_.drop_outgrown();
  }

  void run(const Call& call, const FmmApplyOptions& options) override {
    if (!needs_scales(call)) return run_as_given(call, options);
    for (std::int64_t first = 0; first < call.nrhs; first += scaled_rhs) {
      Call part = call.part(first, std::min(call.nrhs - first, scaled_rhs));
      for_each_row(call.device, part.nrhs * MeasureInputs::pieces,
                   MeasureInputs{part.sources, call.from().points.size, sizes_.data()},
                   call.stream);
      for_each_row(call.device, part.nrhs, ChooseScale{sizes_.data(), scales_.data()}, call.stream);
      part.sources.scales = part.fields.scales = scales_.data();
      run_as_given(part, options);
    }
  }

  [[nodiscard]] double evenness(const Call& call) const override {
    if (!needs_scales(call)) return 1;
    std::vector<Scale> scales(std::min(call.nrhs, scaled_rhs));
    copy_bytes(device_, scales.data(), scales_.data(), scales.size() * sizeof(Scale), call.stream);
    return std::ranges::min(scales, {}, &Scale::evenness).evenness;
  }

  [[nodiscard]] SourceValues gathered(const Call& call) const override {
    // Heaps have been summed there, and mapped dipoles and scaled inputs rounded.
    if (call.nrhs != 1 || call.from().copies() != 0 || call.sources.map.is_set ||
        needs_scales(call)) {
      return call.sources;
    }
    return SourceValues::packed(inputs_.data(), call.sources.components, call.shape().dipoles);
  }

 private:
  static constexpr bool in_double = std::same_as<Real, double>;
  /// The right-hand sides that are scaled at a time.
  static constexpr std::int64_t scaled_rhs = 64;

  static bool needs_scales(const Call& call) { return !in_double && !call.fields.is_float(); }

  void run_as_given(const Call& call, const FmmApplyOptions& options) {
    const PointArray& from = call.from().points;
    const DirectShape shape = call.shape();
    const NearLists& lists = call.near_lists;
    const std::int64_t inputs = from.size * call.sources.components * shape.inputs();
    const std::int64_t outputs = call.to().points.size * call.values();
    std::int64_t most_rhs = images_.is_set() ? 1
                                             : std::bit_floor<std::uint64_t>(std::min<std::int64_t>(
                                                   call.nrhs, call.near.most_rhs(shape)));
    if (!call.may_allocate) {
      const std::int64_t room = std::min(inputs_.size() / std::max<std::int64_t>(inputs, 1),
                                         near_fields_.size() / std::max<std::int64_t>(outputs, 1));
      most_rhs = std::min(std::max<std::int64_t>(room, 1), most_rhs);
    }
    Real* const packed = inputs_.grow(device_, most_rhs * inputs, "the charges");
    // With room for gradients, which must not allocate in a later call.
    const std::int64_t values = std::max(
        most_rhs * outputs, call.to().points.size * call.fields.components * field_values(1));
    const Point period = call.geometry.cell ? Point{} : call.lattice.lengths();
    const DirectJob job{.precision = in_double       ? Precision::full
                                     : from.is_float ? Precision::single
                                                     : Precision::detailed,
                        .shape = shape,
                        .sources = points_of(call.from(), call.geometry),
                        .charges = packed,
                        .targets = points_of(call.to(), call.geometry),
                        .runs = lists.runs.data(),
                        .groups = lists.groups.data(),
                        .group_count = static_cast<std::int32_t>(lists.groups.size()),
                        .fields = near_fields_.grow(device_, values, "the near field"),
                        .exclude_self = call.exclude_self,
                        .own_sources = nullptr,
                        .period = {period[0], period[1], period[2]},
                        .target_cores = cores_of(call.geometry, call.direction)};
    const bool has_seam = call.virial_sum != nullptr && call.geometry.rules.periodicity.is_set();
    const bool waits = has_seam ? !seam_.is_prepared(call.direction)
                                : call.virial_sum != nullptr && images_.is_set();
    if (waits && is_capturing(call.device, call.stream)) {
      fail(ErrorCode::unsupported,
           "a graph cannot capture this virial, which waits: in a periodic ",
           "box only the later ones for the points of a tiled box do not");
    }
    const Product<Real> product{call,
                                far_,
                                waves_,
                                images_,
                                job,
                                packed,
                                static_cast<int>(most_rhs),
                                {call.device, call.stream, options.seconds},
                                has_seam ? &seam_ : nullptr,
                                taken_,
                                corrections_.data()};
    options.far_field_only ? product.run_far_field() : product.run();
  }

  /// Empty unless the near field needs a copy of the points in double.
  [[nodiscard]] Buffer<Point> widened(const PointTree& tree, Stream stream) const {
    if (!in_double || !tree.points.is_float) return {};
    Buffer<Point> copy(device_, tree.points.size, "the points in double");
    Workspace workspace(device_, stream, 0);
    FARFOLD_FOR_DEVICE(device_, gather_points)(workspace, tree.points, nullptr,
                                               {copy.data(), false, tree.points.size});
    workspace.wait();
    return copy;
  }

  [[nodiscard]] const void* points_of(const PointTree& tree, const Geometry& geometry) const {
    if (!in_double || !tree.points.is_float) return tree.points.first;
    return (&tree == geometry.sources.get() ? wide_sources_ : wide_targets_).data();
  }

  Device device_;
  FarField<Real> far_;
  WaveField waves_;
  Seam<Real> seam_;
  ImageBuilder image_builder_;
  ImageField<Real> images_;
  int right_hand_sides_;
  /// The inputs and the near fields of some right-hand sides, in the trees' orders.
  Scratch<Real> inputs_, near_fields_;
  PairKind taken_ = PairKind::all;
  Buffer<Real> corrections_;  ///< their scratch
  Buffer<Point> wide_sources_, wide_targets_;
  Buffer<InputSizes> sizes_;
  Buffer<Scale> scales_;
};

}  // namespace

std::unique_ptr<Evaluator> Evaluator::make(const Device& device, Accuracy accuracy,
                                           const FmmOptions& options) {
  if (accuracy.in_float()) {
    return std::make_unique<EvaluatorIn<float>>(device, std::move(accuracy), options);
  }
  return std::make_unique<EvaluatorIn<double>>(device, std::move(accuracy), options);
}

}  // namespace farfold::detail
