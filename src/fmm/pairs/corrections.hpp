#pragma once

// Exclusions and softening, as what they add to the sums of the plain kernel (docs/fmm-method.md).

#include <memory>
#include <vector>

#include "fmm/arrays/virial_sum.hpp"
#include "fmm/geometry/geometry.hpp"
#include "fmm/pairs/exclusions.hpp"
#include "fmm/pairs/softening.hpp"
#include "fmm/sums/all_pairs.hpp"

namespace farfold::detail {

/// The pairs that a pass of the corrections takes, and how.
struct PairChoice {
  Direction direction = Direction::forward;
  PairKind taken = PairKind::all;
  const NearLists* near_lists = nullptr;  ///< of the receiving tree, unless it takes all
  bool nearest_only = false;              ///< of a source's images
  Lever lever = {};
};

/// Those of one geometry. They are complete, and never change.
class Corrections {
 public:
  /// What the caller gave. Either may be null.
  struct Given {
    std::shared_ptr<const Exclusions> exclusions;
    std::shared_ptr<const Radii> radii;
  };

  /// Null if there are none. `device` has the memory. It may share some with `previous`. Waits.
  static std::shared_ptr<const Corrections> make(const Device& device, const Geometry& geometry,
                                                 const Lattice& lattice, const Given& given,
                                                 const Corrections* previous, Stream stream);

  [[nodiscard]] const std::shared_ptr<const Radii>& radii() const noexcept { return given_.radii; }
  /// The `DirectJob::target_cores` of a product's near field, in the tree's order.
  [[nodiscard]] const double* cores(Direction direction) const noexcept;
  /// Whether an excluded pair may be so close that sums without cores would lose the rest.
  [[nodiscard]] bool has_tight_exclusions() const noexcept { return is_tight_; }
  /// The reals that `add` needs.
  [[nodiscard]] std::int64_t scratch_size() const;

  /// Adds to the fields of all targets of a job, whose arrays are in the trees' orders. The inputs
  /// of heaps are not summed.
  void add(const NearField& near, const DirectJob& job, const PairChoice& choice, void* scratch,
           Stream stream) const;

  /// Adds the terms of the pairs that cross a cell's faces, for the one right-hand side of such a
  /// job. It overwrites the job's fields. `scale` is null, or that of the charges.
  void add_seam(const NearField& near, DirectJob job, Direction direction, const Scale* scale,
                void* scratch, VirialSum& sum, Stream stream) const;

  // In these the targets are the problem's `own_sources` in the receiving tree, or else all.

  /// Gives exact sums their cores, in the workspace. `stream` writes them.
  void set_cores(Workspace& workspace, Direction direction, DirectProblem& problem,
                 Stream stream) const;
  /// Completes those sums.
  void add_exactly(Workspace& workspace, const NearField& near, const DirectProblem& problem,
                   const PairChoice& choice, double* fields) const;
  /// Likewise completes `Summation::virial`.
  void add_exact_virial(Workspace& workspace, const NearField& near, DirectProblem problem,
                        VirialSum& sum) const;
  /// Estimates the root sums of squares of the corrected terms, by nearest images. Waits.
  [[nodiscard]] std::vector<double> terms(Workspace& workspace, const NearField& near,
                                          DirectProblem problem, Direction direction) const;

  /// For `make`.
  Corrections(Device device, Geometry geometry, const Lattice& lattice, Given given);

 private:
  void list(Workspace& workspace, const Corrections* previous);
  void soften(Workspace& workspace);
  [[nodiscard]] CoreLimit core_limit() const;
  [[nodiscard]] double exact_core() const;
  /// Null for points without radii.
  [[nodiscard]] const double* inverse_radii_of(const PointTree& tree) const;
  [[nodiscard]] const SoftenedSide& side(Direction direction) const;
  [[nodiscard]] SoftenedJob softened_job(const DirectJob& job, const PairChoice& choice) const;
  void add_listed(const NearField& near, DirectJob job, std::int64_t targets,
                  const PairChoice& choice, Stream stream) const;

  Device device_;
  Geometry geometry_;
  Lattice lattice_;
  Given given_;
  ListedExclusions listed_;
  bool is_tight_ = false;
  Buffer<double> cores_;  ///< without softening
  Buffer<double> inverse_radii_;
  SoftenedSide sides_[2];  ///< [direction], and only the first where the targets are the sources
};

/// The `DirectJob::target_cores` of a product's near field.
inline const double* cores_of(const Geometry& geometry, Direction direction) {
  return geometry.corrections ? geometry.corrections->cores(direction) : nullptr;
}

}  // namespace farfold::detail
