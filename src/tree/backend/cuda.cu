#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "tree/backend/backend.hpp"
#include "tree/backend/sample_sort.cuh"

namespace farfold::detail::on_cuda {
namespace {

using sample_sort::key_bits;

/// Beyond these, the scattered writes of a sample sort cost more than radix passes.
constexpr std::int32_t most_sampled = 1 << 21;
/// Five radix passes of eight mostly leave only short runs of keys, which differ in these bits.
constexpr int minor_bits = key_bits - 40;
constexpr int longest_run = 256;

/// Calls one of CUB's algorithms, with its memory from the workspace.
template <class Algorithm>
void run_cub(Workspace& workspace, const char* doing, Algorithm algorithm) {
  const Workspace::Frame frame(workspace);
  std::size_t bytes = 0;
  cudaGetLastError();  // CUB would take an error that the caller left behind for its own
  check_cuda(algorithm(nullptr, bytes), doing);
  void* const memory = workspace.take<std::byte>(static_cast<std::int64_t>(bytes) + 1, doing);
  cudaGetLastError();  // a pool may have got it at the second try
  check_cuda(algorithm(memory, bytes), doing);
}

/// Whether a sample of the keys promises short runs where it is densest. Waits.
bool expects_short_runs(Workspace& workspace, std::uint64_t* keys, std::int32_t count) {
  constexpr int apart = 4;  // the closest samples so far apart have about one interval between them
  const Workspace::Frame frame(workspace);
  const sample_sort::Job job = sample_sort::start(workspace, keys, nullptr, count, false);
  const auto interval = minima<1>(workspace, job.samples - apart, [=] __device__(std::int64_t i) {
    return Counts<1>{
        static_cast<std::int64_t>(job.splitters[i + apart].key - job.splitters[i].key)};
  })[0];
  return count / job.samples / ((interval >> minor_bits) + 1) < longest_run / 2;
}

/// Sorts the runs of keys that differ only in their minor bits into the other buffers. Waits, and
/// returns false if a run is too long.
bool sort_runs(Workspace& workspace, cub::DoubleBuffer<std::uint64_t> keys,
               cub::DoubleBuffer<std::int32_t> order, std::int32_t count) {
  const Workspace::Frame frame(workspace);
  auto* const too_long = workspace.take_result<bool>();
  *too_long = false;
  const std::uint64_t* const from = keys.Current();
  const std::int32_t* const from_order = order.Current();
  std::uint64_t* const to = keys.Alternate();
  std::int32_t* const to_order = order.Alternate();
  for_each(workspace, count, [=] __device__(std::int64_t call) {
    const auto i = static_cast<std::int32_t>(call);
    const std::uint64_t key = from[i];
    const std::int32_t index = from_order[i];
    const std::uint64_t first = key >> minor_bits << minor_bits;
    const std::uint64_t end = first + (std::uint64_t{1} << minor_bits);
    if (i >= longest_run && from[i - longest_run] >= first) {
      if (i + 1 == count || from[i + 1] >= end) *too_long = true;  // once a run
      return;
    }
    std::int32_t place = i;
    for (std::int32_t other = i - 1; other >= 0 && from[other] >= first; --other) {
      place -= from[other] > key ? 1 : 0;
    }
    for (std::int32_t other = i + 1; other < min(i + longest_run, count) && from[other] < end;
         ++other) {
      place += from[other] < key ? 1 : 0;
    }
    to[place] = key;
    to_order[place] = index;
  });
  workspace.wait();
  return !*too_long;
}

void sort_by_radix(Workspace& workspace, std::uint64_t* keys, std::int32_t* order,
                   std::int32_t count) {
  const Workspace::Frame frame(workspace);
  const Stream stream = workspace.stream();
  cub::DoubleBuffer both_keys(keys, workspace.take<std::uint64_t>(count, sample_sort::what));
  cub::DoubleBuffer both_orders(order, workspace.take<std::int32_t>(count, sample_sort::what));
  const auto sort_above = [&](int minor) {
    run_cub(workspace, sample_sort::what, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_orders, count, minor,
                                             key_bits, stream.handle());
    });
  };
  const bool short_runs = expects_short_runs(workspace, keys, count);
  for_each(workspace, count,
           [=] __device__(std::int64_t i) { order[i] = static_cast<std::int32_t>(i); });
  if (short_runs) sort_above(minor_bits);
  if (short_runs && sort_runs(workspace, both_keys, both_orders, count)) {
    both_keys.selector ^= 1;
    both_orders.selector ^= 1;
  } else {
    sort_above(0);
  }
  const std::uint64_t* const sorted_keys = both_keys.Current();
  const std::int32_t* const sorted_order = both_orders.Current();
  for_each(workspace, sorted_keys == keys ? 0 : count, [=] __device__(std::int64_t i) {
    keys[i] = sorted_keys[i];
    order[i] = sorted_order[i];
  });
}

}  // namespace

void sort_keys(Workspace& workspace, std::uint64_t* keys, std::int32_t* order, std::int64_t count) {
  const auto sort = count <= most_sampled ? sample_sort::sort : sort_by_radix;
  sort(workspace, keys, order, static_cast<std::int32_t>(count));
}

void running_sum(Workspace& workspace, std::int32_t* values, std::int64_t count) {
  run_cub(workspace, "summing", [&](void* memory, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, values, count, workspace.stream().handle());
  });
}

}  // namespace farfold::detail::on_cuda
