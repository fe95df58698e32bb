#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct CUstream_st;  // cudaStream_t points to this

namespace farfold {

/// A source of memory for one `Device`: host memory for the CPU, device memory for CUDA.
class Allocator {
 public:
  virtual ~Allocator() = default;

  /// Returns `bytes` (never 0) aligned to 64 bytes and ready for use on any stream. To fail,
  /// return null or throw `std::bad_alloc`.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* pointer, std::size_t bytes) noexcept = 0;
};

/// Where arrays live and work runs. farfold leaves the caller's current CUDA device unchanged.
class Device {
 public:
  /// The host, with as many threads as OpenMP gives.
  static Device cpu(std::shared_ptr<Allocator> allocator = nullptr);

  /// @throws Error `no_device` if CUDA is not built in or the device does not exist.
  static Device cuda(int index = 0, std::shared_ptr<Allocator> allocator = nullptr);

  /// The number of usable CUDA devices: 0 without a driver, or in a build without CUDA.
  static int cuda_count() noexcept;

  [[nodiscard]] bool is_cuda() const noexcept { return index_ >= 0; }
  /// The CUDA ordinal, or -1 for the CPU.
  [[nodiscard]] int index() const noexcept { return index_; }
  /// "cpu", or "cuda:" and the ordinal.
  [[nodiscard]] std::string name() const;
  /// Null where farfold allocates for itself.
  [[nodiscard]] const std::shared_ptr<Allocator>& allocator() const noexcept { return allocator_; }

 private:
  Device(int index, std::shared_ptr<Allocator> allocator);

  int index_;
  std::shared_ptr<Allocator> allocator_;
};

/// A borrowed `cudaStream_t`; by default the null stream. The CPU ignores it.
class Stream {
 public:
  Stream() = default;
  Stream(CUstream_st* handle) noexcept : handle_(handle) {}

  [[nodiscard]] CUstream_st* handle() const noexcept { return handle_; }

 private:
  CUstream_st* handle_ = nullptr;
};

}  // namespace farfold
