// The stages on OpenMP's threads, each compiled for every width of vector.

#include <algorithm>
#include <array>
#include <span>

#include "core/interrupt.hpp"
#include "l2p.hpp"
#include "p2m.hpp"
#include "transfer.hpp"

namespace farfold::detail::cpu {
namespace {

constexpr std::int64_t leaves_a_turn = 32;
constexpr std::int64_t families_a_turn = 4;
constexpr std::int64_t few_points = 16384;
constexpr std::int64_t points_ahead = 32;

struct OneThread {
  static constexpr int lanes = 1;

  static int lane() { return 0; }
  static void wait() {}
};

using Widths = Constants<4, 6, 8, 12, 14, 18>;

/// Calls `body(bytes, task, staged)` for each task, with a `Staged` for it to work in.
template <class Staged, class Body>
void for_each_task(std::int64_t count, std::int64_t step, Body body) {
  const int vector_bytes = widest_vectors();
#pragma omp parallel for schedule(dynamic) if (count > step)
  for (std::int64_t begin = 0; begin < count; begin += step) {
    if (is_interrupted()) continue;
    with_vectors(vector_bytes, [&](auto bytes) {
      Staged staged;
      for (std::int64_t task = begin; task < std::min(begin + step, count); ++task) {
        body(bytes, static_cast<std::uint32_t>(task), staged);
      }
    });
  }
  check_interrupt();
}

/// A gather or a scatter, which reads or writes the caller's `arrays`.
template <class Job>
void move_points(const Job& job, std::span<const ValueArray> arrays) {
  const int sweep = rhs_a_sweep(job);
  for (int first = 0; first < job.nrhs; first += sweep) {
    check_interrupt();
#pragma omp parallel for schedule(static) if (job.points > few_points)
    for (std::int64_t point = 0; point < job.points; ++point) {
      const std::int64_t later =
          item_of(job.given.order, std::min(point + points_ahead, job.points - 1));
      for (int rhs = first; rhs < first + sweep; ++rhs) {
        for (const ValueArray& array : arrays) __builtin_prefetch(address_of(array, later, 0, rhs));
        move_point(job, point, rhs);
      }
    }
  }
}

template <class Real>
void run(const GatherSources<Real>& job) {
  move_points(job, std::array{job.given.charges, job.given.dipoles});
}

template <class Real>
void run(const ScatterFields<Real>& job) {
  move_points(job, job.given.arrays);
}

template <class Real>
void run(const PointsToMultipoles<Real>& job) {
  Widths::select(job.basis.order, [&]<int width>(Constant<width>) {
    for_each_task<StagedTerms<Real, width, 1>>(
        task_count(job), leaves_a_turn, [&](auto bytes, std::uint32_t task, auto& staged) {
          using N = Number<Real, decltype(bytes)::value>;
          points_to_multipole<N>(OneThread{}, job, job.basis.order, task, staged);
        });
  });
}

template <class Real>
void run(const Transfer<Real>& job) {
  Widths::select(job.order, [&]<int width>(Constant<width>) {
    for_each_task<StagedQuarters<Real, width, 1>>(
        task_count(job, 1), families_a_turn, [&](auto /*bytes*/, std::uint32_t task, auto& staged) {
          job.upward ? merge_family(OneThread{}, job, job.order, task, staged)
                     : part_family(OneThread{}, job, job.order, task, staged);
        });
  });
}

template <class Real>
void run(const LocalsToPoints<Real>& job) {
  const auto interpolate = [&]<int width, int derivatives>(Constant<width>, Constant<derivatives>) {
    for_each_task<StagedPieces<Real, width, 1>>(
        piece_count(job), leaves_a_turn, [&](auto bytes, std::uint32_t task, auto& staged) {
          using N = Number<Real, decltype(bytes)::value>;
          locals_to_points<derivatives, N>(OneThread{}, job, job.basis.order, task, staged);
        });
  };
  with_width_and_derivatives<Widths>(job, interpolate);
}

}  // namespace

template <class Job>
void run_stage(const Job& job) {
  run(job);
}

#define FARFOLD_DEFINE(...) template void run_stage(const __VA_ARGS__&);
FARFOLD_STAGE_JOBS(FARFOLD_DEFINE)

}  // namespace farfold::detail::cpu
