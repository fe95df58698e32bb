#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "fmm/far/far_field.hpp"
#include "fmm/far/stopwatch.hpp"
#include "fmm/images/image_field.hpp"
#include "fmm/pairs/corrections.hpp"
#include "fmm/product/call.hpp"
#include "fmm/product/heap_steps.hpp"
#include "fmm/seam/seam.hpp"
#include "fmm/waves/wave_field.hpp"

namespace farfold::detail {

/// One product, on arrays that are on the device: the order in which near and far fields run.
template <class Real>
struct Product {
  const Call& call;
  FarField<Real>& far;
  WaveField& waves;
  ImageField<Real>& images;
  /// The near field of one right-hand side. Its arrays are the solver's own scratch.
  DirectJob near_job;
  Real* packed;  ///< `near_job.charges`
  int most_rhs;  ///< that those arrays have room for
  Stopwatch watch;
  Seam<Real>* seam;  ///< null unless the call has a virial, and the lists wrap around
  PairKind taken;    ///< by `run`
  Real* scratch;     ///< of the corrections

  void run_far_field() const {
    for (std::int64_t rhs = 0; rhs < call.nrhs; ++rhs) {
      const CallArrays one = call.rhs(rhs);
      if (far.has_pairs()) {
        gather(one, packed, call.stream);
        ascend({0, 1}, 1, call.stream);
        descend(1, call.stream);
      }
      if (waves.is_set()) {
        fill_bytes(call.device, near_job.fields, 0,
                   call.to().points.size * call.values() * sizeof(Real), call.stream);
        add_waves({0, 1});
      }
      write(one.fields, {0, 1}, waves.is_set() ? static_cast<Real*>(near_job.fields) : nullptr, 1);
    }
    write_copies(call);
    correct_fields(call, PairKind::far);
  }

  void run() const {
    // A kernel that cannot serve the call must say so before anything is written.
    DirectShape shape = near_job.shape;
    for (std::int64_t left = call.nrhs; left > 0; left %= shape.nrhs) {
      shape.nrhs = batch(left);
      call.near.require(shape, near_job.precision);
    }
    for (std::int64_t first = 0; first < call.nrhs;) {
      const CallArrays part = call.rhs(first, batch(call.nrhs - first));
      run_together(part);
      if (has_heaps()) correct_fields(part, taken);
      first += part.nrhs;
    }
    if (call.geometry.corrections && call.virial_sum != nullptr) {
      call.geometry.corrections->add_seam(call.near, near_job, call.direction, call.fields.scales,
                                          scratch, *call.virial_sum, call.stream);
    }
  }

 private:
  /// How many of `nrhs` the next near field takes.
  [[nodiscard]] int batch(std::int64_t nrhs) const {
    const std::int64_t most = std::min<std::int64_t>(nrhs, most_rhs);
    DirectShape shape = near_job.shape;
    shape.nrhs = static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
    return shape.nrhs > 1 && call.near.batch_pays(shape, near_job.precision) ? shape.nrhs : 1;
  }

  /// The near field evaluates the kernel once a pair for all right-hand sides, and the far field
  /// takes them in groups. With images or a seam there is only one.
  void run_together(const CallArrays& arrays) const {
    DirectJob job = near_job;
    const int nrhs = job.shape.nrhs = static_cast<int>(arrays.nrhs);
    gather(arrays, packed, call.stream);
    // The far field's upper levels leave most of a GPU idle, so the near field runs beside it. Not
    // while M2L builds its transposed plan: if that fails, no work may be left on the side stream.
    const bool overlap = watch.seconds == nullptr && far.is_prepared(call.direction);
    const Stream far_stream = overlap ? call.side_stream.fork(call.stream) : call.stream;
    run_near(job);
    for (int rhs = 0; waves.is_set() && rhs < nrhs; ++rhs) add_waves({rhs, nrhs});
    // This waits, while the near field keeps a GPU busy.
    if (seam != nullptr)
      seam->prepare(call.geometry, far, call.direction, job.target_cores != nullptr, far_stream);
    const typename ImageField<Real>::Pass pass{
        call.device, call.direction,          call.near,
        job,         call.sources.components, call.fields.components,
        far,         call.virial_sum,         call.fields.scales};
    for (int first = 0; first < nrhs; first += far.most_rhs()) {
      const int count = std::min(far.most_rhs(), nrhs - first);
      const Stream stream = first == 0 ? far_stream : call.stream;
      if (far.has_pairs()) ascend({first, nrhs}, count, stream);
      if (images.is_set()) {
        watch.run(stages::p2m, [&] { images.send(pass, stream); });
        if (overlap) call.side_stream.join(call.stream);
        watch.run(stages::p2p, [&] { images.run_near(pass, call.stream); });
      }
      if (far.has_pairs()) descend(count, stream);
      if (seam != nullptr) add_seam(stream);
      if (overlap && first == 0) call.side_stream.join(call.stream);
      if (images.is_set()) watch.run(stages::l2p, [&] { images.receive(pass, call.stream); });
      for (int i = 0; i < count && far.has_pairs(); ++i) {
        const Real* const near = static_cast<const Real*>(job.fields) + (first + i) * call.values();
        write(arrays.fields.from_rhs(first + i), {i, count}, near, nrhs);
      }
    }
    if (!far.has_pairs()) write(arrays.fields, {}, static_cast<const Real*>(job.fields), nrhs);
    write_copies(arrays);
    add_own_heaps(arrays, job);
  }

  void add_seam(Stream stream) const {
    VirialSum& sum = *call.virial_sum;
    const Scale* const scale = call.fields.scales;
    watch.run(stages::m2l,
              [&] { seam->add_far(sum, call.geometry, far, call.direction, scale, stream); });
    watch.run(stages::p2p,
              [&] { seam->add_near(sum, call.near, near_job, call.direction, scale, stream); });
  }

  [[nodiscard]] bool has_heaps() const { return call.from().copies() + call.to().copies() != 0; }

  void run_near(const DirectJob& job) const {
    watch.run(stages::p2p, [&] { call.near.run(job, call.stream); });
    if (!has_heaps()) correct(job, taken);
  }

  void correct(const DirectJob& job, PairKind kind) const {
    if (!call.geometry.corrections) return;
    watch.run(stages::p2p, [&] {
      call.geometry.corrections->add(call.near, job, {call.direction, kind, &call.near_lists},
                                     scratch, call.stream);
    });
  }

  /// Adds the corrections to finished fields. They tell the points of a heap apart.
  void correct_fields(const CallArrays& given, PairKind kind) const {
    CallArrays arrays = given;
    const std::int64_t targets = call.to().points.size;
    auto* const fields = static_cast<Real*>(near_job.fields);
    arrays.fields.add = true;
    for (std::int64_t rhs = 0; call.geometry.corrections && rhs < arrays.nrhs; ++rhs) {
      const CallArrays one = arrays.rhs(rhs);
      run_stage(call.device, GatherSources<Real>{call.from().points.size, 1, one.sources, packed},
                call.stream);
      fill_bytes(call.device, fields, 0, targets * call.values() * sizeof(Real), call.stream);
      correct(near_job, kind);
      run_stage(call.device, ScatterFields<Real>{targets, 1, fields, one.fields}, call.stream);
    }
  }

  void gather(const CallArrays& arrays, Real* to, Stream stream) const {
    watch.run(stages::gather, [&] {
      const auto nrhs = static_cast<int>(arrays.nrhs);
      run_stage(call.device, GatherSources<Real>{call.from().points.size, nrhs, arrays.sources, to},
                stream);
      if (call.from().copies() == 0) return;
      const int values = nrhs * arrays.sources.components * near_job.shape.inputs();
      for (const bool first_pass : {true, false}) {
        const SumHeaps<Real> sum{call.from().near.heaps.view(), to, values, first_pass};
        for_each_row(call.device, sum.rows(), sum, stream);
      }
    });
  }

  /// `count` of the packed right-hand sides, from `first` on.
  [[nodiscard]] SourceValues inputs(typename FarField<Real>::Among first, int count) const {
    const int components = call.sources.components;
    auto values = SourceValues::packed(packed + first.index * components * near_job.shape.inputs(),
                                       first.count * components, near_job.shape.dipoles);
    values.components = count * components;
    return values;
  }

  /// To the near fields.
  void add_waves(typename FarField<Real>::Among rhs) const {
    const auto fields =
        FieldValues::packed(static_cast<Real*>(near_job.fields) + rhs.index * call.values(),
                            rhs.count * call.fields.components, near_job.shape.derivatives);
    watch.run(stages::m2l, [&] { waves.add(call.direction, inputs(rhs, 1), fields, call.stream); });
  }

  void ascend(typename FarField<Real>::Among first, int count, Stream stream) const {
    watch.run(stages::p2m, [&] { far.p2m(call.direction, inputs(first, count), stream); });
    watch.run(stages::m2m, [&] { far.m2m(call.direction, stream, Trees::of_points, count); });
  }

  void descend(int count, Stream stream) const {
    watch.run(stages::m2l, [&] { far.m2l(call.direction, stream, count); });
    watch.run(stages::l2l, [&] {
      far.l2l(call.direction, stream, Trees::of_points, count);
      if (images.is_set()) far.l2l(call.direction, stream, Trees::of_images);
    });
  }

  /// Overwrites one right-hand side with its locals, interpolated, plus any `near` fields, whose
  /// job had `near_nrhs`. Without far pairs it writes all those.
  void write(const FieldValues& fields, typename FarField<Real>::Among rhs, const Real* near,
             int near_nrhs) const {
    watch.run(stages::l2p, [&] {
      if (far.has_pairs())
        return far.l2p(call.direction, call.near_lists, rhs, near, near_nrhs, fields, call.stream);
      const Strided<RoughSize>& sizes = fields.far_sizes;
      fill_bytes(call.device, sizes.first, 0, near_nrhs * sizes.rhs_step * sizeof(RoughSize),
                 call.stream);
      run_stage(call.device,
                ScatterFields<Real>{call.to().points_in_cells(), near_nrhs, near, fields},
                call.stream);
    });
  }

  void write_copies(const CallArrays& arrays) const {
    if (call.to().copies() == 0) return;
    const CopyFields step{call.to().near.heaps.view(), arrays.fields, arrays.nrhs};
    watch.run(stages::l2p,
              [&] { for_each_row(call.device, call.to().copies(), step, call.stream); });
  }

  /// Completes the fields of a `job` that has run.
  void add_own_heaps(const CallArrays& arrays, const DirectJob& job) const {
    if (!job.exclude_self || call.to().copies() == 0) return;
    AddOwnHeap<Real> step{call.to().near.heaps.view(), arrays.sources,
                          static_cast<const Real*>(job.charges), arrays.fields, job.shape};
    step.fields.add = true;
    watch.run(stages::p2p, [&] {
      for (Limits rest = call.near.limits(job.shape, job.precision); !rest.empty();
           rest = rest.subspan(step.limit_count)) {
        step.limit_count = std::min(static_cast<int>(rest.size()), AddOwnHeap<Real>::limits_a_pass);
        std::copy_n(rest.begin(), step.limit_count, step.limits);
        for_each_row(call.device, step.heaps.count + call.to().copies(), step, call.stream);
      }
    });
  }
};

}  // namespace farfold::detail
