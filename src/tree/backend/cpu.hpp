#pragma once

// The OpenMP half of tree/backend/backend.hpp, which includes it.

#include <algorithm>
#include <atomic>
#include <bit>

namespace farfold::detail::on_cpu {

/// Shorter loops do not repay waking other threads.
inline constexpr std::int64_t parallel_count = 1 << 14;

template <class Body>
void for_each(Workspace& /*workspace*/, std::int64_t count, Body body) {
#pragma omp parallel for schedule(static) firstprivate(body) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

template <std::size_t N, class Body>
Counts<N> minima(Workspace& /*workspace*/, std::int64_t count, Body body) {
  Counts<N> result;
  result.fill(no_index);
  std::int64_t* least = result.data();
#pragma omp parallel for schedule(static) firstprivate(body) \
    reduction(min : least[ : N]) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) {
    const Counts<N> values = body(i);
    for (std::size_t k = 0; k < N; ++k) least[k] = std::min(least[k], values[k]);
  }
  return result;
}

template <std::size_t N, class Body>
Counts<N> tally(Workspace& /*workspace*/, std::int64_t count, Body body) {
  Counts<N> result{};
  std::int64_t* sums = result.data();
#pragma omp parallel for schedule(static) firstprivate(body) \
    reduction(+ : sums[ : N]) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) {
    const Vote vote = body(i);
    sums[vote.bin] += vote.weight;
  }
  return result;
}

inline Task task_of(std::int64_t call, int parts) {
  return {call / parts, 0, call % parts == 0 ? parts : 0};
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
