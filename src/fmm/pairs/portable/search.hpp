#pragma once

// Searches a `BlockView` for a group of 32 targets. On a GPU each has a lane of a warp, and on a
// CPU one thread holds them all. So what a lane holds is an array of `held` values.

#include <bit>
#include <cmath>
#include <cstdint>

#include "fmm/pairs/block_tree.hpp"
#include "m2l/for_each_row.hpp"
#include "team.hpp"
#include "tree/backend/backend.hpp"

#ifdef __CUDACC__
#include "m2l/launch_rows.cuh"
#else
#include "operators/parallel.hpp"
#endif

namespace farfold::detail::FARFOLD_BACKEND {

#ifdef __CUDACC__
inline constexpr int held = 1;
#else
inline constexpr int held = block_points;
#endif

/// `for_each_row` with 32 lanes, for rows of uneven cost. A CPU polls for an interrupt.
template <class Step>
void for_each_group(std::int64_t rows, const Step& step, [[maybe_unused]] Stream stream) {
#ifdef __CUDACC__
  launch_rows(rows, step, stream);
#else
  parallel_for(static_cast<int>(rows), [&](int row) { step(row, 0, 1); });
#endif
}

/// A group's share of the sources: every `count`-th block, where that is a power of two.
struct Slice {
  int index = 0, count = 1;
};

class NeighbourSearch {
 public:
  FARFOLD_STAGE NeighbourSearch(const BlockView& tree, int lane, Slice slice = {})
      : tree_(tree), lane_(lane), slice_(slice) {}

  /// A bit for each lane, from `test(lane, k)`, where k is its place among those held.
  template <class Test>
  [[nodiscard]] FARFOLD_STAGE std::uint32_t vote(const Test& test) const {
    std::uint32_t bits = 0;
    for (int k = 0; k < held; ++k) bits |= std::uint32_t{test(lane_ + k, k)} << (lane_ + k);
    return join_bits(bits);
  }

  /// For each image of the sources that the `active` lanes may meet, calls `body(counts, shift)`,
  /// which may search it once. `target(k)` is a point.
  template <class Target, class Body>
  FARFOLD_STAGE void each_image(std::uint32_t active, const Target& target,
                                const double (&radii)[held], const Body& body) {
    active_ = active;
    const int* const most = tree_.images;
    for (int a = -most[0]; a <= most[0] && active != 0; ++a) {
      for (int b = -most[1]; b <= most[1]; ++b) {
        for (int c = -most[2]; c <= most[2]; ++c) {
          const Point counts{1.0 * a, 1.0 * b, 1.0 * c};
          const Point shift = tree_.lattice.shifted({}, counts);
          for (int k = 0; k < held; ++k) {
            const Point x = target(k);
            const Ball ball =
                tree_.ball({x[0] - shift[0], x[1] - shift[1], x[2] - shift[2]}, radii[k]);
            for (int axis = 0; axis < 3; ++axis) centres_[axis][k] = ball.centre[axis];
            squares_[k] = ball.square;
          }
          if (start()) body(counts, shift);
        }
      }
    }
  }

  /// The next box of a level that a target may meet, or -1.
  FARFOLD_STAGE std::int32_t next_box(int wanted) {
    while (level_ < tree_.levels) {
      if (pending_ == 0) {
        pending_ = above(++level_);
        first_ = first_ >> 10 << 5;
        continue;
      }
      const std::int32_t box = first_ + take_bit(pending_);
      if (!any_meets(bounds(level_, box))) continue;
      if (level_ == wanted) return box;
      if (held != 1 || lane_ == level_) above_[level_ % held] = pending_;
      --level_;
      first_ = box * block_points;
      const std::int32_t count = tree_.level_begin[level_ + 1] - tree_.level_begin[level_];
      pending_ = vote([&](int lane, int) {
        const std::int32_t child = first_ + lane;
        const int others = (child ^ slice_.index >> 5 * level_) & (slice_.count - 1) >> 5 * level_;
        return child < count && others == 0 && meet(group_, bounds(level_, child));
      });
    }
    return -1;
  }

  [[nodiscard]] FARFOLD_STAGE Bounds bounds(int level, std::int32_t box) const {
    return tree_.bounds[tree_.level_begin[level] + box];
  }

  /// Whether the k-th target's own ball holds the middle of a box.
  [[nodiscard]] FARFOLD_STAGE bool holds_middle(int k, const Bounds& box) const {
    const auto middle = [&](int axis) { return (box.low[axis] + box.high[axis]) / 2; };
    return meets(k, {{middle(0), middle(1), middle(2)}, 0});
  }

  /// Calls `visit(k, source)`, in a fixed order, for each pair within the larger of its radii. The
  /// sources near the group are gathered, and then each lane marks its own and visits only those.
  template <class Visit>
  FARFOLD_STAGE void each_pair(const Visit& visit) {
#ifdef __CUDACC__
    __shared__ Batch batches[row_block_threads / block_points];
    Batch& batch = batches[threadIdx.x / block_points];
#else
    Batch batch;
#endif
    for (std::int32_t block = 0; block >= 0;) {
      int count = 0;
      while (count <= capacity - block_points && (block = next_box(0)) >= 0) {
        count += gather(block, batch, count);
      }
      std::uint32_t words[held] = {};
      int marked[held] = {};
      mark(batch, count, words, marked);
      for (int k = 0; k < held; ++k) {
        const std::int32_t* sources = nullptr;
        for (std::uint32_t bits = 0; bits != 0 || marked[k] != 0;) {
          if (bits == 0) {
            bits = batch.marks[--marked[k]][lane_ + k];
            sources = batch.sources + words[k] % 8 * block_points;
            words[k] /= 8;
          }
          visit(k, sources[take_bit(bits)]);
        }
      }
      wait();
    }
  }

 private:
  static constexpr int capacity = 8 * block_points;

  struct Batch {
    Ball balls[capacity];
    std::int32_t sources[capacity];
    std::uint32_t marks[capacity / block_points][block_points];  ///< [word][lane]
  };

  FARFOLD_STAGE static void wait() {
#ifdef __CUDACC__
    __syncwarp();
#endif
  }

  [[nodiscard]] FARFOLD_STAGE std::uint32_t above(int level) const {
#ifdef __CUDACC__
    return __shfl_sync(all_lanes, above_[0], level);
#else
    return above_[level];
#endif
  }

  /// Clears the highest bit, and returns its place.
  FARFOLD_STAGE static int take_bit(std::uint32_t& bits) {
#ifdef __CUDACC__
    const int place = 31 - __clz(static_cast<int>(bits));
#else
    const int place = 31 - std::countl_zero(bits);
#endif
    bits ^= 1U << place;
    return place;
  }

  FARFOLD_STAGE static float larger(float a, float b) {
#ifdef __CUDACC__
    return fmaxf(a, b);
#else
    return a > b ? a : b;
#endif
  }

  FARFOLD_STAGE static bool meet(const Bounds& a, const Bounds& b) {
    float square = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const float gap = larger(larger(a.low[axis] - b.high[axis], b.low[axis] - a.high[axis]), 0);
      square += gap * gap;
    }
    return square <= larger(a.square, b.square);
  }

  FARFOLD_STAGE static Bounds around(const Ball& ball) {
    const float* const x = ball.centre;
    return {{x[0], x[1], x[2]}, {x[0], x[1], x[2]}, ball.square};
  }

  [[nodiscard]] FARFOLD_STAGE bool meets(int k, const Ball& ball) const {
    const float x = centres_[0][k] - ball.centre[0];
    const float y = centres_[1][k] - ball.centre[1];
    const float z = centres_[2][k] - ball.centre[2];
    return x * x + y * y + z * z <= larger(squares_[k], ball.square);
  }

  /// Where the curve jumps, the group's box holds far more than its targets meet.
  [[nodiscard]] FARFOLD_STAGE bool any_meets(const Bounds& box) const {
    const std::uint32_t bits = vote([&](int, int k) {
      return meet(around({{centres_[0][k], centres_[1][k], centres_[2][k]}, squares_[k]}), box);
    });
    return (bits & active_) != 0;
  }

  FARFOLD_STAGE bool start() {
    level_ = tree_.levels - 1;
    if (!any_meets(bounds(level_, 0))) return false;
    first_ = 0;
    pending_ = 1;
    const auto most = [&](const float (&values)[held], float sign) {
      float found = -INFINITY;
      for (int k = 0; k < held; ++k) {
        if ((active_ >> (lane_ + k) & 1) != 0) found = larger(found, sign * values[k]);
      }
      return sign * row_maximum(found);
    };
    FARFOLD_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      group_.low[axis] = most(centres_[axis], -1);
      group_.high[axis] = most(centres_[axis], 1);
    }
    group_.square = most(squares_, 1);
    return true;
  }

  /// Appends the sources of a block that meet the group's box, and counts them.
  FARFOLD_STAGE int gather(std::int32_t block, Batch& batch, int count) const {
    const std::int32_t first = block * block_points;
    Ball balls[held];
    const std::uint32_t bits = vote([&](int lane, int k) {
      if (first + lane >= tree_.points.size) return false;
      balls[k] = tree_.balls[first + lane];
      return meet(group_, around(balls[k]));
    });
    count += count_ones(bits & ((1U << lane_) - 1));
    for (int k = 0; k < held; ++k) {
      if ((bits >> (lane_ + k) & 1) == 0) continue;
      batch.balls[count] = balls[k];
      batch.sources[count++] = tree_.order[first + lane_ + k];
    }
    return count_ones(bits);
  }

  /// Keeps a lane's `marked` words that are not 0, and their numbers in 3 bits each of `words`.
  FARFOLD_STAGE void mark(Batch& batch, int count, std::uint32_t (&words)[held],
                          int (&marked)[held]) const {
    wait();
    FARFOLD_KEEP_LOOP
    for (int first = 0; first < count; first += block_points) {
      const int size = count - first < block_points ? count - first : block_points;
      std::uint32_t bits[held] = {};
      FARFOLD_UNROLL
      for (int i = 0; i < (held == 1 ? block_points : size); ++i) {
        const Ball ball = batch.balls[first + i];
        FARFOLD_VECTORISE
        for (int k = 0; k < held; ++k) bits[k] |= meets(k, ball) ? 1U << i : 0;
      }
      for (int k = 0; k < held; ++k) {
        bits[k] &= ~0U >> (block_points - size);
        if (bits[k] == 0 || (active_ >> (lane_ + k) & 1) == 0) continue;
        batch.marks[marked[k]++][lane_ + k] = bits[k];
        words[k] = 8 * words[k] + first / block_points;
      }
    }
  }

  const BlockView& tree_;
  int lane_;
  Slice slice_;
  std::uint32_t active_ = 0;
  float centres_[3][held] = {};
  float squares_[held] = {};
  Bounds group_{};
  /// The walk: the boxes from `first_` on that are left on this level, and on those above.
  int level_ = 0;
  std::int32_t first_ = 0;
  std::uint32_t pending_ = 0;
  std::uint32_t above_[held] = {};  ///< a lane for each level
};

}  // namespace farfold::detail::FARFOLD_BACKEND
