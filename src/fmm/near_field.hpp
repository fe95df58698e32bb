#pragma once

#include <memory>

#include "farfold/detail/direct_job.hpp"
#include "farfold/kernel.hpp"

namespace farfold::detail {

/// A kernel's direct interaction on one device.
class NearField {
 public:
  /// @throws Error `unsupported` if the kernel has no code for the device.
  NearField(const Device& device, const Kernel& kernel);

  /// @throws Error `unsupported` for a plain callable.
  void require_gradient() const;

  [[nodiscard]] Field<double> at_zero() const noexcept { return at_zero_; }

  /// A CUDA device must be current.
  void run(const DirectJob& job, Stream stream) const;

 private:
  bool on_cuda_;
  Kernel kernel_;
  std::shared_ptr<const Direct> direct_;
  Field<double> at_zero_{};
};

}  // namespace farfold::detail
