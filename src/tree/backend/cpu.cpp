#include <omp.h>

#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "tree/backend/backend.hpp"

namespace farfold::detail::on_cpu {
namespace {

/// Few enough that the cache lines being filled, two for each value, stay near the core.
constexpr int digit_bits = 9;
constexpr std::int64_t digit_values = 1 << digit_bits;

struct Pairs {
  std::uint64_t* keys;
  std::int32_t* values;
};

/// A range cut into about one part a thread.
struct Parts {
  explicit Parts(std::int64_t items)
      : size(items),
        count(std::clamp<std::int64_t>(items / parallel_count, 1, omp_get_max_threads())) {}

  /// Calls body(part, begin, end) for each.
  template <class Body>
  void each(Body body) const {
#pragma omp parallel for schedule(static) firstprivate(body) if (count > 1)
    for (std::int64_t part = 0; part < count; ++part) {
      body(part, size * part / count, size * (part + 1) / count);
    }
  }

  std::int64_t size;
  std::int64_t count;
};

std::uint64_t varying_bits(const std::uint64_t* keys, std::int64_t count) {
  std::uint64_t bits = 0;
#pragma omp parallel for schedule(static) reduction(| : bits) if (count >= parallel_count)
  for (std::int64_t i = 0; i < count; ++i) bits |= keys[i] ^ keys[0];
  return bits;
}

/// One stable pass of a radix sort. `places` is scratch, [part][digit].
void sort_by_digit(const Parts& parts, int shift, Pairs from, Pairs to, std::uint32_t* places) {
  const auto digit = [shift](std::uint64_t key) { return key >> shift & (digit_values - 1); };
  parts.each([=](std::int64_t part, std::int64_t begin, std::int64_t end) {
    std::uint32_t* counts = places + part * digit_values;
    std::fill_n(counts, digit_values, 0);
    for (std::int64_t i = begin; i < end; ++i) ++counts[digit(from.keys[i])];
  });
  std::uint32_t total = 0;
  for (std::int64_t value = 0; value < digit_values; ++value) {
    for (std::int64_t part = 0; part < parts.count; ++part) {
      std::uint32_t& place = places[part * digit_values + value];
      const std::uint32_t count = std::exchange(place, total);
      total += count;
    }
  }
  parts.each([=](std::int64_t part, std::int64_t begin, std::int64_t end) {
    std::uint32_t* next = places + part * digit_values;
    for (std::int64_t i = begin; i < end; ++i) {
      const std::uint32_t place = next[digit(from.keys[i])]++;
      const std::int64_t ahead = std::min<std::int64_t>(place + 8, parts.size - 1);
      __builtin_prefetch(to.keys + ahead, 1);
      __builtin_prefetch(to.values + ahead, 1);
      to.keys[place] = from.keys[i];
      to.values[place] = from.values[i];
    }
  });
}

}  // namespace

// Thrust's OpenMP sort allocates inside its parallel region, where a failure ends the process.
void sort_by_key(Workspace& workspace, std::uint64_t* keys, std::int32_t* values,
                 std::int64_t count) {
  const Workspace::Frame frame(workspace);
  const Parts parts(count);
  Pairs from{keys, values};
  Pairs to{workspace.take<std::uint64_t>(count, "sorting"),
           workspace.take<std::int32_t>(count, "sorting")};
  auto* places = workspace.take<std::uint32_t>(parts.count * digit_values, "sorting");

  for (std::uint64_t unsorted = varying_bits(keys, count); unsorted != 0;) {
    check_interrupt();
    const int shift = std::countr_zero(unsorted);
    sort_by_digit(parts, shift, from, to, places);
    std::swap(from, to);
    unsorted &= ~(std::uint64_t{digit_values - 1} << shift);
  }
  if (from.keys == keys) return;
  parts.each([=](std::int64_t /*part*/, std::int64_t begin, std::int64_t end) {
    std::copy(from.keys + begin, from.keys + end, keys + begin);
    std::copy(from.values + begin, from.values + end, values + begin);
  });
}

// One thread does this about as fast as memory delivers it.
void running_sum(Workspace& /*workspace*/, std::int32_t* values, std::int64_t count) {
  std::partial_sum(values, values + count, values);
}

}  // namespace farfold::detail::on_cpu
