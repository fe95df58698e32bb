#pragma once

// P2M, M2M, L2L and L2P: raw arrays in, raw arrays out, on the CPU or the current CUDA device.

#include <cstdint>

#include "core/point_array.hpp"
#include "farfold/device.hpp"
#include "farfold/p2p/job.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// The arrays below are padded with zeros to this many nodes.
inline constexpr int widest_axis = 18;

/// The Lagrange polynomials of one axis: L_i(x) = weights[i] * product over j != i of x - nodes[j].
template <class Real>
struct Lagrange {
  int order;
  Real nodes[widest_axis];
  Real weights[widest_axis];
};

/// A cell and its consecutive points.
struct Leaf {
  std::int32_t cell;
  std::int32_t first_point, points;
  /// Where the first point lies in the cell, from -1 to 1. The others are measured from it, which
  /// keeps their detail at any depth.
  double place[3];
  /// They differ in a periodic box whose cells are not cubes.
  double inverse_half_width[3];
};

struct LeafPoints {
  PointArray points;
  const Leaf* leaves;
  std::int32_t leaf_count;
  const std::int32_t* leaf_of;  ///< [point]
  const std::int32_t* order;    ///< [point]: the caller's index
};

/// Packs the caller's charges and dipoles as `DirectJob::charges` has them.
template <class Real>
struct GatherSources {
  std::int64_t points;
  int nrhs;  ///< a power of 2
  SourceValues given;
  Real* packed;
};

/// Writes `DirectJob::fields` to the caller's arrays. Without `packed` it writes zeros.
template <class Real>
struct ScatterFields {
  std::int64_t points;
  int nrhs;  ///< a power of 2
  const Real* packed;
  FieldValues given;
};

/// Overwrites the leaves' multipoles.
template <class Real>
struct PointsToMultipoles {
  Lagrange<Real> basis;
  LeafPoints sources;
  SourceValues values;
  Strided<Real> multipoles;
};

/// M2M or L2L for the families of one level.
template <class Real>
struct Transfer {
  int order;
  /// [lower or upper child][from node][to node]
  Real matrices[2][widest_axis][widest_axis];
  bool upward;
  /// Going up, sets the parents where the default adds to them.
  bool overwrite;
  std::int32_t families;
  /// Going up, so many of the first families set their parents to zero.
  std::int32_t cleared;
  const std::int32_t* parents;   ///< [family]: a cell, or -1
  const std::int32_t* children;  ///< [family][octant]: likewise
  int components;
  Strided<Real> expansions;
};

template <class Real>
struct LocalsToPoints {
  Lagrange<Real> basis;
  LeafPoints targets;
  Strided<const Real> locals;
  /// Null, or the `DirectJob::fields` of one right-hand side, which are added to the result.
  const Real* near;
  FieldValues fields;
  /// If given, it takes the result in place of the arrays of `fields`: in their order, but packed
  /// as `near` is.
  Real* packed = nullptr;
  int near_nrhs = 1;  ///< that the job of `near` had
};

/// Calls `X(job type)` for each job that the two back ends define.
#define FARFOLD_STAGE_JOBS(X)   \
  X(GatherSources<float>)       \
  X(GatherSources<double>)      \
  X(ScatterFields<float>)       \
  X(ScatterFields<double>)      \
  X(PointsToMultipoles<float>)  \
  X(PointsToMultipoles<double>) \
  X(Transfer<float>)            \
  X(Transfer<double>)           \
  X(LocalsToPoints<float>)      \
  X(LocalsToPoints<double>)

namespace cpu {
template <class Job>
void run_stage(const Job& job);
}  // namespace cpu

namespace gpu {
template <class Job>
void run_stage(const Job& job, Stream stream);
}  // namespace gpu

template <class Job>
void run_stage([[maybe_unused]] const Device& device, const Job& job,
               [[maybe_unused]] Stream stream) {
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) return gpu::run_stage(job, stream);
#endif
  cpu::run_stage(job);
}

}  // namespace farfold::detail
