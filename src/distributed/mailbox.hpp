#pragma once

// The way of one rank's ghosts: into messages, across, and back to nodal values.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "distributed/codec.hpp"
#include "distributed/message_layout.hpp"

namespace farfold::detail {

/// How the ghosts of both ends travel.
struct Transport {
  WireBases bases;
  int values;   ///< reals an expansion
  bool staged;  ///< through a copy in pinned memory, for MPI
  /// Sends nodal values in place of modes, for the same ghosts in the same order.
  bool nodal = false;
};

/// The messages that a rank sends, or those that it receives.
template <class Real>
class Mailbox {
 public:
  /// `side` is `Side::source` for sending. The device is current, here and below. Waits for
  /// `stream`.
  Mailbox(const Device& device, std::span<const Halo::Entry> entries, const Transport& transport,
          Side side, Stream stream);

  [[nodiscard]] std::span<const int> peers() const { return peers_; }
  /// The `Halo::Entry::index` behind each place of the tables below.
  [[nodiscard]] std::span<const std::int32_t> cells() const { return cells_; }
  [[nodiscard]] std::int64_t bytes() const { return layout_.bytes(); }
  [[nodiscard]] Messages messages();

  // Neither waits for `stream`.
  void pack(const Real* const* multipoles, Stream stream);
  void unpack(Real* const* multipoles, Stream stream);

 private:
  /// The places of the tables that share a basis.
  struct Run {
    std::int64_t first, count;
    Codec<Real> codec;
  };

  std::vector<int> peers_;
  MessageLayout layout_;
  std::vector<std::int32_t> cells_;
  std::vector<Run> runs_;
  Buffer<Real> wire_;
  Buffer<Real*> places_;  ///< in `wire_`
  std::shared_ptr<void> pinned_;
};

}  // namespace farfold::detail
