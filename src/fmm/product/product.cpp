#include "fmm/product/product.hpp"

#include <algorithm>
#include <bit>

#include "fmm/product/heap_steps.hpp"

namespace farfold::detail {

template <class Real>
void Product<Real>::require(std::int64_t nrhs) const {
  if (options.far_field_only) return;
  DirectShape shape = near_job.shape;
  for (; nrhs > 0; nrhs %= shape.nrhs) {
    shape.nrhs = batch(nrhs);
    near.require(shape, near_job.precision);
  }
}

template <class Real>
void Product<Real>::run(SourceValues<Real> sources, FieldValues<Real> fields,
                        std::int64_t nrhs) const {
  sources.order = geometry.from(direction).order.data();
  fields.order = geometry.to(direction).order.data();
  Stopwatch watch(device, stream, options.seconds);
  if (options.far_field_only) {
    run_far(sources, fields, nrhs, watch);
    return write_copies(fields, nrhs, watch);
  }
  for (std::int64_t first = 0; first < nrhs;) {
    const int count = batch(nrhs - first);
    if (count == 1) {
      run_one(sources.from_rhs(first), fields.from_rhs(first), watch);
    } else {
      run_far(sources.from_rhs(first), fields.from_rhs(first), count, watch);
      add_near(sources.from_rhs(first), fields.from_rhs(first), count, watch);
    }
    first += count;
  }
}

/// How many of `nrhs` the next near field takes. Several must fit where the expansions are.
template <class Real>
int Product<Real>::batch(std::int64_t nrhs) const {
  const DirectShape& shape = near_job.shape;
  const auto fitting = [](std::int64_t room, const PointTree& tree, int values) {
    return room / std::max<std::int64_t>(tree.points.size * values, 1);
  };
  if (nrhs == 1 || !far.has_pairs()) return 1;
  const std::int64_t most =
      std::min({nrhs, std::int64_t{near.most_rhs(shape)},
                fitting(far.multipoles_room(direction), geometry.from(direction),
                        far.multipoles(direction).item_step / far.nodes() * shape.inputs()),
                fitting(far.locals_room(direction), geometry.to(direction),
                        far.locals(direction).item_step / far.nodes() * shape.outputs())});
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
}

template <class Real>
void Product<Real>::run_one(const SourceValues<Real>& sources, const FieldValues<Real>& fields,
                            Stopwatch& watch) const {
  gather(sources, 1, packed_sources, stream, watch);
  // The far field's upper levels leave most of a GPU idle, so the near field runs beside it. Not
  // while M2L builds its transposed plan: if that fails, no work may be left on the side stream.
  const bool overlap = options.seconds == nullptr && far.is_prepared(direction);
  const Stream far_stream = overlap ? rhs.fork(stream) : stream;
  near.run(near_job, stream);
  watch.finish(&StageSeconds::p2p);
  if (far.has_pairs()) {
    far.ascend(geometry, direction, packed(sources), far_stream, watch);
    far.cross(geometry, direction, far_stream, watch);
    far.descend(geometry, direction, far_stream, watch);
  }
  if (overlap) rhs.join(stream);
  write(fields, static_cast<const Real*>(near_job.fields), watch);
  write_copies(fields, 1, watch);
  add_own_heaps(sources, fields, near_job, watch);
}

/// Overwrites the fields. After M2L the multipoles are free, so the next right-hand side ascends
/// while this one descends.
template <class Real>
void Product<Real>::run_far(const SourceValues<Real>& sources, const FieldValues<Real>& fields,
                            std::int64_t nrhs, Stopwatch& watch) const {
  if (!far.has_pairs()) {
    for (std::int64_t i = 0; i < nrhs; ++i) write(fields.from_rhs(i), nullptr, watch);
    return;
  }
  const auto ascend = [&](std::int64_t index, Stream on) {
    gather(sources.from_rhs(index), 1, packed_sources, on, watch);
    far.ascend(geometry, direction, packed(sources), on, watch);
  };
  if (nrhs > 0) ascend(0, stream);
  for (std::int64_t i = 0; i < nrhs; ++i) {
    far.cross(geometry, direction, stream, watch);
    const bool overlap = options.seconds == nullptr && i + 1 < nrhs;
    if (i + 1 < nrhs) ascend(i + 1, overlap ? rhs.fork(stream) : stream);
    far.descend(geometry, direction, stream, watch);
    write(fields.from_rhs(i), nullptr, watch);
    if (overlap) rhs.join(stream);
  }
}

/// Evaluates the kernel once a pair for all `nrhs`, in the arrays of the expansions.
template <class Real>
void Product<Real>::add_near(const SourceValues<Real>& sources, FieldValues<Real> fields, int nrhs,
                             Stopwatch& watch) const {
  Real* const inputs = far.multipoles(direction).first;
  Real* const outputs = far.locals(direction).first;
  gather(sources, nrhs, inputs, stream, watch);
  DirectJob job = near_job;
  job.shape.nrhs = nrhs;
  job.charges = inputs;
  job.fields = outputs;
  near.run(job, stream);
  watch.finish(&StageSeconds::p2p);
  fields.add = true;
  run_stage(
      device,
      ScatterFields<Real, Real>{geometry.to(direction).points_in_cells(), nrhs, outputs, fields},
      stream);
  watch.finish(&StageSeconds::l2p);
  write_copies(fields, nrhs, watch);
  add_own_heaps(sources, fields, job, watch);
}

template <class Real>
void Product<Real>::gather(const SourceValues<Real>& sources, int nrhs, Real* to, Stream on,
                           Stopwatch& watch) const {
  run_stage(device,
            GatherSources<Real, Real>{geometry.from(direction).points.size, nrhs, sources, to}, on);
  const HeapView heaps = geometry.from(direction).near.heaps.view();
  for (const bool first_pass : {true, false}) {
    if (heaps.count == 0) break;
    const SumHeaps<Real> sum{heaps, to, nrhs * sources.components * near_job.shape.inputs(),
                             first_pass};
    for_each_row(device, sum.rows(), sum, on);
  }
  watch.finish(&StageSeconds::gather);
}

template <class Real>
void Product<Real>::write_copies(const FieldValues<Real>& fields, std::int64_t nrhs,
                                 Stopwatch& watch) const {
  const PointTree& to = geometry.to(direction);
  if (to.copies() == 0) return;
  for_each_row(device, to.copies(), CopyFields<Real>{to.near.heaps.view(), fields, nrhs}, stream);
  watch.finish(&StageSeconds::l2p);
}

/// Completes the fields of a `job` that has run.
template <class Real>
void Product<Real>::add_own_heaps(const SourceValues<Real>& sources, FieldValues<Real> fields,
                                  const DirectJob& job, Stopwatch& watch) const {
  const PointTree& tree = geometry.to(direction);
  if (!job.exclude_self || tree.copies() == 0) return;
  fields.add = true;
  AddOwnHeap<Real> step{tree.near.heaps.view(), sources, static_cast<const Real*>(job.charges),
                        fields, job.shape};
  for (Limits rest = near.limits(job.shape, job.precision); !rest.empty();
       rest = rest.subspan(step.limit_count)) {
    step.limit_count = std::min(static_cast<int>(rest.size()), AddOwnHeap<Real>::most_limits);
    std::copy_n(rest.begin(), step.limit_count, step.limits);
    for_each_row(device, step.heaps.count + tree.copies(), step, stream);
  }
  watch.finish(&StageSeconds::p2p);
}

/// Overwrites one right-hand side with the locals, interpolated, plus any `near_fields`.
template <class Real>
void Product<Real>::write(const FieldValues<Real>& fields, const Real* near_fields,
                          Stopwatch& watch) const {
  const PointTree& to = geometry.to(direction);
  if (far.has_pairs()) {
    run_stage(device,
              LocalsToPoints<Real>{far.lagrange(), to.leaf_points(near_lists),
                                   far.locals(direction).read_only(), near_fields, fields},
              stream);
  } else {
    run_stage(device, ScatterFields<Real, Real>{to.points_in_cells(), 1, near_fields, fields},
              stream);
  }
  watch.finish(&StageSeconds::l2p);
}

template struct Product<float>;
template struct Product<double>;

}  // namespace farfold::detail
