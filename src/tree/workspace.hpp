#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "core/readback.hpp"

namespace farfold::detail {

/// A device, a stream, and a stack of temporary memory for the work on that stream.
///
/// Space is reused in stream order, and goes back to the allocator only once the stream is idle.
/// Declare a workspace after the results it fills, so that they too outlive its pending work. Keep
/// one between builds, and the later builds allocate nothing but their results.
class Workspace {
  struct Top {
    std::size_t block = 0;
    std::size_t used = 0;
    std::size_t results = 0;  ///< the bytes taken of the readback
  };

 public:
  /// Gives back, on leaving a scope, all that was taken within it.
  class Frame {
   public:
    explicit Frame(Workspace& workspace) : workspace_(workspace), top_(workspace.top_) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() { workspace_.top_ = top_; }

    /// Leaves all that was taken until now to the frame around this one.
    void keep() { top_ = workspace_.top_; }

   private:
    Workspace& workspace_;
    Top top_;
  };

  /// The first allocation has room for `expected_bytes`, so a fair guess makes it the only one.
  Workspace(Device device, Stream stream, std::size_t expected_bytes);
  /// Borrows its first block, which may be empty.
  Workspace(Device device, Stream stream, std::span<std::byte> lent);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  [[nodiscard]] const Device& device() const noexcept { return device_; }
  [[nodiscard]] Stream stream() const noexcept { return stream_; }

  /// An uninitialised array. `what` names it if there is no room.
  template <class T>
  [[nodiscard]] T* take(std::int64_t count, std::string_view what) {
    return static_cast<T*>(take_bytes(bytes_of<T>(count), what));
  }

  /// The same, with every byte set to `byte`.
  template <class T>
  [[nodiscard]] T* take_filled(std::int64_t count, int byte, std::string_view what) {
    T* array = take<T>(count, what);
    fill(array, count, byte);
    return array;
  }

  /// An array that the device writes, and the host reads after a `wait`. All that are in use must
  /// fit in a `Readback`.
  template <class T>
  [[nodiscard]] T* take_result(std::int64_t count = 1) {
    return static_cast<T*>(take_result_bytes(bytes_of<T>(count)));
  }

  /// On CUDA only.
  [[nodiscard]] const Readback& readback();

  template <class T>
  void fill(T* array, std::int64_t count, int byte) const {
    fill_bytes(device_, array, byte, bytes_of<T>(count), stream_);
  }

  /// Brings one value to the host. Waits for the stream.
  template <class T>
  [[nodiscard]] T read(const T* value) const {
    T copy{};
    copy_bytes(device_, &copy, value, sizeof(T), stream_);
    return copy;
  }

  void wait() const { synchronize(device_, stream_); }

 private:
  template <class T>
  static std::size_t bytes_of(std::int64_t count) {
    return static_cast<std::size_t>(count) * sizeof(T);
  }

  void* take_bytes(std::size_t bytes, std::string_view what);
  void* take_result_bytes(std::size_t bytes);

  Device device_;
  Stream stream_;
  std::size_t expected_bytes_;
  std::vector<std::span<std::byte>> blocks_;
  std::vector<Buffer<std::byte>> owned_;
  std::shared_ptr<const Readback> readback_;
  Top top_;
};

}  // namespace farfold::detail
