#pragma once

// What a rank's targets need of the other ranks' sources: the near points themselves, and for each
// cell further away its multipole, as charges at its nodes. All of them are ghosts.

#include <cstdint>
#include <memory>

#include "distributed/fmm/multipoles.hpp"
#include "distributed/fmm/proxy_rule.hpp"
#include "distributed/fmm/shares.hpp"

namespace farfold::detail {

class Ghosts {
 public:
  struct Task {
    const Device& device;
    const SharedSpace& space;
    ProxyRule& rule;
    const OwnPoints& senders;
    const OwnPoints& receivers;
    int components;  ///< of a sender
    Stream stream;
  };

  /// Collective. Waits for the stream.
  Ghosts(Ranks& ranks, const Task& task);

  [[nodiscard]] const Route& route() const { return route_; }
  /// Those that this rank receives.
  [[nodiscard]] const Sites& sites() const { return sites_; }
  /// On any rank.
  [[nodiscard]] bool exist() const { return exist_; }
  [[nodiscard]] bool have_proxies() const { return have_proxies_; }

  /// From the senders' inputs to the route's slots, which have charges.
  void pack(const Device& device, const SourceValues& inputs, const Bundle& slots, Stream stream);
  void unpack(const Device& device, const Bundle& slots, const Bundle& inputs, Stream stream) const;

 private:
  /// Items, and the slots that they go to.
  struct Picks {
    Buffer<std::int32_t> items, slots;
  };

  Route route_;
  Sites sites_;
  bool exist_ = false, have_proxies_ = false;
  std::unique_ptr<ProxyMultipoles> multipoles_;
  Picks points_, proxies_;
  Buffer<std::int32_t> slots_of_ghosts_;
};

}  // namespace farfold::detail
