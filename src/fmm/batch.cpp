#include "fmm/batch.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/batch/shared_sums.hpp"
#include "fmm/pairs/softening.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the batch";

void check_ids(std::string_view name, IndexView ids, std::int64_t points, std::string_view of) {
  if (ids.size() != points)
    fail(ErrorCode::invalid_argument, name, " has ", ids.size(), " ids, but there are ", points,
         " ", of);
  check_array(name, ids.data(), ids.size(), points, ids.width());
}

ValueArray as_values(const void* first, bool is_float, int values) {
  return {Strided<void>::dense(const_cast<void*>(first), {}, values),
          is_float};  // NOLINT(*-const-cast): as `ValueArray` says
}

/// The systems that have both sources and targets.
std::vector<System> systems_of(const Grouping& sources, const Grouping& targets) {
  const auto range = [](auto group) {
    return PointRange{static_cast<std::int32_t>(group->first),
                      static_cast<std::int32_t>(group[1].first - group->first)};
  };
  std::vector<System> systems;
  auto to = targets.groups.begin();
  for (auto from = sources.groups.begin(); from + 1 != sources.groups.end(); ++from) {
    while (to + 1 != targets.groups.end() && to->id < from->id) ++to;
    if (to + 1 != targets.groups.end() && to->id == from->id)
      systems.push_back({from->id, range(from), range(to)});
  }
  return systems;
}

PointArray part_of(PointArray points, PointRange range) {
  const std::int64_t skipped = PointArray{nullptr, points.is_float, range.first}.bytes();
  return {static_cast<const std::byte*>(points.first) + skipped, points.is_float, range.size};
}

/// Works on copies of the arrays, where the caller's are on the host or not sorted by system.
class BatchEvaluation : Setup {
 public:
  BatchEvaluation(Store& store, const Setup& setup, const Request& request, const Batch& batch,
                  const CallArrays& arrays)
      : Setup(setup),
        store_(store),
        request_(request),
        batch_(batch),
        given_(arrays),
        arrays_(arrays),
        workspace_(device_, request.stream, 0) {}

  bool run(const Points& points) {
    const Grouping sources = group(batch_.ids, "batch");
    const Grouping targets =
        batch_.target_ids ? group(*batch_.target_ids, "target_batch") : sources;
    take_points(points, sources, targets);
    const Grouping& from = request_.transposed ? targets : sources;
    const Grouping& to = request_.transposed ? sources : targets;
    const Points ends = request_.transposed ? points_.swapped() : points_;
    arrays_.each_input(
        [&](ValueArray& array) { array = brought(array, ends.sources.size, from.order); });
    arrays_.each_field(
        [&](ValueArray& array) { array = made(array, ends.target_count(), to.order); });
    arrays_.virial = made(arrays_.virial, std::ssize(batch_.periods), nullptr);
    arrays_.on_host = false;

    std::vector<System> systems = systems_of(from, to);
    if (may_sum_directly(request_) && !systems.empty()) {
      systems =
          sum_small_systems(workspace_,
                            {store_.host(), kernel_, near_, summation_, request_.options,
                             batch_.periods, ends.sources, ends.targets, arrays_,
                             request_.transposed, request_.is_derivative, request_.apply.check},
                            systems);
    } else {
      arrays_.each_field([&](const ValueArray& array) { clear(array, ends.target_count()); });
      clear(arrays_.virial, std::ssize(batch_.periods));
    }
    bool built_tree = false;
    for (const System& system : systems) built_tree = run_alone(system) || built_tree;

    for (int field = 0; field < field_count; ++field) {
      give_back(arrays_.fields.arrays[field], given_.fields.arrays[field], ends.target_count(),
                to.order);
    }
    give_back(arrays_.virial, given_.virial, std::ssize(batch_.periods), nullptr);
    workspace_.wait();
    return built_tree || systems.empty();
  }

 private:
  Grouping group(IndexView ids, std::string_view name) {
    return FARFOLD_FOR_DEVICE(device_, group_by_id)(workspace_, stage(workspace_, ids, name),
                                                    ids.size(), std::ssize(batch_.periods), name);
  }

  /// Checks them all, so that an error names the caller's index.
  void take_points(const Points& given, const Grouping& sources, const Grouping& targets) {
    const auto take = [&](PointArray points, const Grouping& grouping, std::string_view name) {
      points = place_points(workspace_, points, {}, name);
      const Box box = admit(workspace_, points, name);
      if (points.size != 0 && root_width(box) > 1)
        check_extent(root_width(box), "the points span about ");
      points.first =
          sorted(as_values(points.first, points.is_float, 3), points.size, 1, grouping.order).first;
      return points;
    };
    points_.sources = take(given.sources, sources, "sources");
    if (given.targets) points_.targets = take(*given.targets, targets, "targets");
    radii_ = take_radii(device_, kernel_, {}, given.softening, given.sources.size, request_.stream);
    if (!radii_) return;
    sorted_radii_ = static_cast<const double*>(
        sorted(as_values(radii_->values.data(), false, 1), given.sources.size, 1, sources.order)
            .first);
  }

  /// Room for an array like `array`.
  ValueArray room_for(ValueArray array, std::int64_t items, std::int64_t nrhs) {
    if (array.first == nullptr) return array;
    array.rhs_step = array.size(items);
    array.first = workspace_.take<std::byte>(nrhs * array.bytes(items), what);
    return array;
  }

  ValueArray sorted(const ValueArray& array, std::int64_t items, std::int64_t nrhs,
                    const std::int32_t* order) {
    if (order == nullptr || array.first == nullptr) return array;
    const ValueArray copy = room_for(array, items, nrhs);
    FARFOLD_FOR_DEVICE(device_, permute_items)(workspace_, order, false, items, nrhs, array, copy);
    return copy;
  }

  void copy(const ValueArray& from, const ValueArray& to, std::int64_t items) const {
    for (std::int64_t rhs = 0; from.first != nullptr && rhs < arrays_.nrhs; ++rhs) {
      copy_bytes(device_, to.from_rhs(rhs).first, from.from_rhs(rhs).first, from.bytes(items),
                 request_.stream);
    }
  }

  void clear(const ValueArray& array, std::int64_t items) const {
    for (std::int64_t rhs = 0; array.first != nullptr && rhs < arrays_.nrhs; ++rhs) {
      fill_bytes(device_, array.from_rhs(rhs).first, 0, array.bytes(items), request_.stream);
    }
  }

  ValueArray brought(const ValueArray& given, std::int64_t items, const std::int32_t* order) {
    const ValueArray array = given_.on_host ? room_for(given, items, arrays_.nrhs) : given;
    if (given_.on_host) copy(given, array, items);
    return sorted(array, items, arrays_.nrhs, order);
  }

  ValueArray made(const ValueArray& given, std::int64_t items, const std::int32_t* order) {
    return given_.on_host || order != nullptr ? room_for(given, items, arrays_.nrhs) : given;
  }

  void give_back(ValueArray array, const ValueArray& given, std::int64_t items,
                 const std::int32_t* order) {
    if (order != nullptr && array.first != nullptr) {
      const ValueArray unsorted = made(given, items, nullptr);
      FARFOLD_FOR_DEVICE(device_, permute_items)(workspace_, order, true, items, arrays_.nrhs,
                                                 array, unsorted);
      array = unsorted;
    }
    if (given_.on_host) copy(array, given, items);
  }

  /// Its `sources` have the inputs, also for the transpose. Returns whether it built a tree.
  bool run_alone(const System& system) {
    check_interrupt();
    CallArrays arrays = arrays_;
    arrays.each_input([&](ValueArray& array) { array.skip(system.sources.first); });
    arrays.each_field([&](ValueArray& array) { array.skip(system.targets.first); });
    arrays.virial.skip(system.id);
    const PointRange sources = request_.transposed ? system.targets : system.sources;
    const PointRange targets = request_.transposed ? system.sources : system.targets;
    Points points{part_of(points_.sources, sources), std::nullopt, {}};
    if (points_.targets) points.targets = part_of(*points_.targets, targets);
    if (radii_) points.softening = {sorted_radii_ + sources.first, sources.size};
    FmmOptions options = request_.options;
    if (!batch_.periods.empty()) {
      options.period = batch_.periods[system.id];
      options.neutralise = options.neutralise && options.period != Period();
    }
    options.host_arrays = false;

    const auto named = [&](const Error& error) {
      return Error(error.code(), "system " + std::to_string(system.id) + ": " + error.what());
    };
    try {
      const auto setup =
          store_.setup(request_.kernel, options, first_guess_.in_float(), request_.is_derivative);
      return evaluate_system(store_, *setup, request_, points, arrays);
    } catch (const FloatOverflow& error) {
      throw FloatOverflow(named(error));
    } catch (const Error& error) {
      throw named(error);
    }
  }

  Store& store_;
  const Request& request_;
  const Batch& batch_;
  const CallArrays& given_;
  // On the device, and sorted.
  CallArrays arrays_;
  Points points_{};
  std::shared_ptr<const Radii> radii_;
  const double* sorted_radii_ = nullptr;
  Workspace workspace_;
};

}  // namespace

// NOLINTBEGIN(bugprone-unchecked-optional-access): the request has a batch
void check_batch(const Request& request, const Points& points, bool has_virial) {
  const Batch& batch = *request.batch;
  check_ids("batch", batch.ids, points.sources.size, "sources");
  if (batch.target_ids.has_value() != points.targets.has_value()) {
    fail(ErrorCode::invalid_argument,
         points.targets ? "the targets of a batch need ids too, in target_batch"
                        : "target_batch is given, but there are no separate targets");
  }
  if (batch.target_ids)
    check_ids("target_batch", *batch.target_ids, points.target_count(), "targets");
  if (!batch.periods.empty() && request.options.period != Period()) {
    fail(ErrorCode::invalid_argument, "the batch has periods, and the options have one too");
  }
  if (has_virial && batch.periods.empty()) {
    fail(ErrorCode::invalid_argument,
         "the virials of a batch need a period for each system, which may be 0");
  }
}

bool evaluate_batch(Store& store, const Setup& setup, const Request& request, const Points& points,
                    const CallArrays& arrays) {
  const NvtxRange range("fmm: batch");
  return BatchEvaluation(store, setup, request, *request.batch, arrays).run(points);
}
// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace farfold::detail
