#include <omp.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/arithmetic.hpp"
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

/// The leading bits that tell most keys apart, by a sample of them.
std::uint64_t telling_bits(const std::uint64_t* keys, std::int64_t count, std::uint64_t* sample) {
  constexpr int sparseness_bits = 8;
  const std::int64_t size = count >> sparseness_bits;
  if (size < 16) return ~std::uint64_t{0} << 36;
  for (std::int64_t i = 0; i < size; ++i) sample[i] = keys[i << sparseness_bits];
  std::sort(sample, sample + size);
  for (std::int64_t i = 0; i + 1 < size; ++i) sample[i] = sample[i + 1] - sample[i];
  std::nth_element(sample, sample + size / 8, sample + size - 1);
  return -std::bit_floor(sample[size / 8] >> sparseness_bits | 1);
}

/// Sorts the runs of keys that agree in the `sorted` bits.
void sort_runs(const Parts& parts, std::uint64_t sorted, Pairs from, Pairs to) {
  const auto continues = [=](std::int64_t i) {
    return i != 0 && i != parts.size && ((from.keys[i - 1] ^ from.keys[i]) & sorted) == 0;
  };
  parts.each([=](std::int64_t /*part*/, std::int64_t begin, std::int64_t end) {
    while (begin < end && continues(begin)) ++begin;
    for (std::int64_t next = begin; begin < end; begin = next) {
      do {
        to.values[next] = static_cast<std::int32_t>(next);
      } while (continues(++next));
      if (!std::is_sorted(from.keys + begin, from.keys + next)) {
        std::ranges::sort(to.values + begin, to.values + next, {},
                          [=](std::int32_t i) { return std::pair(from.keys[i], i); });
      }
      for (std::int64_t i = begin; i < next; ++i) {
        to.keys[i] = from.keys[to.values[i]];
        to.values[i] = from.values[to.values[i]];
      }
    }
  });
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
void sort_keys(Workspace& workspace, std::uint64_t* keys, std::int32_t* order, std::int64_t count) {
  const Workspace::Frame frame(workspace);
  const Parts parts(count);
  parts.each([=](std::int64_t /*part*/, std::int64_t begin, std::int64_t end) {
    std::iota(order + begin, order + end, static_cast<std::int32_t>(begin));
  });
  Pairs from{keys, order};
  Pairs to{workspace.take<std::uint64_t>(count, "sorting"),
           workspace.take<std::int32_t>(count, "sorting")};
  auto* places = workspace.take<std::uint32_t>(parts.count * digit_values, "sorting");

  // Radix passes take the leading digits, and leave only short runs to compare.
  const std::uint64_t varying = varying_bits(keys, count);
  const int length = std::bit_width(varying);
  const int telling = std::max(length - std::countr_zero(telling_bits(keys, count, to.keys)), 1);
  const int lowest = std::max(length - round_up(telling, digit_bits), 0);
  for (std::uint64_t unsorted = varying >> lowest << lowest; unsorted != 0;) {
    check_interrupt();
    const int shift = std::countr_zero(unsorted);
    sort_by_digit(parts, shift, from, to, places);
    std::swap(from, to);
    unsorted &= ~(std::uint64_t{digit_values - 1} << shift);
  }
  sort_runs(parts, ~std::uint64_t{0} << lowest, from, to);
  std::swap(from, to);
  if (from.keys == keys) return;
  parts.each([=](std::int64_t /*part*/, std::int64_t begin, std::int64_t end) {
    std::copy(from.keys + begin, from.keys + end, keys + begin);
    std::copy(from.values + begin, from.values + end, order + begin);
  });
}

// One thread does this about as fast as memory delivers it.
void running_sum(Workspace& /*workspace*/, std::int32_t* values, std::int64_t count) {
  std::partial_sum(values, values + count, values);
}

}  // namespace farfold::detail::on_cpu
