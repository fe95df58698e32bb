#pragma once

// The direct interaction on CUDA, for nvcc and for NVRTC. A block takes one group, and its warps
// share out the sources. A warp's lanes form as many teams as fit, each team holds all the targets
// in registers, and the teams share out the warp's sources. So leaves of any size fill most of it.
//
// Here a Pair (farfold/p2p/pairs.hpp) also has `add_at_zero(in, sums)`.

#include "farfold/p2p/pairs.hpp"
#include "farfold/p2p/tile.hpp"

namespace farfold::detail {

/// A thread's walk through its share of a group's runs, laid end to end.
class SourceWalk {
 public:
  __device__ SourceWalk(const DirectJob& job, const TargetGroup& group)
      : run_(job.runs + group.first_run),
        runs_left_(group.runs),
        ahead_(static_cast<int>(threadIdx.x)) {}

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
    ahead_ += static_cast<int>(blockDim.x);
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
  using Coordinate = typename Mode::Coordinate;
  using N = Number<Real>;
  static constexpr DirectTile tile{Pair::inputs, sizeof(Real)};
  static constexpr unsigned all_lanes = 0xffffffffU;

  /// A source: its coordinates, and its inputs.
  struct alignas(16) Staged {
    Real values[tile.bytes() / sizeof(Real)];
  };

  /// A warp's shared memory.
  struct Batch {
    Staged sources[tile.batch()];
    std::int32_t numbers[tile.batch()];
  };

  /// Serves `count` of the group's targets from `first` on, `held` of them a lane.
  __device__ DirectWarp(const DirectJob& job, const TargetGroup& group, Batch& batch, int first,
                        int count)
      : job_(job),
        group_(group),
        batch_(batch),
        first_(first),
        end_(first + count),
        lane_(threadIdx.x % warp_lanes),
        team_size_((count + held - 1) / held),
        teams_(warp_lanes / team_size_),
        team_(lane_ / team_size_) {
#pragma unroll
    for (int t = 0; t < held; ++t) {
      const Coordinate* const x = Mode::point(job.targets, target_number(t));
      Real square = 0;
      for (int axis = 0; axis < 3; ++axis) {
        targets_[t][axis] = N::of(narrowed(x[axis], axis));
        square += targets_[t][axis].raw * targets_[t][axis].raw;
      }
      if (narrows) close_ = ::max(close_, square * (close_share * close_share));
      if (has_cores()) close_ = ::max(close_, static_cast<Real>(core(t) * core(t)));
#pragma unroll
      for (N& sum : sums_[t]) sum = 0;
    }
  }

  __device__ void run(const Pair& pair) {
    SourceWalk walk(job_, group_);
    // The rounds of staging that reach into the first run.
    const SourceRun first = narrows || group_.runs == 0 ? SourceRun{} : job_.runs[group_.first_run];
    int guarded = (first.end - first.begin + blockDim.x - 1) / blockDim.x;
    for (int count = tile.batch(); count == tile.batch(); guarded -= rounds) {
      count = stage(walk);
      int index = team_ < teams_ ? team_ : count;
      add_guarded(pair, index, narrows || has_cores() ? count : ::min(count, guarded * warp_lanes));
      if constexpr (!narrows) add_plain(pair, index, count);
      __syncwarp();
    }
    write();
  }

 private:
  /// Points in double are rounded to float, as measured from the group's first target. That costs a
  /// pair 4 bits at most, unless it's closer than this share of its target's distance from there.
  static constexpr bool narrows = sizeof(Coordinate) > sizeof(Real);
  static constexpr Real close_share = 1.0 / 16;
  static constexpr int rounds = tile.batch() / warp_lanes;

  [[nodiscard]] __device__ Real narrowed(Coordinate x, int axis) const {
    if constexpr (narrows) x -= __ldg(Mode::point(job_.targets, group_.first_target) + axis);
    return static_cast<Real>(x);
  }

  [[nodiscard]] __device__ int target_index(int t) const {
    return first_ + t * team_size_ + lane_ - team_ * team_size_;
  }

  /// Spare places repeat the last target.
  [[nodiscard]] __device__ std::int32_t target_number(int t) const {
    return group_.first_target + ::min(target_index(t), end_ - 1);
  }

  [[nodiscard]] __device__ bool has_cores() const { return job_.target_cores != nullptr; }
  [[nodiscard]] __device__ double core(int t) const {
    return __ldg(job_.target_cores + target_number(t));
  }

  __device__ void read_source(std::int32_t number, Coordinate (&x)[3]) const {
    for (int axis = 0; axis < 3; ++axis) x[axis] = __ldg(Mode::point(job_.sources, number) + axis);
  }

  /// Brings the next batch into shared memory, and returns its size.
  __device__ int stage(SourceWalk& walk) const {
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
    Coordinate x[rounds][3];
    Real first_input[rounds];
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      read_source(sources[round], x[round]);
      if (Pair::inputs == 1) first_input[round] = __ldg(charges + sources[round]);
    }
    if (Mode::is_periodic(job_)) {
#pragma unroll
      for (auto& point : x) Mode::wrap(job_, group_, point);
    }
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      Staged* const staged = batch_.sources + round * warp_lanes;
      batch_.numbers[round * warp_lanes + lane_] = sources[round];
      for (int axis = 0; axis < 3; ++axis)
        staged[lane_].values[axis] = narrowed(x[round][axis], axis);
      if constexpr (Pair::inputs == 1) {
        staged[lane_].values[3] = first_input[round];
      } else {
        // Neighbouring lanes read neighbouring values.
#pragma unroll 8
        for (int step = 0; step < Pair::inputs; ++step) {
          const unsigned owner = (step * unsigned{warp_lanes} + lane_) / Pair::inputs;
          const unsigned input = (step * unsigned{warp_lanes} + lane_) % Pair::inputs;
          const std::int64_t source = __shfl_sync(all_lanes, sources[round], owner);
          staged[owner].values[3 + input] = __ldg(charges + source * Pair::inputs + input);
        }
      }
    }
    __syncwarp();
    return count;
  }

  /// A staged source and one of the lane's targets.
  struct Pairing {
    __device__ Pairing(const N (&target)[3], const Staged& source) {
      for (int axis = 0; axis < 3; ++axis) r[axis] = target[axis] - N::of(source.values[axis]);
      square = square_of(r);
    }

    N r[3];
    N square;
  };

  struct Inputs {
    __device__ explicit Inputs(const Staged& source, Real factor = 1) {
#pragma unroll
      for (int i = 0; i < Pair::inputs; ++i) values[i] = N::of(factor * source.values[3 + i]);
    }

    N values[Pair::inputs];
  };

  __device__ void add(const Pair& pair, const Staged& source) {
    const Inputs in(source);
#pragma unroll
    for (int t = 0; t < held; ++t) {
      const Pairing pairing(targets_[t], source);
      pair.add(pairing.r, pairing.square, in.values, sums_[t]);
    }
  }

  /// Adds this team's share of the staged sources from `index` up to `end`. None is close.
  __device__ void add_plain(const Pair& pair, int index, int end) {
#pragma unroll 1
    for (; index < end; index += teams_) add(pair, Staged(batch_.sources[index]));
  }

  /// The same for sources that may be close, or at distance zero.
  __device__ void add_guarded(const Pair& pair, int& index, int end) {
    // Only a cheap Pair gains from one test for all targets, and has the registers for it.
    constexpr bool is_cheap = held == most_held && Pair::outputs * sizeof(Real) <= 64;
#pragma unroll 1
    for (; index < end; index += teams_) {
      const Staged source = batch_.sources[index];
      bool any_close = !is_cheap;
#pragma unroll
      for (const auto& target : targets_) any_close |= Pairing(target, source).square.raw <= close_;
      if (__builtin_expect(!any_close, 1)) {
        add(pair, source);
        continue;
      }
      const std::int32_t number = batch_.numbers[index];
      // Faded inputs replace the source's, since a copy would cost all pairs registers. The next
      // target then counts as close, and so reads them again. For many inputs that takes more
      // registers than fading them for each target does.
      constexpr bool are_many = Pair::inputs * sizeof(Real) > 64;
      Inputs in(source);
      Real close = close_;
#pragma unroll
      for (int t = 0; t < held; ++t) {
        Pairing pairing(targets_[t], source);
        Real share = 1;
        if (!(pairing.square.raw > close)) {
          const bool apart = is_apart(t, number, pairing);
          if (has_cores()) {
            if (apart && core(t) != 0)
              share = core_share(pairing.square, N(core_slope<Real>(core(t)))).raw;
            if (share == 0) continue;
            if constexpr (!are_many) {
              in = Inputs(batch_.sources[index], share);
              close = share < 1 ? __int_as_float(0x7f800000) : close_;
            }
          }
          if (!apart) {
            if (pair.has_limits && number != excluded_source(job_, target_number(t))) {
              pair.add_at_zero((are_many ? Inputs(source) : in).values, sums_[t]);
            }
            continue;
          }
        }
        if constexpr (are_many) in = Inputs(source, share);
        pair.add(pairing.r, pairing.square, in.values, sums_[t]);
      }
    }
  }

  /// Measures a close pair anew, from the points as they were given.
  __device__ bool is_apart(int t, std::int32_t source, Pairing& pairing) const {
    Coordinate r[3];
    if constexpr (narrows) {
      read_source(source, r);
      if (Mode::is_periodic(job_)) Mode::wrap(job_, group_, r);
      for (int axis = 0; axis < 3; ++axis) {
        r[axis] = __ldg(Mode::point(job_.targets, target_number(t)) + axis) - r[axis];
        pairing.r[axis] = r[axis];
      }
      pairing.square = square_of(pairing.r);
    } else {
      for (int axis = 0; axis < 3; ++axis) r[axis] = pairing.r[axis].raw;
    }
    return r[0] != 0 || r[1] != 0 || r[2] != 0;
  }

  /// Adds the teams' sums and then the warps' in a fixed order. Each warp's first team writes.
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
    Output* const outputs = static_cast<Output*>(job_.fields) + group_.first_output;
    for (unsigned turn = 0; turn < blockDim.x; turn += warp_lanes) {
      if (turn != 0) __syncthreads();
      if (threadIdx.x - turn >= static_cast<unsigned>(team_size_)) continue;
#pragma unroll
      for (int t = 0; t < held; ++t) {
        if (target_index(t) >= end_) break;
        Output output;
#pragma unroll
        for (int i = 0; i < Pair::outputs; ++i) {
          if (turn != 0 || job_.add) sums_[t][i].raw += outputs[target_index(t)].values[i];
          output.values[i] = sums_[t][i].raw;
        }
        outputs[target_index(t)] = output;
      }
    }
  }

  const DirectJob& job_;
  const TargetGroup& group_;
  Batch& batch_;
  int first_, end_;
  int lane_, team_size_, teams_, team_;
  Real close_ = 0;  ///< the square of the distance up to which a pair is measured anew
  N targets_[held][3];
  N sums_[held][Pair::outputs];
};

/// The body of a kernel for a job with a list. A thread takes one target.
template <class Mode, class Pair>
__device__ __forceinline__ void add_listed(const DirectJob& job, const Pair& pair) {
  using Real = typename Mode::Real;
  using N = Number<Real>;
  const std::int64_t target = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (target >= job.list.targets) return;
  N sums[Pair::outputs];
#pragma unroll
  for (N& sum : sums) sum = 0;
  bool any = false;
  const auto add = [&](std::int64_t source, const N(&r)[3], bool apart, Real factor) {
    const Real* const charges = static_cast<const Real*>(job.charges) + source * Pair::inputs;
    N in[Pair::inputs];
#pragma unroll
    for (int i = 0; i < Pair::inputs; ++i) in[i] = N::of(factor * __ldg(charges + i));
    if (apart) {
      pair.add(r, square_of(r), in, sums);
    } else if (pair.has_limits) {
      pair.add_at_zero(in, sums);
    }
    any = true;
  };
  for_each_listed<Mode>(job, static_cast<std::int32_t>(target), add);
  if (!any) return;
  Real* const fields = static_cast<Real*>(job.fields) + target * Pair::outputs;
#pragma unroll
  for (int i = 0; i < Pair::outputs; ++i) fields[i] += sums[i].raw;
}

/// That for any other job. Both are launched as `DirectTile` says.
template <class Mode, int held, class Pair>
__device__ __forceinline__ void sum_groups(const DirectJob& job, const Pair& pair) {
  using Warp = DirectWarp<Mode, Pair, held>;
  static_assert(sizeof(typename Warp::Batch) == Warp::tile.batch_bytes());
  extern __shared__ float4 batches[];
  auto& batch = reinterpret_cast<typename Warp::Batch*>(batches)[threadIdx.x / warp_lanes];
  const TargetGroup group = job.groups[blockIdx.x];
  if (job.add && group.runs == 0) return;
  if constexpr (held == most_held) {
    Warp(job, group, batch, 0, group.targets).run(pair);
  } else {
    for (int first = 0; first < group.targets;) {
      int count = ::min(group.targets - first, held * warp_lanes);
      // One team that leaves many lanes idle is slower than two full ones and a second pass.
      if (count > 16 * held && count <= 24 * held) count = 16 * held;
      Warp(job, group, batch, first, count).run(pair);
      first += count;
    }
  }
}

}  // namespace farfold::detail
