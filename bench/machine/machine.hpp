#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "farfold/device.hpp"

namespace farfold::bench {

/// The bench's own arrays, stream and clock on one device.
class Machine {
 public:
  virtual ~Machine() = default;

  /// The model of the card or of the CPU.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Stream stream() const = 0;
  /// How long to repeat a measurement.
  [[nodiscard]] virtual double budget_seconds() const = 0;

  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  /// A host array as the device can read it. The CPU borrows it.
  [[nodiscard]] virtual std::shared_ptr<const void> resident(const void* host,
                                                             std::size_t bytes) = 0;
  virtual void zero(void* array, std::size_t bytes) = 0;
  /// Waits for the stream.
  virtual void copy_to_host(void* host, const void* array, std::size_t bytes) = 0;

  /// The seconds that the device spends on what `work` puts on the stream.
  virtual double time(const std::function<void()>& work) = 0;

  template <class T>
  std::vector<T> to_host(std::span<const T> array) {
    std::vector<T> host(array.size());
    copy_to_host(host.data(), array.data(), array.size_bytes());
    return host;
  }
};

std::unique_ptr<Machine> make_machine(const Device& device);
/// Defined only in a build with CUDA.
std::unique_ptr<Machine> make_cuda_machine(int index);

double wall_seconds(const std::function<void()>& work);

double median(std::vector<double> values);

struct Timing {
  double seconds;  ///< the median
  int repeats;
};

/// Repeats `work` for about the machine's budget: three times at least, unless that takes five
/// budgets.
Timing time_repeatedly(Machine& machine, const std::function<void()>& work);

}  // namespace farfold::bench
