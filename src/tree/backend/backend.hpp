#pragma once

// The few parallel operations that the code in tree/portable is written over. That code is compiled
// twice, into the namespaces `on_cpu` and `on_cuda`, and FARFOLD_BACKEND names the one at hand.
// FARFOLD_WORKER marks the functions and lambdas that the loops call.
//
// All operations run in the order of the workspace's stream, with its device current. Only those
// that return a result wait. Besides those declared here, each back end defines:
//
//   for_each(workspace, n, f)    calls f(i) for 0 <= i < n, in any order
//   minima<N>(workspace, n, f)   the least of each of the N Counts that f(i) returns, or `no_index`
//   tally<N>(workspace, n, f)    the sums, in N bins, of the Votes that f(i) returns
//   task_of(i, parts)            the Task of call i, in a loop with `parts` calls an item
//   atomic_min, atomic_or, atomic_claim, count_ones, leading_zeros

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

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

/// Sorts keys, and values along with them. Equal keys keep their order.
void sort_by_key(Workspace& workspace, std::uint64_t* keys, std::int32_t* values,
                 std::int64_t count);

/// Likewise sorts items by the words `first_word` to `last_word` of their keys, where
/// `key(item, word)` gives one. Fills `order` with the items, and `keys` with their last words.
template <class Key>
void sort_by_words(Workspace& workspace, std::int64_t count, Key key, int first_word, int last_word,
                   std::uint64_t* keys, std::int32_t* order) {
  for (int word = first_word; word <= last_word; ++word) {
    for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
      if (word == first_word) order[i] = static_cast<std::int32_t>(i);
      keys[i] = key(order[i], word);
    });
    sort_by_key(workspace, keys, order, count);
  }
}

/// Replaces each value with the sum of those up to and including it.
void running_sum(Workspace& workspace, std::int32_t* values, std::int64_t count);

}  // namespace farfold::detail::FARFOLD_BACKEND
