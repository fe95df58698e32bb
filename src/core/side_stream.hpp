#pragma once

#include <memory>

#include "core/memory.hpp"
#include "core/runtime.hpp"

namespace farfold::detail {

/// A second CUDA stream, of high priority, for a chain of small kernels to run beside a large one.
/// A graph can capture both calls. On the CPU they do nothing.
class SideStream {
 public:
  explicit SideStream(const Device& device) {
    if (!device.is_cuda()) return;
    const DeviceScope scope(device);
    stream_ = runtime::make_urgent_stream();
    event_ = runtime::make_event();
  }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  [[nodiscard]] Stream stream() const noexcept { return stream_.get(); }

  /// Returns the stream, whose next work follows all that `main` holds now.
  [[nodiscard]] Stream fork(Stream main) const {
    if (!stream_) return main;
    runtime::order(main, stream(), event_);
    return stream();
  }

  /// Makes the next work of `main` follow all that this stream holds now.
  void join(Stream main) const {
    if (stream_) runtime::order(stream(), main, event_);
  }

 private:
  std::shared_ptr<CUstream_st> stream_;
  runtime::Event event_;
};

}  // namespace farfold::detail
