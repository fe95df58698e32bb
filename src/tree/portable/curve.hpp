#pragma once

#include <cstdint>

#include "tree/backend/backend.hpp"
#include "tree/morton.hpp"
#include "tree/portable/sort.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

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

  /// The octant of the cell of `level` >= 1 that holds `place`.
  [[nodiscard]] FARFOLD_WORKER int octant(std::int64_t place, int level) const {
    const std::uint64_t word = keys[(level - 1) / levels_per_word * size + place];
    return static_cast<int>(word >> 3 * (levels_per_word - 1 - (level - 1) % levels_per_word) & 7);
  }

  /// One past the last point of the cell of `level` that holds `place`.
  [[nodiscard]] FARFOLD_WORKER std::int64_t cell_end(std::int64_t place, int level) const {
    std::int64_t reach = 1;
    while (place + reach < size && common_level(place, place + reach) >= level) reach *= 2;
    return last_inside(place + reach / 2, place + reach < size ? place + reach : size, level) + 1;
  }

  /// Whether that cell holds more than `limit` points. Looks no further than `limit` either way.
  [[nodiscard]] FARFOLD_WORKER bool holds_more_than(std::int64_t limit, std::int64_t place,
                                                    int level) const {
    const std::int64_t first = last_inside(place, place > limit ? place - limit - 1 : -1, level);
    return first + limit < size && common_level(place, first + limit) >= level;
  }

  /// The last point in the cell of `inside` on the way to `outside`, up or down, which is not read.
  [[nodiscard]] FARFOLD_WORKER std::int64_t last_inside(std::int64_t inside, std::int64_t outside,
                                                        int level) const {
    while (outside - inside > 1 || inside - outside > 1) {
      const std::int64_t middle = (inside + outside) / 2;
      const bool shares = common_level(inside, middle) >= level;
      inside = shares ? middle : inside;
      outside = shares ? outside : middle;
    }
    return inside;
  }
};

inline constexpr int top_word = key_words - 1;

struct PointKey {
  PointArray points;
  RootCube root;

  /// The 62 bits of a coordinate move up by one, so that the top word has a full 21 levels.
  FARFOLD_WORKER std::uint64_t operator()(std::int32_t i, int word) const {
    const Cell cell = root.locate(points[i]);
    return morton_word(cell.x << 1, cell.y << 1, cell.z << 1, word);
  }

  [[nodiscard]] FARFOLD_WORKER bool differ(std::int32_t i, std::int32_t j) const {
    const Cell a = root.locate(points[i]);
    const Cell b = root.locate(points[j]);
    return a.x != b.x || a.y != b.y || a.z != b.z;
  }
};

/// Sorts the points by the leading `words` of their keys.
inline Curve sort_points(Workspace& workspace, PointKey key, int words, std::int32_t* order) {
  const std::int64_t count = key.points.size;
  auto* keys = workspace.take<std::uint64_t>(words * count, "the keys of the points");
  sort_by_words(workspace, count, key, key_words - words, top_word, keys, order);
  for (int word = 1; word < words; ++word) {
    for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t place) {
      keys[word * count + place] = key(order[place], top_word - word);
    });
  }
  return {keys, words, count};
}

}  // namespace farfold::detail::FARFOLD_BACKEND
