#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/side_stream.hpp"
#include "distributed/mailbox.hpp"
#include "distributed/partition.hpp"
#include "farfold/mpi_types.hpp"
#include "m2l/host_arrays.hpp"
#include "m2l/plan_state.hpp"
#include "m2l/schedule.hpp"

namespace farfold::detail {

/// One rank's share of M2L or of its transpose. Standard lists are symmetric, so both have the same
/// ghosts. `ranks`, `partition`, and `engines` or a copy, must outlive it.
template <class Real>
class DistributedProduct {
 public:
  /// Collective. Waits for `stream`.
  static std::unique_ptr<DistributedProduct> make(Ranks& ranks, const Partition& partition,
                                                  EngineCache<Real>& engines, Sense sense,
                                                  bool staged, Stream stream);

  /// Collective. Returns this rank's failure, after which it has still done its part in every
  /// exchange.
  std::exception_ptr run(const RightHandSides<Real>& vectors, Stream stream);

  /// Collective. Multiplies without writing the caller's locals, and judges the result of all
  /// ranks.
  Verdict trial(EngineCache<Real>& engines, const RightHandSides<Real>& vectors, Stream stream);

  [[nodiscard]] std::span<const LevelReport> levels() const noexcept { return reports_; }
  [[nodiscard]] std::size_t scratch_bytes() const noexcept;
  [[nodiscard]] Traffic traffic() const noexcept { return traffic_; }

 private:
  /// The passes of a `Part`, and where its cells start in the tables.
  struct BoundPart {
    std::vector<std::unique_ptr<Pass<Real>>> passes;
    std::int64_t first_source = 0, first_target = 0;
  };

  DistributedProduct(Ranks& ranks, const Partition& partition, const WireBases& bases,
                     EngineCache<Real>& engines, Sense sense, bool staged, Stream stream);

  void add_reports(std::span<const LevelReport> reports);
  void run_rhs(const Operands<Real>& operands, Stream stream, std::exception_ptr& failure);
  void multiply(const BoundPart& part, const Operands<Real>& operands, Stream stream);
  Operands<Real> operands_of(const BoundPart& part, const Operands<Real>& operands);

  Ranks& ranks_;
  const Partition& partition_;
  Device device_;
  Sense sense_;
  int input_size_, output_size_;
  Transport transport_;
  Mailbox<Real> outbox_, inbox_;
  std::unique_ptr<Neighbourhood> neighbourhood_;
  SideStream ghost_stream_;
  BoundPart interior_, boundary_;
  Buffer<Real> ghosts_;
  /// The own cells behind the tables. Sources are those that are sent, the interior's and the
  /// boundary's; in their table the ghosts follow.
  Buffer<std::int32_t> sources_, targets_;
  Buffer<Real*> source_table_, target_table_, inbox_table_;
  Buffer<std::byte> scratch_;
  std::optional<HostArrays<Real>> host_arrays_;
  std::vector<LevelReport> reports_;
  Traffic traffic_;
};

}  // namespace farfold::detail
