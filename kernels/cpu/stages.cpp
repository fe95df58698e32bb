// The stages on OpenMP's threads, each compiled for every width of vector.

#include <algorithm>

#include "core/arithmetic.hpp"
#include "interpolation.hpp"
#include "transfer.hpp"

namespace farfold::detail::cpu {
namespace {

constexpr std::int64_t cells_a_task = 32;
constexpr std::int64_t points_a_task = 2048;

struct OneThread {
  static int lane() { return 0; }
  static int lanes() { return 1; }
  static void wait() {}
};

/// Calls `body(width, bytes, begin, end)` on ranges that cover `count` items.
template <class Body>
void for_each_range(int order, std::int64_t count, std::int64_t step, Body body) {
  const int vector_bytes = widest_vectors();
#pragma omp parallel for schedule(dynamic) if (count > step)
  for (std::int64_t begin = 0; begin < count; begin += step) {
    with_width(order, [&](auto width) {
      with_vectors(vector_bytes,
                   [&](auto bytes) { body(width, bytes, begin, std::min(begin + step, count)); });
    });
  }
}

template <class Real>
void run(const GatherCharges<Real>& job) {
  const std::int64_t count = job.sources.points.size;
#pragma omp parallel for schedule(static) if (count > 8 * points_a_task)
  for (std::int64_t i = 0; i < count; ++i) job.charges[i] = job.given[job.sources.order[i]];
}

template <class Real>
void run(const PointsToMultipoles<Real>& job) {
  for_each_range(job.basis.order, job.sources.leaf_count, cells_a_task,
                 [&](auto width, auto /*bytes*/, std::int64_t begin, std::int64_t end) {
                   StagedPoints<Real, decltype(width)::value> staged;
                   for (std::int64_t leaf = begin; leaf < end; ++leaf) {
                     points_to_multipole(OneThread{}, job, job.sources.leaves[leaf], staged);
                   }
                 });
}

template <class Real>
void run(const Transfer<Real>& job) {
  for_each_range(job.order, job.families, cells_a_task / 8,
                 [&](auto width, auto /*bytes*/, std::int64_t begin, std::int64_t end) {
                   StagedSiblings<Real, decltype(width)::value, 1> staged;
                   for (std::int64_t family = begin; family < end; ++family) {
                     transfer_siblings(OneThread{}, job, 8 * family, 8, staged);
                   }
                 });
}

template <class Real>
void run(const LocalsToPoints<Real>& job) {
  for_each_range(
      job.basis.order, job.targets.points.size, points_a_task,
      [&](auto width, auto bytes, std::int64_t point, std::int64_t end) {
        using N = Number<Real, decltype(bytes)::value>;
        while (point < end) {
          const Leaf& leaf = job.targets.leaves[job.targets.leaf_of[point]];
          const std::int64_t last =
              std::min<std::int64_t>({point + N::lanes, end, leaf.first_point + leaf.points});
          local_to_points<decltype(width)::value, N>(job, leaf, static_cast<std::int32_t>(point),
                                                     static_cast<int>(last - point));
          point = last;
        }
      });
}

}  // namespace

template <class Job>
void run_stage(const Job& job) {
  run(job);
}

template void run_stage(const GatherCharges<float>&);
template void run_stage(const GatherCharges<double>&);
template void run_stage(const PointsToMultipoles<float>&);
template void run_stage(const PointsToMultipoles<double>&);
template void run_stage(const Transfer<float>&);
template void run_stage(const Transfer<double>&);
template void run_stage(const LocalsToPoints<float>&);
template void run_stage(const LocalsToPoints<double>&);

}  // namespace farfold::detail::cpu
