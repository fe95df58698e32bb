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

constexpr int most_samples = 2040;
constexpr int keys_a_sample = 96;
constexpr int keys_a_bucket = 4;
/// The threads that share the ranking of one sample.
constexpr int team_size = 16;
constexpr int key_bits = 63;
constexpr const char* what = "sorting";

/// Whether one key precedes another, with no branch.
__device__ inline bool precedes(std::uint64_t key, std::int32_t index, std::uint64_t other_key,
                                std::int32_t other_index) {
  return key < other_key + (index < other_index ? 1 : 0);
}

struct alignas(16) Splitter {
  std::uint64_t key;
  std::int32_t index;
};

struct alignas(16) Item {
  std::uint64_t key;
  std::int32_t bucket;
  std::int32_t place;  ///< in that bucket, by the order of arrival
};

using Begins = PrefixSums<1, 1024>;

struct Job {
  std::uint64_t* keys;
  std::int32_t* order;
  std::int32_t count;
  std::int32_t samples;
  std::int32_t parts;     ///< the buckets of an interval
  std::int32_t buckets;   ///< of all intervals
  Splitter* splitters;    ///< the samples, sorted
  std::int32_t* sizes;    ///< [bucket]
  Item* items;            ///< [index]
  std::int32_t* indices;  ///< bucket after bucket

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
#pragma unroll 1
  for (std::int64_t i = first_item(); i < job.buckets; i += item_stride()) job.sizes[i] = 0;
  __syncthreads();
  const int own = min(static_cast<int>(first_item() / team_size), job.samples - 1);
  const std::uint64_t key = keys[own];
  int rank = 0;
#pragma unroll 8
  for (int other = threadIdx.x % team_size; other < job.samples; other += team_size) {
    rank += precedes(keys[other], other, key, own) ? 1 : 0;
  }
  for (int step = 1; step < team_size; step *= 2) rank += __shfl_xor_sync(all_lanes, rank, step);
  if (first_item() == own * team_size) job.splitters[rank] = {key, job.sampled(own)};
}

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
    const std::uint64_t low = interval == 0 ? 0 : splitters[interval - 1];
    const std::uint64_t high = interval == job.samples ? 1ULL << key_bits : splitters[interval];
    if (high == 0) return interval * job.parts;
    // Rounding keeps the order.
    const float share =
        low != high ? __fdividef(__ull2float_rz(key - low), high - low)
                    : __fdividef(index - job.splitters[interval - 1].index,
                                 job.splitters[interval].index - job.splitters[interval - 1].index);
    return interval * job.parts + min(static_cast<int>(share * job.parts), job.parts - 1);
  };
#pragma unroll 1
  for (std::int64_t i = first_item(); i < job.count; i += item_stride()) {
    const std::uint64_t key = job.keys[i];
    const std::int32_t bucket = bucket_of(key, static_cast<std::int32_t>(i));
    job.items[i] = {key, bucket, atomicAdd(&job.sizes[bucket], 1)};
  }
}

/// A block's buckets pass through shared memory, since a few of them may be long.
__global__ void __launch_bounds__(block_threads) rank_in_buckets(Job job, Begins begins) {
  constexpr int chunk = 2 * block_threads;
  __shared__ std::uint64_t keys[chunk];
  __shared__ std::int32_t indices[chunk];
  __shared__ int span[2];
  const std::int32_t index = job.indices[min(static_cast<int>(first_item()), job.count - 1)];
  const Item own = job.items[index];
  const int begin = begins.before(own.bucket);
  const int end = begins.before(own.bucket + 1);
  if (threadIdx.x == 0) span[0] = begin;
  if (threadIdx.x == block_threads - 1) span[1] = end;
  __syncthreads();
  int place = begin;
  for (int first = span[0]; first < span[1]; first += chunk) {
#pragma unroll
    for (int part = 0; part < chunk; part += block_threads) {
      const int i = part + threadIdx.x;
      const std::int32_t other = job.indices[min(first + i, span[1] - 1)];
      indices[i] = other;
      keys[i] = job.items[other].key;
    }
    __syncthreads();
    const int stop = min(end - first, chunk);
#pragma unroll 4
    for (int i = max(begin - first, 0); i < stop; ++i) {
      place += precedes(keys[i], indices[i], own.key, index) ? 1 : 0;
    }
    __syncthreads();
  }
  if (first_item() >= job.count) return;
  job.keys[place] = own.key;
  job.order[place] = index;
}

/// A job whose splitters are on their way, in the workspace. Only one with `buckets` can go on.
inline Job start(Workspace& workspace, std::uint64_t* keys, std::int32_t* order, std::int32_t count,
                 bool buckets) {
  Job job{keys, order, count, std::clamp(count / keys_a_sample, 1, most_samples)};
  job.parts = buckets ? ceil_div(count, job.samples * keys_a_bucket) : 0;
  job.buckets = (job.samples + 1) * job.parts;
  job.sizes = workspace.take<std::int32_t>(job.buckets, what);
  job.splitters = workspace.take<Splitter>(job.samples, what);
  launch(workspace, ceil_div(job.samples * team_size, block_threads), sort_samples, job);
  return job;
}

inline void sort(Workspace& workspace, std::uint64_t* keys, std::int32_t* order,
                 std::int32_t count) {
  const Workspace::Frame frame(workspace);
  Job job = start(workspace, keys, order, count, true);
  job.items = workspace.take<Item>(count, what);
  job.indices = workspace.take<std::int32_t>(count, what);
  launch(workspace, std::min<std::int64_t>(ceil_div(count, block_threads), reduction_blocks),
         choose_buckets, job);
  const Begins begins = scan<Begins>(workspace, job.buckets, [=] __device__(std::int64_t bucket) {
    return Begins::Values{job.sizes[bucket]};
  });
  for_each(workspace, count, [=] __device__(std::int64_t i) {
    const Item item = job.items[i];
    job.indices[begins.before(item.bucket) + item.place] = static_cast<std::int32_t>(i);
  });
  launch(workspace, ceil_div(count, block_threads), rank_in_buckets, job, begins);
}

}  // namespace farfold::detail::on_cuda::sample_sort
