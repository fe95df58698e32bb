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

namespace farfold::detail {

/// One product, on arrays that are on the device: the order in which near and far fields run.
template <class Real>
struct Product {
  const Call& call;
  FarField<Real>& far;
  ImageField<Real>& images;
  /// The near field of one right-hand side, whose arrays are the solver's own scratch.
  DirectJob near_job;
  Real* packed;  ///< `near_job.charges`
  bool batches;  ///< the near field may take several right-hand sides at once
  Stopwatch watch;
  Seam<Real>* seam;  ///< null unless the call has a virial, and the lists wrap around
  PairKind taken;    ///< by `run`
  Real* scratch;     ///< of the corrections

  void run_far_field() const {
    run_far(call);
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
      if (part.nrhs == 1) {
        run_one(part);
      } else {
        run_far(part);
        add_near(part);
      }
      if (has_heaps()) correct_fields(part, taken);
      first += part.nrhs;
    }
    if (call.geometry.corrections && call.virial_sum != nullptr) {
      call.geometry.corrections->add_seam(call.near, near_job, call.direction, call.fields.scales,
                                          scratch, *call.virial_sum, call.stream);
    }
  }

 private:
  /// How many of `nrhs` the next near field takes. Several must fit where the expansions are.
  [[nodiscard]] int batch(std::int64_t nrhs) const {
    if (nrhs == 1 || !batches || !far.has_pairs()) return 1;
    const auto fitting = [](const auto& side, int values) {
      return side.room / std::max<std::int64_t>(side.tree->points.size * values, 1);
    };
    const std::int64_t most = std::min(
        {nrhs, std::int64_t{call.near.most_rhs(near_job.shape)},
         fitting(far.multipoles(call.direction), call.sources.components * near_job.shape.inputs()),
         fitting(far.locals(call.direction), call.values())});
    DirectShape shape = near_job.shape;
    shape.nrhs = static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
    return shape.nrhs > 1 && call.near.batch_pays(shape, near_job.precision) ? shape.nrhs : 1;
  }

  void run_one(const CallArrays& arrays) const {
    gather(arrays, packed, call.stream);
    // The far field's upper levels leave most of a GPU idle, so the near field runs beside it. Not
    // while M2L builds its transposed plan: if that fails, no work may be left on the side stream.
    const bool overlap = watch.seconds == nullptr && far.is_prepared(call.direction);
    const Stream far_stream = overlap ? call.side_stream.fork(call.stream) : call.stream;
    run_near(near_job);
    // This waits, while the near field keeps a GPU busy.
    if (seam != nullptr) {
      seam->prepare(call.geometry, far, call.direction, near_job.target_cores != nullptr,
                    far_stream);
    }
    const typename ImageField<Real>::Pass pass{
        call.device, call.direction,          call.near,
        near_job,    call.sources.components, call.fields.components,
        far,         call.virial_sum,         call.fields.scales};
    if (far.has_pairs()) ascend(far_stream);
    if (images.is_set()) {
      watch.run(stages::p2m, [&] { images.send(pass, far_stream); });
      if (overlap) call.side_stream.join(call.stream);
      watch.run(stages::p2p, [&] { images.run_near(pass, call.stream); });
    }
    if (far.has_pairs()) {
      watch.run(stages::m2l, [&] { far.m2l(call.direction, far_stream); });
      watch.run(stages::l2l, [&] {
        far.l2l(call.direction, far_stream);
        if (images.is_set()) far.l2l(call.direction, far_stream, Trees::of_images);
      });
    }
    if (seam != nullptr) add_seam(far_stream);
    if (overlap) call.side_stream.join(call.stream);
    if (images.is_set()) watch.run(stages::l2p, [&] { images.receive(pass, call.stream); });
    write(arrays.fields, static_cast<const Real*>(near_job.fields));
    write_copies(arrays);
    add_own_heaps(arrays, near_job);
  }

  void add_seam(Stream stream) const {
    VirialSum& sum = *call.virial_sum;
    const Scale* const scale = call.fields.scales;
    watch.run(stages::m2l,
              [&] { seam->add_far(sum, call.geometry, far, call.direction, scale, stream); });
    watch.run(stages::p2p,
              [&] { seam->add_near(sum, call.near, near_job, call.direction, scale, stream); });
  }

  /// Overwrites the fields. After M2L the multipoles are free, so the next right-hand side ascends
  /// while this one descends.
  void run_far(const CallArrays& arrays) const {
    const auto start = [&](std::int64_t rhs, Stream stream) {
      gather(arrays.rhs(rhs), packed, stream);
      ascend(stream);
    };
    for (std::int64_t rhs = 0; rhs < arrays.nrhs; ++rhs) {
      const bool more = far.has_pairs() && rhs + 1 < arrays.nrhs;
      const bool overlap = more && watch.seconds == nullptr;
      if (far.has_pairs()) {
        if (rhs == 0) start(0, call.stream);
        watch.run(stages::m2l, [&] { far.m2l(call.direction, call.stream); });
        if (more) start(rhs + 1, overlap ? call.side_stream.fork(call.stream) : call.stream);
        watch.run(stages::l2l, [&] { far.l2l(call.direction, call.stream); });
      }
      write(arrays.fields.from_rhs(rhs), nullptr);
      if (overlap) call.side_stream.join(call.stream);
    }
  }

  /// Evaluates the kernel once a pair for all right-hand sides, in the arrays of the expansions.
  void add_near(CallArrays arrays) const {
    Real* const inputs = far.multipoles(call.direction).array.first;
    Real* const outputs = far.locals(call.direction).array.first;
    gather(arrays, inputs, call.stream);
    DirectJob job = near_job;
    job.shape.nrhs = static_cast<int>(arrays.nrhs);
    job.charges = inputs;
    job.fields = outputs;
    run_near(job);
    arrays.fields.add = true;
    watch.run(stages::l2p, [&] { scatter(outputs, job.shape.nrhs, arrays.fields); });
    write_copies(arrays);
    add_own_heaps(arrays, job);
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
  void correct_fields(CallArrays arrays, PairKind kind) const {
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

  void ascend(Stream stream) const {
    const auto values =
        SourceValues::packed(packed, call.sources.components, near_job.shape.dipoles);
    watch.run(stages::p2m, [&] { far.p2m(call.direction, values, stream); });
    watch.run(stages::m2m, [&] { far.m2m(call.direction, stream); });
  }

  void scatter(const Real* from, int nrhs, const FieldValues& fields) const {
    run_stage(call.device, ScatterFields<Real>{call.to().points_in_cells(), nrhs, from, fields},
              call.stream);
  }

  /// Overwrites one right-hand side with the locals, interpolated, plus any `near_fields`.
  void write(const FieldValues& fields, const Real* near_fields) const {
    watch.run(stages::l2p, [&] {
      if (!far.has_pairs()) {
        const Strided<RoughSize>& sizes = fields.far_sizes;
        fill_bytes(call.device, sizes.first, 0, sizes.rhs_step * sizeof(RoughSize), call.stream);
        return scatter(near_fields, 1, fields);
      }
      far.l2p(call.direction, call.near_lists, near_fields, static_cast<Real*>(near_job.fields),
              fields, call.stream);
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
