#pragma once

#include <utility>

#include "farfold/fmm.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/far/accuracy.hpp"
#include "fmm/geometry/periodic_box.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// What follows from a kernel and the options alone. Copies share what they have prepared, and no
/// result depends on that.
class Setup {
 public:
  /// Checks the options. `memo` is as in `Accuracy`.
  Setup(Device device, const Kernel& kernel, const FmmOptions& options, bool is_float,
        AccuracyMemo* memo = nullptr)
      : device_(std::move(device)),
        arrays_device_(options.host_arrays ? Device::cpu() : device_),
        options_(options),
        kernel_(kernel),
        box_(kernel_, options, is_float),
        near_(device_, kernel_.base),
        summation_(device_, kernel_.base, near_, box_.lattice()),
        first_guess_(Accuracy(kernel_.base, options, is_float, memo).with_stretch(box_.stretch())) {
  }

  /// For options that differ only in their box and in `host_arrays`. It shares what `other`
  /// prepares.
  Setup(const Setup& other, const FmmOptions& options, bool is_derivative, AccuracyMemo* memo)
      : device_(other.device_),
        arrays_device_(options.host_arrays ? Device::cpu() : device_),
        options_(options),
        kernel_(other.kernel_),
        box_(kernel_, options, other.first_guess_.in_float(), is_derivative),
        near_(other.near_),
        summation_(other.summation_.with(box_.lattice())),
        first_guess_(Accuracy(kernel_.base, options, other.first_guess_.in_float(), memo)
                         .with_stretch(box_.stretch())) {}

  [[nodiscard]] const Device& arrays_device() const noexcept { return arrays_device_; }

  /// Checks the caller's arrays, for so many points.
  template <class Real>
  [[nodiscard]] CallArrays check_arrays(std::int64_t sources, std::int64_t targets,
                                        Direction direction, Inputs<Real> inputs,
                                        Outputs<Real> outputs, std::int64_t systems = 1) const {
    End from = source_end(kernel_.base, sources);
    End to = target_end(kernel_.base, targets);
    if (direction == Direction::transposed) std::swap(from, to);
    auto arrays =
        CallArrays::check(arrays_device_, inputs, from, outputs, to, kernel_.map, systems);
    arrays.on_host = arrays_device_.index() != device_.index();
    return arrays;
  }

 protected:
  Device device_;
  Device arrays_device_;  ///< where the caller's arrays are
  FmmOptions options_;
  MappedKernel kernel_;
  PeriodicBox box_;
  NearField near_;
  Summation summation_;
  Accuracy first_guess_;
};

}  // namespace farfold::detail
