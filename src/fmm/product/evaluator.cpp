#include "fmm/product/evaluator.hpp"

#include <concepts>
#include <utility>

#include "fmm/arrays/arguments.hpp"
#include "fmm/product/product.hpp"
#include "fmm/sums/summation.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {
namespace {

/// The values from `first` on of each component of an array that has `values` for each.
template <class T>
Strided<T> part_of(T* packed, int components, int values, int first) {
  return Strided<T>::dense(first < values ? packed + first : nullptr, {components}, values);
}

template <class Given, class Real>
class EvaluatorIn final : public Evaluator<Given> {
 public:
  EvaluatorIn(const Device& device, Accuracy accuracy, const FmmOptions& options)
      : device_(device), far_(device, std::move(accuracy), options) {}

  [[nodiscard]] const Accuracy& accuracy() const noexcept override { return far_.accuracy(); }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept override {
    return far_.levels();
  }

  /// Scratch arrays only grow, so the old geometry can go on using them if a step here fails.
  void bind(const Geometry& geometry, bool far_field, Stream stream) override {
    const End from = source_end(accuracy().kernel(), geometry.sources->points.size);
    const End to = target_end(accuracy().kernel(), geometry.targets->points.size);
    const std::int64_t inputs = from.points * from.components.count;
    const std::int64_t outputs = to.points * to.components.count * field_values(1);
    inputs_.reserve(device_, inputs, "the charges");
    near_fields_.reserve(device_, outputs, "the near field");
    wide_inputs_.reserve(device_, widens ? inputs : 0, "the charges in double");
    wide_fields_.reserve(device_, widens ? outputs : 0, "the results in double");
    Buffer<Point> sources = widened(*geometry.sources, stream);
    Buffer<Point> targets;
    if (geometry.targets != geometry.sources) targets = widened(*geometry.targets, stream);
    if (far_field) far_.bind(geometry, stream);
    wide_sources_ = std::move(sources);
    wide_targets_ = std::move(targets);
    for (Scratch<Real>* array : {&inputs_, &near_fields_, &wide_inputs_, &wide_fields_}) {
      array->drop_outgrown();
    }
  }

  void run(const Call& call, const SourceValues<Given>& sources, const FieldValues<Given>& fields,
           std::int64_t nrhs, const FmmApplyOptions& options) override {
    DirectShape shape = shape_of(sources, fields);
    shape.transposed = call.direction == Direction::transposed;
    const Product<Real> work = product(call, shape, sources.components, fields.components, options);
    work.require(widens ? 1 : nrhs);
    if constexpr (widens) {
      run_widened(work, sources, fields, nrhs);
    } else {
      work.run(sources, fields, nrhs);
    }
  }

  std::optional<SourceValues<Given>> gathered(const Call& call,
                                              const SourceValues<Given>& sources) override {
    if constexpr (!widens) {
      if (call.from().copies() == 0 && !sources.map.is_set) {
        return packed_values(inputs_.data(), sources.components, sources.dipoles.first != nullptr);
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr bool widens = !std::same_as<Given, Real>;

  /// Empty unless the near field needs a copy of the points in double.
  [[nodiscard]] Buffer<Point> widened(const PointTree& tree, Stream stream) const {
    if (!widens || !tree.points.is_float) return {};
    Buffer<Point> copy(device_, tree.points.size, "the points in double");
    Workspace workspace(device_, stream, 0);
    FARFOLD_FOR_DEVICE(device_, gather_points)(workspace, tree.points, nullptr,
                                               {copy.data(), false, tree.points.size});
    workspace.wait();
    return copy;
  }

  [[nodiscard]] const void* points_of(const PointTree& tree, const Geometry& geometry) const {
    if (!widens || !tree.points.is_float) return tree.points.first;
    return (&tree == geometry.sources.get() ? wide_sources_ : wide_targets_).data();
  }

  [[nodiscard]] Product<Real> product(const Call& call, const DirectShape& shape,
                                      int source_components, int target_components,
                                      const FmmApplyOptions& options) {
    const PointArray& from = call.from().points;
    const PointArray& to = call.to().points;
    const NearLists& lists = call.near_lists;
    Real* const packed =
        inputs_.grow(device_, from.size * source_components * shape.inputs(), "the charges");
    // With room for gradients, which must not allocate in a later call.
    const int outputs = std::max(shape.outputs(), field_values(1));
    const DirectJob job{.precision = std::same_as<Real, double> ? Precision::full
                                     : from.is_float            ? Precision::single
                                                                : Precision::detailed,
                        .shape = shape,
                        .sources = points_of(call.from(), call.geometry),
                        .charges = packed,
                        .targets = points_of(call.to(), call.geometry),
                        .runs = lists.runs.data(),
                        .groups = lists.groups.data(),
                        .group_count = static_cast<std::int32_t>(lists.groups.size()),
                        .fields = near_fields_.grow(device_, to.size * target_components * outputs,
                                                    "the near field"),
                        .exclude_self = call.exclude_self,
                        .own_sources = nullptr,
                        .period = {call.period[0], call.period[1], call.period[2]}};
    return {call.device, call.geometry, call.direction, lists,       call.near, far_,
            call.rhs,    job,           packed,         call.stream, options};
  }

  /// Each right-hand side passes through copies in double, which keep the caller's order.
  void run_widened(const Product<Real>& work, SourceValues<Given> sources,
                   FieldValues<Given> fields, std::int64_t nrhs) {
    const std::int64_t from = work.geometry.from(work.direction).points.size;
    const std::int64_t to = work.geometry.to(work.direction).points.size;
    const int inputs = work.near_job.shape.inputs();
    const int outputs = work.near_job.shape.outputs();
    Real* const given =
        wide_inputs_.grow(device_, from * sources.components * inputs, "the charges in double");
    Real* const results =
        wide_fields_.grow(device_, to * fields.components * std::max(outputs, field_values(1)),
                          "the results in double");
    const auto input = [&](int first) {
      return part_of<const Real>(given, sources.components, inputs, first);
    };
    const auto output = [&](int first) {
      return part_of(results, fields.components, outputs, first);
    };
    const SourceValues<Real> wide_sources{sources.components, input(0), input(1), nullptr,
                                          std::exchange(sources.map, {})};
    FieldValues<Real> wide_fields{fields.components, output(0),
                                  output(1),         output(field_values(1)),
                                  nullptr,           std::exchange(fields.map, {})};
    for (std::int64_t rhs = 0; rhs < nrhs; ++rhs) {
      run_stage(work.device, GatherSources<Given, Real>{from, 1, sources.from_rhs(rhs), given},
                work.stream);
      wide_fields.far_sizes = fields.far_sizes.from_rhs(rhs);
      work.run(wide_sources, wide_fields, 1);
      run_stage(work.device, ScatterFields<Real, Given>{to, 1, results, fields.from_rhs(rhs)},
                work.stream);
    }
  }

  Device device_;
  FarField<Real> far_;
  /// One right-hand side's inputs and near fields, in the trees' orders.
  Scratch<Real> inputs_, near_fields_;
  // The rest is empty unless the arithmetic is wider than the arrays.
  Scratch<Real> wide_inputs_, wide_fields_;
  Buffer<Point> wide_sources_, wide_targets_;
};

}  // namespace

template <class Given>
std::unique_ptr<Evaluator<Given>> Evaluator<Given>::make(const Device& device, Accuracy accuracy,
                                                         const FmmOptions& options) {
  if (accuracy.in_float()) {
    return std::make_unique<EvaluatorIn<Given, Given>>(device, std::move(accuracy), options);
  }
  return std::make_unique<EvaluatorIn<Given, double>>(device, std::move(accuracy), options);
}

template class Evaluator<float>;
template class Evaluator<double>;

}  // namespace farfold::detail
