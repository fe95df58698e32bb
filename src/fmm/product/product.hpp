#pragma once

#include <cstdint>

#include "core/side_stream.hpp"
#include "farfold/fmm.hpp"
#include "fmm/far/far_field.hpp"
#include "fmm/near/near_field.hpp"

namespace farfold::detail {

/// One right-hand side as `GatherSources` leaves it.
template <class Real>
SourceValues<Real> packed_values(const Real* first, int components, bool dipoles) {
  const int inputs = DirectShape{.dipoles = dipoles}.inputs();
  SourceValues<Real> values{
      components, Strided<const Real>::dense(first, {components}, inputs), {}};
  if (dipoles) {
    values.dipoles = values.charges;
    ++values.dipoles.first;
  }
  return values;
}

/// One `apply`, on arrays that are on the device: the order in which near and far fields run. It
/// borrows from the solver.
template <class Real>
struct Product {
  /// Has the near field prepare all that `run` needs for so many right-hand sides.
  void require(std::int64_t nrhs) const;
  /// The arrays are the caller's.
  void run(SourceValues<Real> sources, FieldValues<Real> fields, std::int64_t nrhs) const;

  const Device& device;
  const Geometry& geometry;
  Direction direction;
  const NearLists& near_lists;  ///< of the receiving tree
  const NearField& near;
  FarField<Real>& far;
  const SideStream& rhs;
  /// The near field of one right-hand side, whose arrays are the solver's own scratch.
  DirectJob near_job;
  Real* packed_sources;  ///< `near_job.charges`
  Stream stream;
  FmmApplyOptions options;

 private:
  [[nodiscard]] int batch(std::int64_t nrhs) const;
  [[nodiscard]] SourceValues<Real> packed(const SourceValues<Real>& sources) const {
    return packed_values(packed_sources, sources.components, near_job.shape.dipoles);
  }
  void run_one(const SourceValues<Real>& sources, const FieldValues<Real>& fields,
               Stopwatch& watch) const;
  void run_far(const SourceValues<Real>& sources, const FieldValues<Real>& fields,
               std::int64_t nrhs, Stopwatch& watch) const;
  void add_near(const SourceValues<Real>& sources, FieldValues<Real> fields, int nrhs,
                Stopwatch& watch) const;
  void gather(const SourceValues<Real>& sources, int nrhs, Real* to, Stream on,
              Stopwatch& watch) const;
  void write_copies(const FieldValues<Real>& fields, std::int64_t nrhs, Stopwatch& watch) const;
  void add_own_heaps(const SourceValues<Real>& sources, FieldValues<Real> fields,
                     const DirectJob& job, Stopwatch& watch) const;
  void write(const FieldValues<Real>& fields, const Real* near_fields, Stopwatch& watch) const;
};

}  // namespace farfold::detail
