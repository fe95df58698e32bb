#pragma once

// The few parallel operations that the code in tree/portable is written over. That code is compiled
// twice, into the namespaces `on_cpu` and `on_cuda`, and FARFOLD_BACKEND names the one at hand.
// FARFOLD_WORKER marks the functions and lambdas that the loops call.
//
// All operations run in the order of the workspace's stream, with its device current. Besides those
// declared here, each back end defines:
//
//   for_each(workspace, loops...)           runs independent Loops, on a GPU in one launch
//   start_minima, start_tally, start_scan   as below, to a result of the workspace, with no wait
//   task_of(i, parts)                       the Task of call i, in a loop with `parts` calls an
//   item join_bits(bits)                         all the bits of an item with 32 parts, of which
//   part k
//                                           may set bit k. Every call of the item must make it.
//   fill_together(to, count, value)         sets `count` values. 32 calls in a row must make it.
//   atomic_min, atomic_or, atomic_claim, raise_flag, count_ones, leading_zeros

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "farfold/cell.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

template <std::size_t N>
using Counts = std::array<std::int64_t, N>;

/// The minimum of nothing.
inline constexpr std::int64_t no_index = std::numeric_limits<std::int64_t>::max();

/// Adds `weight` to one bin of a tally. Each is less than 2^16, or all of a bin less than 2^32.
struct Vote {
  int bin;
  int weight;
};

/// Some parts of an item. On a GPU each part has a thread. On a CPU one call takes them all, and
/// does once what they have in common; the other calls get none.
struct Task {
  std::int64_t item;
  int first, end;
};

/// Calls `body(i)` for 0 <= i < `count`, in any order.
template <class Body>
struct Loop {
  std::int64_t count;
  Body body;
};

template <class Body>
Loop(std::int64_t, Body) -> Loop<Body>;

template <class Sum, class Value, std::size_t N>
FARFOLD_HOST_DEVICE void add(std::array<Sum, N>& sums, const std::array<Value, N>& values) {
  for (std::size_t k = 0; k < N; ++k) sums[k] += values[k];
}

/// The running sums of some kinds of counts, in two levels. Costly counts take small tiles, which
/// give each a GPU thread of its own.
template <std::size_t kinds, int tile_items>
struct PrefixSums {
  using Values = std::array<std::int32_t, kinds>;
  using Totals = Counts<kinds>;
  static constexpr int tile = tile_items;

  static std::int64_t tiles_for(std::int64_t items) { return items / tile + 1; }

  /// The sum over the items before `item`, which may be the end.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t wide_before(std::size_t item, int kind = 0) const {
    return tiles[item / tile][kind] + in_tile[item][kind];
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t before(std::size_t item, int kind = 0) const {
    return static_cast<std::int32_t>(wide_before(item, kind));
  }

  Values* in_tile;
  Totals* tiles;
};

}  // namespace farfold::detail

#ifdef __CUDACC__
#define FARFOLD_BACKEND on_cuda
#define FARFOLD_WORKER __device__
#include "tree/backend/cuda.cuh"
#else
#define FARFOLD_BACKEND on_cpu
#define FARFOLD_WORKER
#include "tree/backend/cpu.hpp"
#endif

namespace farfold::detail::FARFOLD_BACKEND {

template <class Body>
void for_each(Workspace& workspace, std::int64_t count, Body body) {
  for_each(workspace, Loop<Body>{count, body});
}

/// The least of each of the N Counts that `body(i)` returns, or `no_index`. Waits.
template <std::size_t N, class Body>
Counts<N> minima(Workspace& workspace, std::int64_t count, Body body) {
  const Workspace::Frame frame(workspace);
  auto* const result = workspace.take_result<Counts<N>>();
  start_minima(workspace, count, body, result);
  workspace.wait();
  return *result;
}

/// The sums, in N bins, of the Votes that `body(i)` returns. Waits.
template <std::size_t N, class Body>
Counts<N> tally(Workspace& workspace, std::int64_t count, Body body) {
  const Workspace::Frame frame(workspace);
  auto* const result = workspace.take_result<Counts<N>>();
  start_tally(workspace, count, body, result);
  workspace.wait();
  return *result;
}

/// The `PrefixSums` of the Values that `body(i)` returns, in the workspace. It then sets entry k of
/// the workspace's `result` to `report(sums, k)`.
template <class Sums, class Body, class Report = std::nullptr_t, std::size_t N = 0>
Sums scan(Workspace& workspace, std::int64_t count, Body body, Report report = {},
          Counts<N>* result = nullptr) {
  const std::int64_t tiles = Sums::tiles_for(count);
  const Sums sums{workspace.take<typename Sums::Values>(tiles * Sums::tile, "running sums"),
                  workspace.take<typename Sums::Totals>(tiles, "running sums")};
  start_scan(workspace, count, body, sums, report, result);
  return sums;
}

/// Sorts keys of 63 bits, and fills `order` with the places that they had. Equal keys keep their
/// order.
void sort_keys(Workspace& workspace, std::uint64_t* keys, std::int32_t* order, std::int64_t count);

/// Likewise sorts items by the words `first_word` to `last_word` of their keys, where
/// `key(item, word)` gives one. Fills `order` with the items, and `keys` with their last words.
/// Any other `loops` run beside its first, and perhaps again.
template <class Key, class... Bodies>
void sort_by_words(Workspace& workspace, std::int64_t count, Key key, int first_word, int last_word,
                   std::uint64_t* keys, std::int32_t* order, const Loop<Bodies>&... loops) {
  const Workspace::Frame frame(workspace);
  auto* const earlier = workspace.take<std::int32_t>(first_word < last_word ? count : 0, "sorting");
  for (int word = first_word; word <= last_word; ++word) {
    const auto write_key = [=] FARFOLD_WORKER(std::int64_t i) {
      keys[i] =
          key(word == first_word ? static_cast<std::int32_t>(i) : earlier[i] = order[i], word);
    };
    for_each(workspace, Loop{count, write_key}, loops...);
    sort_keys(workspace, keys, order, count);
    for_each(workspace, word == first_word ? 0 : count,
             [=] FARFOLD_WORKER(std::int64_t i) { order[i] = earlier[order[i]]; });
  }
}

/// Replaces each value with the sum of those up to and including it.
void running_sum(Workspace& workspace, std::int32_t* values, std::int64_t count);

}  // namespace farfold::detail::FARFOLD_BACKEND
