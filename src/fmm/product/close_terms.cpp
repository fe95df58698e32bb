#include "fmm/product/close_terms.hpp"

#include <limits>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "fmm/geometry/close_pairs.hpp"
#include "fmm/pairs/corrections.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {

void subtract_close_pairs(const Device& device, const Call& call) {
  constexpr const char* what = "the near pairs";
  const ClosePairs pairs(call.geometry, call.direction, call.exclude_self, call.stream);
  const std::int64_t count = std::ssize(pairs.senders);
  if (count == 0) return;
  if (count > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorCode::unsupported, "near_radius takes in ", count,
         " pairs, but in this box the limit is ", std::numeric_limits<std::int32_t>::max());
  }
  // Each pair is a source of its own, and each receiver a group.
  std::vector<SourceRun> runs;
  std::vector<TargetGroup> groups;
  for (std::int32_t i = 0; i < std::ssize(pairs.receivers); ++i) {
    const SourceRun run{static_cast<std::int32_t>(pairs.offsets[i]),
                        static_cast<std::int32_t>(pairs.offsets[i + 1])};
    runs.push_back(run);
    groups.push_back({i, 1, i, run.begin == run.end ? 0 : 1, i});
  }
  const std::vector<Scale> minus = {{-1, 1, 1}};
  std::vector<std::int32_t> places(groups.size());
  Workspace workspace(device, call.stream, 0);
  const auto upload = [&]<class T>(const std::vector<T>& values) {
    return static_cast<const T*>(
        stage(workspace, values.data(), std::span(values).size_bytes(), what));
  };
  const DirectShape shape = call.shape();
  const std::int64_t receivers = std::ssize(groups);
  auto* const inputs =
      workspace.take<double>(count * call.sources.components * shape.inputs(), what);
  auto* const sums = workspace.take<double>(receivers * call.values(), what);
  DirectJob job{Precision::full,
                shape,
                upload(pairs.images),
                inputs,
                upload(pairs.receivers),
                upload(runs),
                upload(groups),
                static_cast<std::int32_t>(receivers),
                sums,
                false,
                nullptr};
  const Corrections* const corrections = call.geometry.corrections.get();
  DirectProblem problem{call.from().points, {},    static_cast<const Point*>(job.targets),
                        receivers,          shape, call.values(),
                        call.exclude_self};
  if (corrections != nullptr) {
    for (std::int32_t place = 0; const std::int32_t item : call.to().order.to_host(call.stream)) {
      places[item] = place++;
    }
    problem.own_sources = upload(places);
    corrections->set_cores(workspace, call.direction, problem, call.stream);
    job.target_cores = problem.cores;
  }
  const std::int32_t* const senders = upload(pairs.senders);
  const Scale* const negated = upload(minus);
  for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
    CallArrays one = call.rhs(rhs);
    one.sources.scales = negated;
    problem.inputs = one.sources;
    one.sources.order = senders;
    run_stage(device, GatherSources<double>{count, 1, one.sources, inputs}, call.stream);
    call.near.run(job, call.stream);
    if (corrections != nullptr) {
      corrections->add_exactly(workspace, call.near, problem,
                               {call.direction, PairKind::near, &call.near_lists}, sums);
    }
    one.fields.order = nullptr;
    one.fields.add = true;
    run_stage(device, ScatterFields<double>{receivers, 1, sums, one.fields}, call.stream);
  }
}

}  // namespace farfold::detail
