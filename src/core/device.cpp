#include "farfold/device.hpp"

#include <omp.h>
#include <pthread.h>

#include <utility>

#include "core/fail.hpp"
#include "core/runtime.hpp"

namespace farfold {
namespace {

/// A child has only the thread that forked, and libgomp would wait there for that thread's workers.
/// So they end before a fork, and the next loop of either process starts new ones.
void end_workers() {
  // The host's number since OpenMP 5.2. Asking for all devices may load their drivers.
  constexpr int host = -1;
  if (omp_pause_resource(omp_pause_soft, host) != 0) omp_pause_resource_all(omp_pause_soft);
}

// Here, since every program that links the library statically links this file.
[[maybe_unused]] const int watches_forks =
    pthread_atfork(end_workers, nullptr, detail::runtime::enter_child);

}  // namespace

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
