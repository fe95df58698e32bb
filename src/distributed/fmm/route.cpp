#include "distributed/fmm/route.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"

namespace farfold::detail {
namespace {

constexpr std::int64_t slots_a_unit = unit_bytes / sizeof(float);

std::vector<std::int64_t> starts_of(std::span<const int> counts) {
  std::vector<std::int64_t> starts{0};
  for (const int count : counts)
    starts.push_back(starts.back() + round_up<std::int64_t>(count, slots_a_unit));
  if (starts.back() > INT32_MAX) {
    fail(ErrorCode::unsupported, "one rank would trade ", starts.back(), " points: use more ranks");
  }
  return starts;
}

}  // namespace

Route Route::make(Ranks& ranks, std::span<const int> counts) {
  Route route;
  together(ranks, [&] { route.received_counts_.resize(ranks.size()); });
  ranks.trade_counts(counts, route.received_counts_);
  together(ranks, [&] {
    route.rank_ = ranks.rank();
    route.sent_starts_ = starts_of(counts);
    route.received_starts_ = starts_of(route.received_counts_);
    for (int rank = 0; rank < ranks.size(); ++rank) {
      if (counts[rank] != 0 || route.received_counts_[rank] != 0) route.peers_.push_back(rank);
    }
    route.neighbourhood_ = ranks.neighbourhood(route.peers_, route.peers_);
  });
  return route;
}

std::vector<std::int32_t> Route::filled_received_slots() const {
  std::vector<std::int32_t> slots;
  slots.reserve(received_slots());
  for (const int peer : peers_) {
    for (int i = 0; i < received_counts_[peer]; ++i) {
      slots.push_back(static_cast<std::int32_t>(received_starts_[peer] + i));
    }
  }
  return slots;
}

std::int64_t Route::senders() const {
  return std::ranges::count_if(
      peers_, [&](int peer) { return peer != rank_ && received_counts_[peer] != 0; });
}

Route::Trip Route::trip(std::int64_t item_bytes, bool back) const {
  Trip way{neighbourhood_.get(), {}, {}};
  const auto bytes = [&](const std::vector<std::int64_t>& starts, int peer) {
    return (starts[peer + 1] - starts[peer]) * item_bytes;
  };
  for (const int peer : peers_) {
    way.sent.add(bytes(back ? received_starts_ : sent_starts_, peer) / unit_bytes, "the points");
    way.received.add(bytes(back ? sent_starts_ : received_starts_, peer) / unit_bytes,
                     "the points");
  }
  way.own_bytes = bytes(sent_starts_, rank_);
  return way;
}

}  // namespace farfold::detail
