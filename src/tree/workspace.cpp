#include "tree/workspace.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

constexpr std::size_t alignment = 256;
/// Room in every block for counters and other small arrays.
constexpr std::size_t spare_bytes = std::size_t{1} << 16;

}  // namespace

Workspace::Workspace(Device device, Stream stream, std::size_t expected_bytes)
    : device_(std::move(device)), stream_(stream), expected_bytes_(expected_bytes) {}

Workspace::Workspace(Device device, Stream stream, std::span<std::byte> lent)
    : device_(std::move(device)), stream_(stream), expected_bytes_(0), blocks_{lent} {}

Workspace::~Workspace() {
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Builds end with a wait of their own, so an error is on its way to the caller already.
  }
}

void* Workspace::take_bytes(std::size_t bytes, std::string_view what) {
  check_interrupt();
  if (bytes == 0) return nullptr;
  bytes = round_up(bytes, alignment);
  while (top_.block < blocks_.size() && top_.used + bytes > blocks_[top_.block].size()) {
    ++top_.block;
    top_.used = 0;
  }
  if (top_.block == blocks_.size()) {
    const std::size_t size = blocks_.empty() ? std::max(bytes, expected_bytes_) : bytes;
    Buffer<std::byte>& block = owned_.emplace_back(device_, size + spare_bytes, what);
    blocks_.emplace_back(block.data(), block.size());
  }
  return blocks_[top_.block].data() + std::exchange(top_.used, top_.used + bytes);
}

const Readback& Workspace::readback() {
  if (!readback_) readback_ = Readback::borrow(device_, stream_);
  return *readback_;
}

void* Workspace::take_result_bytes(std::size_t bytes) {
  if (!device_.is_cuda()) return take_bytes(bytes, "a reduction");
  check_interrupt();
  return readback().results +
         std::exchange(top_.results, top_.results + round_up(bytes, alignment));
}

}  // namespace farfold::detail
