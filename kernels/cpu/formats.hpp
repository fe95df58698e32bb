#pragma once

// How modes and operators lie in memory. It is the same for all instruction sets.

#include <bit>
#include <cstdint>
#include <type_traits>

namespace farfold::detail::cpu {

/// A cache line, which is also the widest vector. Rows of modes are padded to whole lines.
inline constexpr int line_bytes = 64;

template <class T>
inline constexpr int line_size = line_bytes / static_cast<int>(sizeof(T));

/// Two consecutive source modes in bfloat16, the upper half of a float. The even one is in the low
/// bits.
using BfloatPair = std::uint32_t;

template <class T>
inline constexpr bool is_bfloat = std::is_same_v<T, BfloatPair>;

/// The source modes in one `T`.
template <class T>
inline constexpr int modes_in = is_bfloat<T> ? 2 : 1;

/// What arithmetic on a `T` is done in.
template <class T>
using Widened = std::conditional_t<is_bfloat<T>, float, T>;

inline constexpr std::uint32_t bfloat_mask = 0xffff0000;
/// Added to a float's bits, it makes the mask round to nearest.
inline constexpr std::uint32_t bfloat_half_unit = 0x8000;

constexpr BfloatPair to_bfloats(float even, float odd) {
  return (std::bit_cast<std::uint32_t>(even) + bfloat_half_unit) >> 16 |
         ((std::bit_cast<std::uint32_t>(odd) + bfloat_half_unit) & bfloat_mask);
}

}  // namespace farfold::detail::cpu
