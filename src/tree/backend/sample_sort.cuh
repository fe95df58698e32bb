#pragma once

// A sort in five launches, for keys that fit in the cache. A radix sort takes twenty.
//
// A sorted sample cuts the keys into intervals, and each interval is cut evenly into buckets of a
// few keys. The keys fall into their buckets in any order, and then each counts those that precede
// it there. Equal keys go by their index, so the result is the one stable order.

#include <cstdint>

#include "tree/backend/backend.hpp"
#include "tree/search.hpp"

namespace farfold::detail::on_cuda::sample_sort {

constexpr int most_samples = 4000;
constexpr int keys_a_sample = 48;
constexpr int keys_a_bucket = 4;
/// The threads that share the ranking of one sample.
constexpr int team_size = 8;
constexpr const char* what = "sorting";

struct alignas(16) Item {
  std::uint64_t key;
  std::int32_t index;
  std::int32_t bucket;

  [[nodiscard]] __device__ bool precedes(const Item& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

struct alignas(8) Slot {
  std::int32_t bucket, place;
};

using Begins = PrefixSums<1, 1024>;

struct Job {
  std::uint64_t* keys;
  std::int32_t* order;
  std::int32_t count;
  std::int32_t samples;
  std::int32_t parts;    ///< the buckets of an interval
  std::int32_t buckets;  ///< of all intervals
  Item* splitters;       ///< the samples, sorted
  std::int32_t* sizes;   ///< [bucket]
  Slot* slots;           ///< [index]
  Item* items;           ///< bucket after bucket

  /// One from each stretch of the keys, at a place that no lattice follows.
  [[nodiscard]] __device__ std::int32_t sampled(int sample) const {
    const unsigned stretch = count / samples;
    const unsigned hash = (sample + 1) * 0x9e3779b9U;
    return sample * stretch + __umulhi((hash ^ hash >> 15) * 0x85ebca6bU, stretch);
  }
};

/// Also clears the buckets.
__global__ void __launch_bounds__(block_threads) sort_samples(Job job) {
  __shared__ std::uint64_t keys[most_samples];
#pragma unroll 8
  for (int i = threadIdx.x; i < job.samples; i += block_threads) keys[i] = job.keys[job.sampled(i)];
  for (std::int64_t i = first_item(); i < job.buckets; i += item_stride()) job.sizes[i] = 0;
  __syncthreads();
  const int own = min(static_cast<int>(first_item() / team_size), job.samples - 1);
  const std::uint64_t key = keys[own];
  int rank = 0;
  int other = threadIdx.x % team_size;
#pragma unroll 8
  for (; other < own; other += team_size) rank += keys[other] <= key ? 1 : 0;
#pragma unroll 8
  for (; other < job.samples; other += team_size) rank += keys[other] < key ? 1 : 0;
  for (int step = 1; step < team_size; step *= 2) rank += __shfl_xor_sync(all_lanes, rank, step);
  if (first_item() == own * team_size) job.splitters[rank] = {key, job.sampled(own), 0};
}

/// A thread takes several keys at a time, so that it waits for their atomics together.
constexpr int keys_a_thread = 4;

__global__ void __launch_bounds__(block_threads) choose_buckets(Job job) {
  __shared__ std::uint64_t splitters[most_samples];
#pragma unroll 8
  for (int i = threadIdx.x; i < job.samples; i += block_threads)
    splitters[i] = job.splitters[i].key;
  __syncthreads();
  const auto bucket_of = [&](std::uint64_t key, std::int32_t index) {
    int interval = partition_point(0, job.samples, [&](int i) { return splitters[i] < key; });
    if (interval < job.samples && splitters[interval] == key) {
      interval = partition_point_near(interval, job.samples, [&](int i) {
        return splitters[i] == key && job.splitters[i].index < index;
      });
    }
    if (interval == 0 || interval == job.samples) return interval * job.parts;
    const std::uint64_t low = splitters[interval - 1];
    const std::uint64_t high = splitters[interval];
    // Rounding keeps the order.
    const float share =
        low != high ? __fdividef(__ull2float_rz(key - low), high - low)
                    : __fdividef(index - job.splitters[interval - 1].index,
                                 job.splitters[interval].index - job.splitters[interval - 1].index);
    return interval * job.parts + min(static_cast<int>(share * job.parts), job.parts - 1);
  };
  const auto stride = static_cast<std::int32_t>(item_stride());
  for (auto first = static_cast<std::int32_t>(first_item()); first < job.count;
       first += keys_a_thread * stride) {
    std::uint64_t keys[keys_a_thread];
    Slot slots[keys_a_thread];
#pragma unroll
    for (int i = 0; i < keys_a_thread; ++i)
      keys[i] = job.keys[min(first + i * stride, job.count - 1)];
#pragma unroll
    for (int i = 0; i < keys_a_thread; ++i) {
      if (first + i * stride >= job.count) break;
      slots[i].bucket = bucket_of(keys[i], first + i * stride);
      slots[i].place = atomicAdd(&job.sizes[slots[i].bucket], 1);
    }
#pragma unroll
    for (int i = 0; i < keys_a_thread; ++i) {
      if (first + i * stride < job.count) job.slots[first + i * stride] = slots[i];
    }
  }
}

/// A block's buckets pass through shared memory, since a few of them may be long.
__global__ void __launch_bounds__(block_threads) rank_in_buckets(Job job, Begins begins) {
  constexpr int chunk = 2 * block_threads;
  __shared__ Item staged[chunk];
  __shared__ int span[2];
  const Item own = job.items[min(static_cast<int>(first_item()), job.count - 1)];
  const int begin = begins.before(own.bucket);
  const int end = begins.before(own.bucket + 1);
  if (threadIdx.x == 0) span[0] = begin;
  if (threadIdx.x == block_threads - 1) span[1] = end;
  __syncthreads();
  int place = begin;
  for (int first = span[0]; first < span[1]; first += chunk) {
    for (int i = threadIdx.x; i < chunk; i += block_threads) {
      staged[i] = job.items[min(first + i, span[1] - 1)];
    }
    __syncthreads();
#pragma unroll 4
    for (int i = max(begin - first, 0); i < min(end - first, chunk); ++i) {
      const Item other = staged[i];
      place += other.precedes(own) ? 1 : 0;
    }
    __syncthreads();
  }
  if (first_item() >= job.count) return;
  job.keys[place] = own.key;
  job.order[place] = own.index;
}

inline void sort(Workspace& workspace, std::uint64_t* keys, std::int32_t* order,
                 std::int32_t count) {
  const Workspace::Frame frame(workspace);
  Job job{keys, order, count, std::clamp(count / keys_a_sample, 1, most_samples)};
  job.parts = ceil_div(count, job.samples * keys_a_bucket);
  job.buckets = (job.samples + 1) * job.parts;
  job.items = workspace.take<Item>(count, what);
  job.slots = workspace.take<Slot>(count, what);
  job.sizes = workspace.take<std::int32_t>(job.buckets, what);
  job.splitters = workspace.take<Item>(job.samples, what);
  launch(workspace, ceil_div(job.samples * team_size, block_threads), sort_samples, job);
  launch(workspace, std::min(ceil_div(count, block_threads), 512), choose_buckets, job);
  const Begins begins = scan<Begins>(workspace, job.buckets, [=] __device__(std::int64_t bucket) {
    return Begins::Values{job.sizes[bucket]};
  });
  for_each(workspace, count, [=] __device__(std::int64_t i) {
    const Slot slot = job.slots[i];
    job.items[begins.before(slot.bucket) + slot.place] = {job.keys[i], static_cast<std::int32_t>(i),
                                                          slot.bucket};
  });
  launch(workspace, ceil_div(count, block_threads), rank_in_buckets, job, begins);
}

}  // namespace farfold::detail::on_cuda::sample_sort
