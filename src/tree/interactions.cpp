#include "farfold/interactions.hpp"

#include <utility>

#include "core/fail.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_lists.hpp"
#include "tree/part_of_tree.hpp"

namespace farfold {
namespace {

using detail::Buffer, detail::fail, detail::Families, detail::Lists;

/// Any longer lists would hold a pair twice.
constexpr std::int64_t max_pairs = max_cells * offset_count;

/// The arguments of one of the factories.
struct Request {
  CellView sources, targets;
  const char* source_name = "cells";
  const char* target_name = "cells";
  /// A table has only `source_indices`, and the standard lists have neither.
  std::optional<IndexView> target_indices = std::nullopt;
  std::optional<IndexView> source_indices = std::nullopt;
  IndexBase base = IndexBase::zero;
  std::optional<int> coarsest_level = std::nullopt;

  [[nodiscard]] const char* source_indices_name() const {
    return target_indices ? "sources" : "table";
  }

  [[nodiscard]] bool has_one_set() const {
    return sources.first() == targets.first() && sources.size() == targets.size() &&
           sources.byte_stride() == targets.byte_stride();
  }
};

void check_shapes(const Request& request) {
  const auto check_cells = [](const char* name, CellView cells) {
    detail::check_array(name, cells.first(), cells.size(), max_cells, alignof(Cell));
  };
  const auto check_indices = [](const char* name, IndexView indices) {
    detail::check_array(name, indices.data(), indices.size(), max_pairs, indices.width());
  };
  check_cells(request.source_name, request.sources);
  check_cells(request.target_name, request.targets);
  if (!request.source_indices) return;

  if (request.base != IndexBase::zero && request.base != IndexBase::one) {
    fail(ErrorCode::invalid_argument, "base is ", static_cast<int>(request.base),
         ", neither IndexBase::zero nor IndexBase::one");
  }
  const std::int64_t size = request.source_indices->size();
  check_indices(request.source_indices_name(), *request.source_indices);
  if (request.target_indices) {
    check_indices("targets", *request.target_indices);
    if (request.target_indices->size() != size) {
      fail(ErrorCode::invalid_argument, "targets has ", request.target_indices->size(),
           " indices, but sources has ", size);
    }
  } else if (size != slot_count * request.targets.size()) {
    fail(ErrorCode::invalid_argument, "table has ", size, " indices, but ", request.targets.size(),
         " targets need ", slot_count * request.targets.size());
  }
}

detail::CellSets stage_cells(detail::Workspace& workspace, const Request& request) {
  const bool shared = request.has_one_set();
  const auto sources = stage(workspace, request.sources, request.source_name);
  const auto targets = shared ? sources : stage(workspace, request.targets, request.target_name);
  return {sources, targets, request.source_name, request.target_name, shared};
}

detail::GivenLists stage_indices(detail::Workspace& workspace, IndexView sources,
                                 const Request& request) {
  const auto& targets = request.target_indices;
  return {.is_table = !targets,
          .targets = targets ? stage(workspace, *targets, "targets") : detail::IndexArray{},
          .sources = stage(workspace, sources, request.source_indices_name()),
          .size = sources.size(),
          .base = request.base == IndexBase::one ? 1 : 0};
}

std::shared_ptr<const Lists> build(const Request& request, const InteractionOptions& options) {
  return detail::guarded("the interaction lists", [&] {
    check_shapes(request);
    if (request.source_indices && options.period != std::array<double, 3>{}) {
      fail(ErrorCode::unsupported, "period is set, but only from_cells makes periodic lists");
    }
    const Device device = detail::choose_device(options.device, request.targets.first());
    const detail::DeviceScope scope(device);
    auto lists = std::make_shared<Lists>();
    const std::int64_t targets = request.targets.size();
    const std::int64_t sources = request.has_one_set() ? 0 : request.sources.size();
    detail::Workspace workspace(
        device, options.stream,
        detail::list_workspace_bytes(sources + targets, request.source_indices ? targets : 0));

    detail::CellSets cells = stage_cells(workspace, request);
    cells.period = options.period;
    cells.coarsest_level = request.coarsest_level;
    FARFOLD_FOR_DEVICE(device, build_standard_lists)(workspace, cells, *lists);
    if (request.source_indices) {
      const detail::GivenLists given = stage_indices(workspace, *request.source_indices, request);
      FARFOLD_FOR_DEVICE(device, apply_given_lists)(workspace, cells, given, *lists);
    }
    return lists;
  });
}

template <class T>
Buffer<T> copy_to(const Device& device, const Buffer<T>& from, Stream stream) {
  Buffer<T> copy(device, from.size(), "a copy of the interaction lists");
  detail::copy_bytes(device.is_cuda() ? device : from.device(), copy.data(), from.data(),
                     from.bytes(), stream);
  return copy;
}

std::shared_ptr<const Families> copy_to(const Device& device, const Families& from, Stream stream) {
  auto copy = std::make_shared<Families>();
  copy->cell_count = from.cell_count;
  copy->level_begin = from.level_begin;
  copy->top = from.top;
  copy->cells = copy_to(device, from.cells, stream);
  copy->boxes = copy_to(device, from.boxes, stream);
  copy->levels = copy_to(device, from.levels, stream);
  return copy;
}

}  // namespace

Interactions::Interactions(std::shared_ptr<const Lists> lists) : lists_(std::move(lists)) {}

Interactions Interactions::from_cells(CellView cells, const InteractionOptions& options) {
  return Interactions(build({.sources = cells, .targets = cells}, options));
}

Interactions Interactions::from_cells(CellView cells, CellView target_cells,
                                      const InteractionOptions& options) {
  return Interactions(build({cells, target_cells, "cells", "target_cells"}, options));
}

Interactions Interactions::from_slots(CellView cells, IndexView table, IndexBase base,
                                      const InteractionOptions& options) {
  return Interactions(build({cells, cells, "cells", "cells", std::nullopt, table, base}, options));
}

Interactions Interactions::from_slots(CellView cells, CellView target_cells, IndexView table,
                                      IndexBase base, const InteractionOptions& options) {
  return Interactions(
      build({cells, target_cells, "cells", "target_cells", std::nullopt, table, base}, options));
}

Interactions Interactions::from_pairs(CellView cells, IndexView targets, IndexView sources,
                                      IndexBase base, const InteractionOptions& options) {
  return Interactions(build({cells, cells, "cells", "cells", targets, sources, base}, options));
}

Interactions Interactions::from_pairs(CellView cells, CellView target_cells, IndexView targets,
                                      IndexView sources, IndexBase base,
                                      const InteractionOptions& options) {
  return Interactions(
      build({cells, target_cells, "cells", "target_cells", targets, sources, base}, options));
}

const Device& Interactions::device() const noexcept { return lists_->device; }

std::int64_t Interactions::source_count() const noexcept { return lists_->sources->cell_count; }

std::int64_t Interactions::target_count() const noexcept { return lists_->targets->cell_count; }

std::int64_t Interactions::pair_count() const noexcept {
  std::int64_t pairs = 0;
  for (const detail::LevelLists& level : lists_->levels) pairs += level.pairs;
  return pairs;
}

Interactions Interactions::to(const Device& device, Stream stream) const {
  const Lists& from = *lists_;
  if (device.index() == from.device.index()) return *this;
  return detail::guarded("a copy of the interaction lists", [&] {
    auto copy = std::make_shared<Lists>();
    copy->device = device;
    copy->sources = copy_to(device, *from.sources, stream);
    copy->targets =
        from.targets == from.sources ? copy->sources : copy_to(device, *from.targets, stream);
    copy->levels = from.levels;
    copy->periodicity = from.periodicity;
    copy->neighbours = copy_to(device, from.neighbours, stream);
    copy->listed = copy_to(device, from.listed, stream);
    copy->listed_sources = copy_to(device, from.listed_sources, stream);
    copy->listed_targets = copy_to(device, from.listed_targets, stream);
    return Interactions(std::move(copy));
  });
}

Interactions detail::part_of_tree(CellView cells, CellView target_cells, int coarsest_level,
                                  const InteractionOptions& options) {
  return InteractionsAccess::make(build(
      {.sources = cells, .targets = target_cells, .coarsest_level = coarsest_level}, options));
}

Interactions detail::InteractionsAccess::transposed(const Interactions& interactions,
                                                    Stream stream) {
  const Lists& from = lists(interactions);
  const Device& device = from.device;
  if (from.sources == from.targets && from.listed.size() == 0) {
    synchronize(device, stream);
    return interactions;  // the standard lists of one set are symmetric
  }
  return guarded("the transposed lists", [&] {
    const DeviceScope scope(device);
    auto reversed = std::make_shared<Lists>();
    reversed->device = device;
    reversed->sources = from.targets;
    reversed->targets = from.sources;
    reversed->periodicity = from.periodicity;
    reversed->listed_sources = copy_to(device, from.listed_targets, stream);
    reversed->listed_targets = copy_to(device, from.listed_sources, stream);
    Workspace workspace(device, stream, 0);
    FARFOLD_FOR_DEVICE(device, reverse_pairs)(workspace, from, *reversed);
    return make(reversed);
  });
}

detail::InteractionArrays Interactions::arrays() const noexcept {
  const Families& sources = *lists_->sources;
  const Families& targets = *lists_->targets;
  return {.source_families = sources.level_begin.back(),
          .target_families = targets.level_begin.back(),
          .source_cells = sources.cells.data(),
          .target_cells = targets.cells.data(),
          .target_boxes = targets.boxes.data(),
          .levels = targets.levels.data(),
          .neighbours = lists_->neighbours.data(),
          .listed = lists_->listed.data()};
}

}  // namespace farfold
