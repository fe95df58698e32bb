#pragma once

// The direct interaction on CUDA, for nvcc and for NVRTC. A warp takes one group. Its lanes form as
// many teams as fit, each team holds all the targets in registers, and the teams share out the
// sources. So leaves of any size fill most of a warp.
//
// Here a Pair (farfold/p2p/pairs.hpp) also has `add_at_zero(in, sums)`.

#include "farfold/p2p/pairs.hpp"
#include "farfold/p2p/tile.hpp"

namespace farfold::detail {

/// A lane's walk through every 32nd source of a group's runs, laid end to end.
class SourceWalk {
 public:
  __device__ SourceWalk(const DirectJob& job, const TargetGroup& group, int lane)
      : run_(job.runs + group.first_run), runs_left_(group.runs), ahead_(lane) {}

  /// -1 after the last.
  __device__ std::int32_t next() {
    while (ahead_ >= 0) {
      if (runs_left_ == 0) return -1;
      --runs_left_;
      const int2 run = __ldg(reinterpret_cast<const int2*>(run_++));
      end_ = run.y;
      ahead_ -= run.y - run.x;
    }
    const std::int32_t source = end_ + ahead_;
    ahead_ += warp_lanes;
    return source;
  }

 private:
  const SourceRun* run_;
  int runs_left_;
  std::int32_t end_ = 0;  ///< of the current run
  std::int32_t ahead_;    ///< of that end
};

template <class Mode, class Pair, int held>
class DirectWarp {
 public:
  using Real = typename Mode::Real;
  using N = Number<Real>;
  static constexpr DirectTile tile{Mode::parts + Pair::inputs, sizeof(Real)};
  static constexpr int batch = tile.batch();
  static constexpr int warps = tile.warps();
  static constexpr unsigned all_lanes = 0xffffffffU;

  /// A source in shared memory: its parts, and its inputs.
  struct alignas(16) Staged {
    Real values[tile.bytes() / sizeof(Real)];
  };

  /// Serves `count` of the group's targets from `first` on, `held` of them a lane.
  __device__ DirectWarp(const DirectJob& job, const TargetGroup& group, Staged* staged, int first,
                        int count)
      : job_(job),
        group_(group),
        staged_(staged),
        origin_(Mode::origin(job, group)),
        first_(first),
        end_(first + count),
        lane_(threadIdx.x % warp_lanes),
        team_size_((count + held - 1) / held),
        teams_(warp_lanes / team_size_),
        team_(lane_ / team_size_) {
#pragma unroll
    for (int t = 0; t < held; ++t) {
      Mode::read(Mode::point(job.targets, target_number(t)), origin_,
                 [&](int part, Real value) { targets_[t][part] = N::of(value); });
#pragma unroll
      for (N& sum : sums_[t]) sum = 0;
    }
  }

  __device__ void run(const Pair& pair) {
    SourceWalk walk(job_, group_, lane_);
    SourceRun guarded = group_.runs == 0 ? SourceRun{} : job_.runs[group_.first_run];
    for (int count = batch; count == batch;) {
      count = stage(walk);
      int index = team_ < teams_ ? team_ : count;
      const int close = ::min(count, guarded.end - guarded.begin);
      add<true>(pair, index, close, guarded.begin);
      add<false>(pair, index, count, 0);
      guarded.begin += close;
    }
    write();
  }

 private:
  [[nodiscard]] __device__ int target_index(int t) const {
    return first_ + t * team_size_ + lane_ - team_ * team_size_;
  }

  /// Spare places repeat the last target.
  [[nodiscard]] __device__ std::int32_t target_number(int t) const {
    return group_.first_target + ::min(target_index(t), end_ - 1);
  }

  /// Brings the next batch into shared memory, and returns its size.
  __device__ int stage(SourceWalk& walk) const {
    constexpr int rounds = batch / warp_lanes;
    std::int32_t sources[rounds];
    int count = 0;
#pragma unroll
    for (std::int32_t& source : sources) {
      source = walk.next();
      count += __popc(__ballot_sync(all_lanes, source >= 0));
      source = ::max(source, 0);
    }
    if (count == 0) return 0;
    const auto* const charges = static_cast<const Real*>(job_.charges);
    typename Mode::Coordinate x[rounds][3];
    Real first_input[rounds];
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const auto* const point = Mode::point(job_.sources, sources[round]);
      for (int axis = 0; axis < 3; ++axis) x[round][axis] = point[axis];
      if (Pair::inputs == 1) first_input[round] = charges[sources[round]];
    }
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      Staged* const staged = staged_ + round * warp_lanes;
      if (Mode::is_periodic(job_)) Mode::wrap(job_, group_, x[round]);
      Mode::read(x[round], origin_,
                 [&](int part, Real value) { staged[lane_].values[part] = value; });
      if constexpr (Pair::inputs == 1) {
        staged[lane_].values[Mode::parts] = first_input[round];
      } else {
        // Neighbouring lanes read neighbouring values.
#pragma unroll 8
        for (int step = 0; step < Pair::inputs; ++step) {
          const unsigned owner = (step * unsigned{warp_lanes} + lane_) / Pair::inputs;
          const unsigned input = (step * unsigned{warp_lanes} + lane_) % Pair::inputs;
          const std::int64_t source = __shfl_sync(all_lanes, sources[round], owner);
          staged[owner].values[Mode::parts + input] =
              __ldg(charges + source * Pair::inputs + input);
        }
      }
    }
    __syncwarp();
    return count;
  }

  /// Adds this team's share of the staged sources from `index` up to `end`. If `guarded`, they may
  /// be at distance zero, and their numbers start at `first_source`.
  template <bool guarded>
  __device__ void add(const Pair& pair, int& index, int end, std::int32_t first_source) {
#pragma unroll 1
    for (; index < end; index += teams_) {
      const Staged staged = staged_[index];
      N source[Mode::parts];
      N in[Pair::inputs];
#pragma unroll
      for (int part = 0; part < Mode::parts; ++part) source[part] = N::of(staged.values[part]);
#pragma unroll
      for (int i = 0; i < Pair::inputs; ++i) in[i] = N::of(staged.values[Mode::parts + i]);
#pragma unroll
      for (int t = 0; t < held; ++t) {
        const Separation<N> d(targets_[t], source);
        if (!guarded || d.r[0].raw != 0 || d.r[1].raw != 0 || d.r[2].raw != 0) {
          pair.add(d.r, d.square(), in, sums_[t]);
        } else if (pair.has_limits &&
                   first_source + index != excluded_source(job_, target_number(t))) {
          pair.add_at_zero(in, sums_[t]);
        }
      }
    }
    __syncwarp();
  }

  /// Adds the teams' sums in a fixed order, and lets the first team write them.
  __device__ void write() {
    for (int step = 1; step < teams_; step *= 2) {
#pragma unroll
      for (int i = 0; i < held * Pair::outputs; ++i) {
        Real& sum = sums_[i / Pair::outputs][i % Pair::outputs].raw;
        const Real other = __shfl_down_sync(all_lanes, sum, step * team_size_);
        if (team_ + step < teams_) sum += other;
      }
    }
    struct alignas(Pair::outputs * sizeof(Real) % 16 == 0 ? 16 : sizeof(Real)) Output {
      Real values[Pair::outputs];
    };
#pragma unroll
    for (int t = 0; t < held; ++t) {
      if (team_ != 0 || target_index(t) >= end_) break;
      Output output;
#pragma unroll
      for (int i = 0; i < Pair::outputs; ++i) output.values[i] = sums_[t][i].raw;
      static_cast<Output*>(job_.fields)[group_.first_output + target_index(t)] = output;
    }
  }

  const DirectJob& job_;
  const TargetGroup& group_;
  Staged* staged_;
  const typename Mode::Coordinate* origin_;
  int first_, end_;
  int lane_, team_size_, teams_, team_;
  N targets_[held][Mode::parts];
  N sums_[held][Pair::outputs];
};

/// The body of a kernel whose blocks have `DirectTile::warps` warps.
template <class Mode, int held, class Pair>
__device__ __forceinline__ void sum_groups(const DirectJob& job, const Pair& pair) {
  using Warp = DirectWarp<Mode, Pair, held>;
  __shared__ typename Warp::Staged staged[Warp::warps][Warp::batch];
  const unsigned warp = threadIdx.x / warp_lanes;
  const unsigned index = blockIdx.x * Warp::warps + warp;
  if (index >= static_cast<unsigned>(job.group_count)) return;
  const TargetGroup group = job.groups[index];
  if constexpr (held == most_held) {
    Warp(job, group, staged[warp], 0, group.targets).run(pair);
  } else {
    for (int first = 0; first < group.targets;) {
      int count = ::min(group.targets - first, held * warp_lanes);
      // One team that leaves many lanes idle is slower than two full ones and a second pass.
      if (count > 16 * held && count <= 24 * held) count = 16 * held;
      Warp(job, group, staged[warp], first, count).run(pair);
      first += count;
    }
  }
}

}  // namespace farfold::detail
