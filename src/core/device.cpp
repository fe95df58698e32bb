#include "farfold/device.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/runtime.hpp"

namespace farfold {

Device::Device(int index, std::shared_ptr<Allocator> allocator)
    : index_(index), allocator_(std::move(allocator)) {}

Device Device::cpu(std::shared_ptr<Allocator> allocator) { return {-1, std::move(allocator)}; }

Device Device::cuda(int index, std::shared_ptr<Allocator> allocator) {
  const auto [devices, why_none] = detail::runtime::census();
  if (devices == 0) {
    detail::fail(ErrorCode::no_device, "CUDA device ", index, " is not available: ", why_none);
  }
  if (index < 0 || index >= devices) {
    detail::fail(ErrorCode::no_device, "CUDA device ", index,
                 " does not exist: the last is device ", devices - 1);
  }
  return {index, std::move(allocator)};
}

int Device::cuda_count() noexcept { return detail::runtime::census().devices; }

std::string Device::name() const { return is_cuda() ? "cuda:" + std::to_string(index_) : "cpu"; }

}  // namespace farfold
