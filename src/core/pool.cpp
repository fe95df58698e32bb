#include "core/pool.hpp"

#include <algorithm>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"
#include "farfold/error.hpp"

namespace farfold::detail {
namespace {

constexpr int in_use = -1;
constexpr int most_idle_rounds = 4;
constexpr std::size_t small_bytes = 4096;

/// A new block has some room to grow, and serves no request much smaller than itself.
std::size_t with_room(std::size_t bytes) { return round_up(bytes + bytes / 32, small_bytes); }
std::size_t largest_fit(std::size_t bytes) { return bytes + bytes / 4 + 2 * small_bytes; }

}  // namespace

Pool::Pool(Device upstream) : upstream_(std::move(upstream)) {}

Pool::~Pool() { release_idle(); }

Device Pool::device() {
  return upstream_.is_cuda() ? Device::cuda(upstream_.index(), shared_from_this())
                             : Device::cpu(shared_from_this());
}

void* Pool::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  Block* best = nullptr;
  for (Block& block : blocks_) {
    if (block.idle_rounds == in_use || block.bytes < bytes) continue;
    if (block.bytes <= (best != nullptr ? best->bytes : largest_fit(bytes))) best = &block;
  }
  if (best != nullptr) {
    best->idle_rounds = in_use;
    return best->pointer;
  }
  blocks_.reserve(blocks_.size() + 1);
  void* pointer = try_upstream(with_room(bytes));
  if (pointer == nullptr &&
      std::ranges::count(blocks_, in_use, &Block::idle_rounds) < std::ssize(blocks_)) {
    release_idle();
    pointer = try_upstream(with_room(bytes));
  }
  if (pointer != nullptr) blocks_.push_back({pointer, with_room(bytes), in_use});
  return pointer;
}

void Pool::deallocate(void* pointer, std::size_t /*bytes*/) noexcept {
  const std::scoped_lock lock(mutex_);
  std::ranges::find(blocks_, pointer, &Block::pointer)->idle_rounds = 0;
  if (closed_) release_idle();
}

Pool::Bytes Pool::bytes() {
  const std::scoped_lock lock(mutex_);
  Bytes sums;
  for (const Block& block : blocks_)
    (block.idle_rounds == in_use ? sums.in_use : sums.idle) += block.bytes;
  return sums;
}

void Pool::end_round() noexcept {
  const std::scoped_lock lock(mutex_);
  for (Block& block : blocks_) block.idle_rounds += block.idle_rounds == in_use ? 0 : 1;
  release_idle(most_idle_rounds);
}

void Pool::release_idle(int rounds) noexcept {
  const std::scoped_lock lock(mutex_);
  std::erase_if(blocks_, [&](const Block& block) {
    if (block.idle_rounds < rounds) return false;
    detail::deallocate(upstream_, block.pointer, block.bytes);
    return true;
  });
}

void Pool::cut_idle_to(std::size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  std::ranges::sort(blocks_, {}, &Block::bytes);
  for (Block& block : blocks_) {
    if (block.idle_rounds == in_use) continue;
    if (block.bytes > bytes) block.idle_rounds = most_idle_rounds;
    bytes -= std::min(block.bytes, bytes);
  }
  release_idle(most_idle_rounds);
}

void Pool::close() noexcept {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  release_idle();
}

void* Pool::try_upstream(std::size_t bytes) {
  try {
    return detail::allocate(upstream_, bytes, "a block");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    return nullptr;  // the caller's error names what the block was for
  }
}

}  // namespace farfold::detail
