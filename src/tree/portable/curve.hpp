#pragma once

#include <algorithm>
#include <cstdint>

#include "tree/backend/backend.hpp"
#include "tree/morton.hpp"
#include "tree/search.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// A word of the key of a cell's lowest corner, where word 0 is the least significant. The
/// coordinates move up to 63 bits, so that the top word has a full 21 levels.
FARFOLD_WORKER inline std::uint64_t corner_key(const Cell& cell, int word) {
  const std::int64_t shift = max_level + 1 - cell.level;
  return morton_word(cell.x << shift, cell.y << shift, cell.z << shift, word);
}

/// The keys of points sorted along the Morton curve, where the points of any cell are consecutive.
struct Curve {
  /// [word][place], from the most significant word on. Each word tells 21 more levels apart.
  const std::uint64_t* keys;
  int words;
  std::int64_t size;

  /// The deepest level at which two points share a cell; `max_level` if their keys are equal.
  [[nodiscard]] FARFOLD_WORKER int common_level(std::int64_t a, std::int64_t b) const {
    for (int word = 0; word < words; ++word) {
      const std::uint64_t difference = keys[word * size + a] ^ keys[word * size + b];
      if (difference != 0) return levels_per_word * word + (leading_zeros(difference) - 1) / 3;
    }
    return max_level;
  }

  [[nodiscard]] FARFOLD_WORKER Cell cell(std::int64_t place, int level) const {
    Cell cell = {level, 0, 0, 0};
    int known = 0;
    for (int word = 0; known < level; ++word, known += levels_per_word) {
      const std::uint64_t key = keys[word * size + place];
      cell = {level, cell.x << levels_per_word | gather_bits(key >> 2),
              cell.y << levels_per_word | gather_bits(key >> 1),
              cell.z << levels_per_word | gather_bits(key)};
    }
    return {level, cell.x >> (known - level), cell.y >> (known - level), cell.z >> (known - level)};
  }

  /// The first point of the cell of `level` that holds `place`, or the one `reach` before `place`.
  [[nodiscard]] FARFOLD_WORKER std::int64_t cell_begin(std::int64_t place, int level,
                                                       std::int64_t reach) const {
    return partition_point(std::max<std::int64_t>(place - reach, 0), place,
                           [&](std::int64_t other) { return common_level(other, place) < level; });
  }

  /// A quick test, which most points pass: that their key is their own, and that they begin no cell
  /// that is above `level` or holds more than `limit`.
  [[nodiscard]] FARFOLD_WORKER bool is_plain(std::int64_t place, std::int64_t limit,
                                             int level) const {
    if (place == 0) return false;
    const std::uint64_t back = keys[place] ^ keys[place - 1];
    const std::uint64_t ahead = keys[place] ^ keys[std::min(place + limit, size - 1)];
    return back != 0 && back >> 3 * (levels_per_word - level) == 0 && ahead > back;
  }

  /// Of the cells that begin at `place`, the deepest level of one that holds more than `limit`
  /// points, not all of one key. If there is none, it's less than the level of any.
  [[nodiscard]] FARFOLD_WORKER int last_above(std::int64_t limit, std::int64_t place) const {
    std::int64_t excess = place + limit;
    if (excess >= size) return -1;
    if (is_plain(place, limit, 0)) return -1;
    if (place > 0 && common_level(place - 1, place) == max_level) return -1;
    excess = partition_point_near(
        excess, size, [&](std::int64_t other) { return common_level(place, other) == max_level; });
    return excess < size ? common_level(place, excess) : -1;
  }

  struct Found {
    std::int32_t first;  ///< where the cell begins, or would
    bool exceeds;        ///< whether it holds more than the limit
  };

  /// Looks for any cell, whose points must lie from `first` up to `end`. With `after` it finds
  /// where the cell ends.
  [[nodiscard]] FARFOLD_WORKER Found find(const Cell& cell, std::int64_t limit, std::int32_t first,
                                          std::int32_t end, bool after = false) const {
    for (int word = 0;; ++word) {
      const std::uint64_t* const part = keys + word * size;
      const std::uint64_t corner = corner_key(cell, key_words - 1 - word);
      const std::int64_t finer = levels_per_word * (word + 1) - cell.level;
      const std::uint64_t least =
          corner + (after && finer >= 0 ? std::uint64_t{1} << 3 * finer : 0);
      first = partition_point(first, end, [&](std::int32_t place) { return part[place] < least; });
      if (finer >= 0) {
        return {first, first + limit < end && (part[first + limit] ^ corner) >> 3 * finer == 0};
      }
      end = partition_point(first, end, [&](std::int32_t place) { return part[place] == corner; });
    }
  }
};

}  // namespace farfold::detail::FARFOLD_BACKEND
