#include "core/cuda_check.hpp"
#include "core/memory.hpp"
#include "core/side_stream.hpp"

namespace farfold::detail {

struct SideStream::Handles {
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream{nullptr, cudaStreamDestroy};
  std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> event{nullptr, cudaEventDestroy};

  void order(cudaStream_t first, cudaStream_t second) const {
    check_cuda(cudaEventRecord(event.get(), first), "ordering two streams");
    check_cuda(cudaStreamWaitEvent(second, event.get()), "ordering two streams");
  }
};

SideStream::SideStream(const Device& device) {
  if (!device.is_cuda()) return;
  const DeviceScope scope(device);
  constexpr const char* doing = "creating a stream";
  handles_ = std::make_unique<Handles>();
  int highest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(nullptr, &highest), doing);
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest), doing);
  handles_->stream.reset(stream);
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), doing);
  handles_->event.reset(event);
}

SideStream::~SideStream() = default;

Stream SideStream::fork(Stream main) const {
  if (!handles_) return main;
  handles_->order(main.handle(), handles_->stream.get());
  return handles_->stream.get();
}

void SideStream::join(Stream main) const {
  if (handles_) handles_->order(handles_->stream.get(), main.handle());
}

}  // namespace farfold::detail
