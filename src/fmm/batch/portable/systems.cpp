#include "fmm/batch/systems.hpp"

#include <span>

#include "core/fail.hpp"
#include "tree/backend/backend.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

Grouping group_by_id(Workspace& workspace, IndexArray ids, std::int64_t count, std::int64_t periods,
                     std::string_view name) {
  constexpr const char* what = "the batch";
  if (count == 0) return {nullptr, {{0, 0}}};
  auto* const keys = workspace.take<std::uint64_t>(count, what);
  const auto [bad, descent] =
      minima<2>(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) -> Counts<2> {
        const std::int64_t id = ids[i];
        keys[i] = id;
        return {id < 0 || (periods != 0 && id >= periods) ? i : no_index,
                i != 0 && id < ids[i - 1] ? i : no_index};
      });
  if (bad != no_index) {
    const auto id = static_cast<std::int64_t>(workspace.read(keys + bad));
    if (id < 0)
      fail(ErrorCode::invalid_argument, name, "[", bad, "] is ", id,
           ", but an id must not be negative");
    fail(ErrorCode::invalid_argument, name, "[", bad, "] is ", id,
         ", which has no cell: there are ", periods, " periods");
  }
  auto* const order = descent != no_index ? workspace.take<std::int32_t>(count, what) : nullptr;
  if (order != nullptr) sort_keys(workspace, keys, order, count);

  const Workspace::Frame frame(workspace);
  using Sums = PrefixSums<1, 1024>;
  auto* const total = workspace.take_result<Counts<1>>();
  const Sums sums = scan<Sums>(
      workspace, count,
      [=] FARFOLD_WORKER(std::int64_t i) -> Sums::Values {
        return {i == 0 || keys[i] != keys[i - 1] ? 1 : 0};
      },
      [=] FARFOLD_WORKER(const Sums& all, int kind) { return all.wide_before(count, kind); },
      total);
  workspace.wait();
  Grouping grouping{order, std::vector<Grouping::Group>((*total)[0])};
  auto* const groups = workspace.take<Grouping::Group>((*total)[0], what);
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    if (i == 0 || keys[i] != keys[i - 1])
      groups[sums.before(i)] = {static_cast<std::int64_t>(keys[i]), i};
  });
  copy_bytes(workspace.device(), grouping.groups.data(), groups,
             std::span(grouping.groups).size_bytes(), workspace.stream());
  grouping.groups.push_back({0, count});
  return grouping;
}

void permute_items(Workspace& workspace, const std::int32_t* order, bool back, std::int64_t items,
                   std::int64_t nrhs, ValueArray from, ValueArray to) {
  for_each(workspace, items * nrhs, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int64_t item = i % items;
    const auto rhs = static_cast<int>(i / items);
    from.typed([&](auto array) {
      const auto* const values = array.at(back ? item : order[item], 0, rhs);
      auto* const copy = to.as<std::remove_pointer_t<decltype(array.first)>>().at(
          back ? order[item] : item, 0, rhs);
      for (int k = 0; k < array.item_step; ++k) copy[k] = values[k];
    });
  });
}

}  // namespace farfold::detail::FARFOLD_BACKEND
