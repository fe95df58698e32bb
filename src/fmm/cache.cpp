#include "fmm/cache.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <list>
#include <mutex>
#include <utility>

#include "core/memory_reserve.hpp"
#include "farfold/evaluate.hpp"
#include "physics/evaluate.hpp"
#include "physics/traced.hpp"

namespace farfold {
namespace detail {
namespace {

/// A kernel's graphs and programs take about so many times the bytes of its key.
constexpr std::size_t setup_over_key = 32;

struct Idle {
  std::unique_ptr<Store> store;
  std::size_t bytes;
};

/// Stores are freed outside the lock, since that waits for their devices.
struct Cache {
  std::mutex mutex;
  std::list<Idle> idle;  ///< the most recently used first
  std::uint64_t clearings = 0;

  /// Removes the oldest stores, until the others fit.
  std::list<Idle> cut_to(std::size_t most) {
    auto first = idle.begin();
    for (; first != idle.end() && first->bytes <= most; ++first) most -= first->bytes;
    std::list<Idle> removed;
    removed.splice(removed.end(), idle, first, idle.end());
    return removed;
  }
};

std::atomic<std::size_t> limit = std::size_t{4} << 30;

bool clear();

/// It is never destroyed: at exit CUDA may be gone, and other threads may still be in a call. The
/// child of a fork leaves its parent's alone, whose locks may be held and whose GPU it cannot use.
Cache& cache() {
  static Cache* own = nullptr;
  [[maybe_unused]] static const int once = [] {
    own = new Cache;
    set_memory_reserve(clear);
    return pthread_atfork(nullptr, nullptr, [] { own = new Cache; });
  }();
  return *own;
}

/// So that no fork finds it half made.
[[maybe_unused]] const Cache& made_early = cache();

/// False if it was empty.
bool clear() {
  std::list<Idle> removed;
  const std::scoped_lock lock(cache().mutex);
  ++cache().clearings;
  removed.swap(cache().idle);
  return !removed.empty();
}

}  // namespace

std::unique_ptr<Store> Store::take(const Device& device) {
  const std::scoped_lock lock(cache().mutex);
  std::list<Idle>& idle = cache().idle;
  const auto found = std::ranges::find_if(idle, [&](const Idle& each) {
    const Device& its = each.store->upstream_;
    return its.index() == device.index() && its.allocator() == device.allocator();
  });
  auto store = found == idle.end() ? std::make_unique<Store>(device) : std::move(found->store);
  if (found != idle.end()) idle.erase(found);
  store->clearings_ = cache().clearings;
  return store;
}

void Store::put_back(std::unique_ptr<Store> store) {
  store->shrink_to(limit);
  const std::size_t bytes = store->bytes();
  std::list<Idle> removed;
  const std::scoped_lock lock(cache().mutex);
  if (store->clearings_ != cache().clearings || bytes > limit) return;
  cache().idle.push_front({std::move(store), bytes});
  removed = cache().cut_to(limit);
}

std::shared_ptr<const Setup> Store::setup(const Kernel& kernel, const FmmOptions& options,
                                          bool is_float, bool is_derivative) {
  // A plain callable may give other values next time, or refer to what is gone by then.
  const bool is_pure = KernelAccess::shape(kernel).formula != nullptr;
  AccuracyMemo* const memo = is_pure ? &accuracy_ : nullptr;
  const std::string kernel_key = is_pure ? identity(kernel) : "";
  const auto get = [&](const FmmOptions& of, bool derivative,
                       const auto& make) -> std::shared_ptr<const Setup> {
    if (!is_pure) return make();
    std::string key = key_of(is_float, derivative);
    for_each_option(of, [&](std::string_view, const auto& value) { add_to_key(key, value); });
    return setups_.get(key + kernel_key, make);
  };
  // All boxes share what the kernel's sums have prepared.
  FmmOptions plain = options;
  plain.period = {};
  plain.neutralise = plain.host_arrays = false;
  auto open = get(plain, false, [&] {
    return std::make_shared<const Setup>(pool_->device(), kernel, plain, is_float, memo);
  });
  if (options.period == Period() && !options.neutralise && !options.host_arrays) return open;
  return get(options, is_derivative,
             [&] { return std::make_shared<const Setup>(*open, options, is_derivative, memo); });
}

std::size_t Store::kept_bytes() const {
  return sizeof(Store) + pool_->bytes().in_use + accuracy_.bytes() +
         setup_over_key * setups_.bytes([](const auto&) { return 0; });
}

std::size_t Store::bytes() const {
  return kept_bytes() + pool_->bytes().idle + host_pool_->bytes().idle;
}

// Working memory is quicker to get again than operators, but old ones leave it half of the room.
// A call that refines uses two sets.
void Store::shrink_to(std::size_t most) {
  if (bytes() <= most) return;
  trees_.clear();
  host_pool_->release_idle();
  Memo<Operators>& operators = accuracy_.operators;
  while (operators.size() != 0 && kept_bytes() > (operators.size() > 2 ? most / 2 : most)) {
    operators.drop_oldest();
  }
  pool_->cut_idle_to(most - std::min(kept_bytes(), most));
}

}  // namespace detail

std::size_t cache_bytes() {
  const std::scoped_lock lock(detail::cache().mutex);
  std::size_t sum = 0;
  for (const detail::Idle& each : detail::cache().idle) sum += each.bytes;
  return sum;
}

std::size_t cache_limit() { return detail::limit; }

void set_cache_limit(std::size_t bytes) {
  std::list<detail::Idle> removed;
  const std::scoped_lock lock(detail::cache().mutex);
  detail::limit = bytes;
  removed = detail::cache().cut_to(bytes);
}

void clear_cache() { detail::clear(); }

}  // namespace farfold
