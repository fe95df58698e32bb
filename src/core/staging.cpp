#include "core/staging.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"

namespace farfold::detail {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{2} << 20;
/// What a thread packs at a time.
constexpr std::size_t share_bytes = std::size_t{128} << 10;
constexpr const char* doing = "copying a host array";

/// Consecutive items.
struct Part {
  std::int64_t first, count;
};

/// Cuts `items` into parts of at most `bytes`, or of one item.
class Parts {
 public:
  Parts(Staging::Items items, std::size_t bytes)
      : items_(items.count),
        size_(static_cast<std::int64_t>(std::max<std::size_t>(bytes / items.item_bytes, 1))) {}

  [[nodiscard]] std::int64_t count() const { return ceil_div(items_, size_); }
  Part operator[](std::int64_t i) const { return {i * size_, std::min(size_, items_ - i * size_)}; }

 private:
  std::int64_t items_, size_;
};

void visit_in_parallel(Part chunk, std::size_t item_bytes, std::byte* memory,
                       const Staging::Visit& visit) {
  const Parts shares({chunk.count, item_bytes}, share_bytes);
#pragma omp parallel for schedule(static) if (shares.count() > 1)
  for (std::int64_t i = 0; i < shares.count(); ++i) {
    visit(chunk.first + shares[i].first, shares[i].count, memory + shares[i].first * item_bytes);
  }
}

}  // namespace

Staging::Staging(const Device& device)
    : copies_(device), ring_(runtime::pin(ring_chunks * chunk_bytes, "staging host arrays")) {
  std::ranges::generate(arrived_, runtime::make_event);
}

std::byte* Staging::place(std::int64_t chunk) const {
  return static_cast<std::byte*>(ring_.get()) + chunk % ring_chunks * chunk_bytes;
}

std::byte* Staging::await(std::int64_t chunk) const {
  runtime::synchronize(arrived_[chunk % ring_chunks], doing);
  return place(chunk);
}

void Staging::copy(std::int64_t chunk, void* to, const void* from, std::size_t bytes) const {
  runtime::copy(to, from, bytes, copies_.stream(), doing);
  runtime::record(arrived_[chunk % ring_chunks], copies_.stream(), doing);
}

void Staging::upload(void* to, Items items, const Visit& pack, Stream consumer) {
  const Parts chunks(items, chunk_bytes);
  for (std::int64_t i = 0; i < chunks.count(); ++i) {
    std::byte* const chunk = await(i);
    visit_in_parallel(chunks[i], items.item_bytes, chunk, pack);
    copy(i, static_cast<std::byte*>(to) + chunks[i].first * items.item_bytes, chunk,
         chunks[i].count * items.item_bytes);
  }
  copies_.join(consumer);
}

void Staging::download(const void* from, Items items, const Visit& unpack, Stream producer) {
  const Parts chunks(items, chunk_bytes);
  static_cast<void>(copies_.fork(producer));
  for (std::int64_t i = 0, asked = 0; i < chunks.count(); ++i) {
    for (; asked < std::min(i + ring_chunks, chunks.count()); ++asked) {
      copy(asked, place(asked),
           static_cast<const std::byte*>(from) + chunks[asked].first * items.item_bytes,
           chunks[asked].count * items.item_bytes);
    }
    visit_in_parallel(chunks[i], items.item_bytes, await(i), unpack);
  }
}

}  // namespace farfold::detail
