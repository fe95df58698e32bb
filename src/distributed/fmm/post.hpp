#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "core/buffer.hpp"
#include "core/runtime.hpp"
#include "distributed/fmm/route.hpp"

namespace farfold::detail {

/// The slots at both ends of one trip at a time. A GPU's pass through pinned memory, so MPI sees
/// only the host's. A rank with a `failure` still takes part, so that none waits for it.
class Post {
 public:
  explicit Post(Device device) : device_(std::move(device)) {}

  /// With the stream idle.
  void reserve(const Route::Trip& trip) {
    out_.reserve(device_, trip.sent.bytes());
    in_.reserve(device_, trip.received.bytes());
  }

  [[nodiscard]] void* out() { return out_.slots.data(); }
  [[nodiscard]] void* in() { return in_.slots.data(); }

  void start(const Route::Trip& trip, std::exception_ptr& failure, Stream stream) {
    attempt(failure, [&] {
      if (device_.is_cuda()) copy_bytes(device_, out_.on_host(), out(), trip.sent.bytes(), stream);
    });
    trip.start(out_.on_host(), in_.on_host());
    trip.peers->progress();
  }

  void finish(const Route::Trip& trip, std::exception_ptr& failure, Stream stream) {
    trip.peers->wait();
    attempt(failure, [&] {
      if (device_.is_cuda())
        copy_bytes(device_, in(), in_.on_host(), trip.received.bytes(), stream);
    });
  }

  /// A whole trip, with nothing to do meanwhile.
  void deliver(const Route::Trip& trip, std::exception_ptr& failure, Stream stream) {
    start(trip, failure, stream);
    finish(trip, failure, stream);
  }

 private:
  struct End {
    Buffer<std::byte> slots;
    std::shared_ptr<void> pinned;

    void reserve(const Device& device, std::int64_t bytes) {
      constexpr const char* what = "the messages";
      if (bytes <= std::ssize(slots)) return;
      Buffer<std::byte> larger(device, bytes + bytes / 16, what);
      fill_bytes(device, larger.data(), 0, larger.size());  // the padding travels too
      synchronize(device);
      if (device.is_cuda()) pinned = runtime::pin(larger.size(), what);
      slots = std::move(larger);
    }
    [[nodiscard]] void* on_host() { return pinned ? pinned.get() : slots.data(); }
  };

  Device device_;
  End out_, in_;
};

}  // namespace farfold::detail
