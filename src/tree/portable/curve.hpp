#pragma once

#include <cstdint>

#include "tree/backend/backend.hpp"
#include "tree/morton.hpp"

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

}  // namespace farfold::detail::FARFOLD_BACKEND
