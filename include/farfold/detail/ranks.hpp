#pragma once

// All that plans across ranks ask of MPI. src/mpi provides it through MPI's C interface, and Python
// through mpi4py, so that neither this library nor the Python module is tied to one MPI.

#include <cstddef>
#include <memory>
#include <span>

namespace farfold::detail {

/// Messages are counted in units of this size, so that an `int` reaches 64 GiB.
inline constexpr int unit_bytes = 32;

/// One message for each of some ranks.
struct Messages {
  void* data;
  std::span<const int> counts, starts;  ///< in units
};

/// The ranks that one rank trades ghosts with.
class Neighbourhood {
 public:
  virtual ~Neighbourhood() = default;

  /// The arrays of both must last until `wait` returns.
  virtual void start(const Messages& sent, const Messages& received) = 0;
  /// Lets MPI move data, without waiting.
  virtual void progress() = 0;
  virtual void wait() = 0;
};

/// A communicator of our own. Its reductions and trades are collective.
class Ranks {
 public:
  virtual ~Ranks() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  [[nodiscard]] virtual bool takes_device_memory() const = 0;

  virtual void minimum(std::span<double> values) = 0;
  virtual void sum(std::span<double> values) = 0;
  /// Fewer than 2^31 bytes.
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;
  /// One number for each rank, and one from each.
  virtual void trade_counts(std::span<const int> sent, std::span<int> received) = 0;
  virtual void trade(const Messages& sent, const Messages& received) = 0;
  /// Not collective. Only one of them may be under way at a time.
  virtual std::unique_ptr<Neighbourhood> neighbourhood(std::span<const int> sources,
                                                       std::span<const int> destinations) = 0;
};

}  // namespace farfold::detail
