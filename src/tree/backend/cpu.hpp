#pragma once

// The OpenMP half of tree/backend/backend.hpp, which includes it.

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

namespace farfold::detail::on_cpu {

/// Shorter loops do not repay waking other threads.
inline constexpr std::int64_t parallel_count = 1 << 14;

template <class Body>
void run_loop(std::int64_t count, Body body) {
  if (count == 0) return;
#pragma omp parallel for schedule(static) firstprivate(body) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

template <class... Bodies>
void for_each(Workspace& /*workspace*/, const Loop<Bodies>&... loops) {
  (run_loop(loops.count, loops.body), ...);
}

template <std::size_t N, class Body>
void start_minima(Workspace& /*workspace*/, std::int64_t count, Body body, Counts<N>* result) {
  result->fill(no_index);
  std::int64_t* least = result->data();
#pragma omp parallel for schedule(static) firstprivate(body) \
    reduction(min : least[ : N]) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) {
    const Counts<N> values = body(i);
    for (std::size_t k = 0; k < N; ++k) least[k] = std::min(least[k], values[k]);
  }
}

template <std::size_t N, class Body>
void start_tally(Workspace& /*workspace*/, std::int64_t count, Body body, Counts<N>* result) {
  *result = {};
  std::int64_t* sums = result->data();
#pragma omp parallel for schedule(static) firstprivate(body) \
    reduction(+ : sums[ : N]) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) {
    const Vote vote = body(i);
    sums[vote.bin] += vote.weight;
  }
}

template <class Sums, std::size_t N, class Body, class Report>
void start_scan(Workspace& /*workspace*/, std::int64_t count, Body body, Sums sums, Report report,
                Counts<N>* result) {
  const std::int64_t tiles = Sums::tiles_for(count);
#pragma omp parallel for schedule(static) firstprivate(body) if (count >= parallel_count / 4)
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    typename Sums::Values sum{};
    for (std::int64_t i = tile * Sums::tile; i < (tile + 1) * Sums::tile && i <= count; ++i) {
      sums.in_tile[i] = sum;
      if (i < count) add(sum, body(i));
    }
    std::ranges::copy(sum, sums.tiles[tile].begin());
  }
  typename Sums::Totals total{};
  for (std::int64_t tile = 0; tile < tiles; ++tile)
    add(total, std::exchange(sums.tiles[tile], total));
  if constexpr (N != 0) {
    for (std::size_t k = 0; k < N; ++k) (*result)[k] = report(sums, static_cast<int>(k));
  }
}

inline Task task_of(std::int64_t call, int parts) {
  return {call / parts, 0, call % parts == 0 ? parts : 0};
}

inline std::uint32_t join_bits(std::uint32_t bits) { return bits; }

inline void fill_together(std::int32_t* to, int count, std::int32_t value) {
  std::fill_n(to, count, value);
}

/// Returns the value as it was. It's quickest where that has all bits set.
inline std::uint64_t atomic_min(std::uint64_t& place, std::uint64_t value) {
  const std::atomic_ref least(place);
  std::uint64_t seen = ~std::uint64_t{0};
  while (value < seen && !least.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
  return seen;
}

/// Returns the bits as they were.
inline std::uint32_t atomic_or(std::uint32_t& place, std::uint32_t bits) {
  return std::atomic_ref(place).fetch_or(bits, std::memory_order_relaxed);
}

/// Stores `value` if `place` holds -1, and says whether it did.
inline bool atomic_claim(std::int32_t& place, std::int32_t value) {
  std::int32_t vacant = -1;
  return std::atomic_ref(place).compare_exchange_strong(vacant, value, std::memory_order_relaxed);
}

inline void raise_flag(std::uint32_t& flag) {
  const std::atomic_ref shared(flag);
  if (shared.load(std::memory_order_relaxed) == 0) shared.store(1, std::memory_order_relaxed);
}

/// Baseline x86-64 has no instruction for this, and a table beats the library's call.
inline int count_ones(std::uint32_t bits) {
  static constexpr auto table = [] {
    std::array<std::uint8_t, 256> ones{};
    for (unsigned i = 0; i < ones.size(); ++i) ones[i] = std::popcount(i);
    return ones;
  }();
  return table[bits & 0xff] + table[bits >> 8 & 0xff] + table[bits >> 16 & 0xff] +
         table[bits >> 24];
}

inline int leading_zeros(std::uint64_t bits) { return std::countl_zero(bits); }

}  // namespace farfold::detail::on_cpu
