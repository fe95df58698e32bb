#pragma once

// Items of one size that go from every rank to some others, and may come back.

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "distributed/message_layout.hpp"
#include "farfold/detail/agreement.hpp"

namespace farfold::detail {

/// An item has a slot at each end. Those of one peer are consecutive, and padded so that its
/// message is a whole number of units.
class Route {
 public:
  /// The messages of one way along it.
  struct Trip {
    Neighbourhood* peers = nullptr;
    MessageLayout sent, received;
    std::int64_t own_bytes = 0;  ///< that a rank sends to itself

    void start(void* from, void* to) const { peers->start(sent.at(from), received.at(to)); }
  };

  Route() = default;
  /// Collective. `counts` has the items for each rank.
  static Route make(Ranks& ranks, std::span<const int> counts);

  [[nodiscard]] std::int64_t first_sent_slot(int rank) const { return sent_starts_[rank]; }
  [[nodiscard]] std::int64_t sent_slots() const { return sent_starts_.back(); }
  [[nodiscard]] std::int64_t received_slots() const { return received_starts_.back(); }
  /// Those that hold an item.
  [[nodiscard]] std::vector<std::int32_t> filled_received_slots() const;
  /// The other ranks that it receives from.
  [[nodiscard]] std::int64_t senders() const;

  /// For items that are a multiple of 4 bytes.
  [[nodiscard]] Trip trip(std::int64_t item_bytes, bool back = false) const;

  /// Collective. Takes a host array of the sent slots to one of the received slots.
  template <class T>
  [[nodiscard]] std::vector<T> carry(Ranks& ranks, std::vector<T>& sent) const {
    std::vector<T> received;
    Trip way;
    together(ranks, [&] {
      received.resize(received_slots());
      way = trip(sizeof(T));
    });
    way.start(sent.data(), received.data());
    way.peers->wait();
    return received;
  }

 private:
  int rank_ = 0;
  std::vector<int> peers_, received_counts_;
  std::vector<std::int64_t> sent_starts_{0}, received_starts_{0};  ///< [rank + 1]
  std::unique_ptr<Neighbourhood> neighbourhood_;
};

/// Collective. Gives every rank the items of all, and where each one's begin and the last one's
/// end.
template <class T>
  requires(sizeof(T) % unit_bytes == 0)
std::pair<std::vector<T>, std::vector<int>> gather_on_all(Ranks& ranks, std::vector<T>& own) {
  constexpr int units = sizeof(T) / unit_bytes;
  std::vector<int> sent, counts, zeros;
  together(ranks, [&] {
    sent.assign(ranks.size(), static_cast<int>(own.size()) * units);
    counts = zeros = std::vector<int>(ranks.size());
  });
  ranks.trade_counts(sent, counts);
  MessageLayout layout;
  std::pair<std::vector<T>, std::vector<int>> all;
  together(ranks, [&] {
    for (const int count : counts) layout.add(count, "the summaries of all ranks");
    all.first.resize(layout.units / units);
    for (const int start : layout.starts) all.second.push_back(start / units);
    all.second.push_back(layout.units / units);
  });
  ranks.trade({own.data(), sent, zeros}, layout.at(all.first.data()));
  return all;
}

}  // namespace farfold::detail
