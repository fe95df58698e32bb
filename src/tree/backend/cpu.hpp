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

inline void atomic_min(std::uint64_t& place, std::uint64_t value) {
  const std::atomic_ref least(place);
  std::uint64_t seen = least.load(std::memory_order_relaxed);
  while (value < seen && !least.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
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

/// For a byte. Baseline x86-64 has no instruction for this, and a table beats the library's call.
inline int count_ones(std::uint8_t bits) {
  static constexpr auto table = [] {
    std::array<std::uint8_t, 256> ones{};
    for (unsigned i = 0; i < ones.size(); ++i) ones[i] = std::popcount(i);
    return ones;
  }();
  return table[bits];
}

inline int leading_zeros(std::uint64_t bits) { return std::countl_zero(bits); }

}  // namespace farfold::detail::on_cpu
