#include "core/readback.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>

#include "core/buffer.hpp"
#include "core/runtime.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "reading results back";

struct Entry {
  Entry(int device, Stream stream)
      : results(runtime::pin(Readback::result_bytes, what)),
        counters(Device::cuda(device), Readback::counter_count, what),
        readback{static_cast<std::byte*>(results.get()), counters.data()},
        allocation(runtime::locate(counters.data()).allocation) {
    runtime::fill(counters.data(), 0, counters.bytes(), stream);
  }

  /// A reset of the device frees all memory.
  [[nodiscard]] bool serves(const Device& device) const {
    return !lent && counters.device().index() == device.index() &&
           runtime::locate(counters.data()).allocation == allocation;
  }

  std::shared_ptr<void> results;
  Buffer<unsigned long long> counters;
  Readback readback;
  unsigned long long allocation;
  std::atomic<bool> lent = false;
};

}  // namespace

std::shared_ptr<const Readback> Readback::borrow(const Device& device, Stream stream) {
  static std::mutex mutex;
  static auto& entries = *new std::list<Entry>;  // CUDA may be gone before static objects are
  const std::scoped_lock lock(mutex);
  const auto idle = std::ranges::find_if(entries, [&](const Entry& e) { return e.serves(device); });
  Entry& entry = idle != entries.end() ? *idle : entries.emplace_back(device.index(), stream);
  entry.lent = true;
  return {&entry.readback, [&entry](const Readback*) { entry.lent = false; }};
}

}  // namespace farfold::detail
