#include "machine/machine.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <new>

#include "machine/host.hpp"

namespace farfold::bench {
namespace {

class CpuMachine final : public Machine {
 public:
  [[nodiscard]] std::string name() const override { return cpu_name(); }
  [[nodiscard]] Stream stream() const override { return {}; }
  [[nodiscard]] double budget_seconds() const override { return 0.5; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    require_host_memory(bytes, "the values of one array");
    static constexpr std::align_val_t cache_line{64};
    return {::operator new(bytes, cache_line),
            [](void* array) { ::operator delete(array, cache_line); }};
  }

  std::shared_ptr<const void> resident(const void* host, std::size_t) override {
    return {host, [](const void*) {}};
  }

  /// In parallel, so that the pages lie near the threads that will write them.
  void zero(void* array, std::size_t bytes) override {
    constexpr std::size_t block = std::size_t{1} << 20;
#pragma omp parallel for
    for (std::size_t first = 0; first < bytes; first += block) {
      std::memset(static_cast<char*>(array) + first, 0,
                  std::min(bytes - first, std::size_t{block}));
    }
  }

  void copy_to_host(void* host, const void* array, std::size_t bytes) override {
    std::copy_n(static_cast<const char*>(array), bytes, static_cast<char*>(host));
  }

  double time(const std::function<void()>& work) override { return wall_seconds(work); }
};

}  // namespace

std::unique_ptr<Machine> make_machine([[maybe_unused]] const Device& device) {
#if FARFOLD_BENCH_CUDA
  if (device.is_cuda()) return make_cuda_machine(device.index());
#endif
  return std::make_unique<CpuMachine>();
}

double wall_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Timing time_repeatedly(Machine& machine, const std::function<void()>& work) {
  const double budget = machine.budget_seconds();
  constexpr std::size_t max_repeats = 2000;
  std::vector<double> times;
  double spent = 0;
  while (times.size() < max_repeats && spent < (times.size() < 3 ? 5 * budget : budget)) {
    times.push_back(machine.time(work));
    spent += times.back();
  }
  return {median(times), static_cast<int>(times.size())};
}

}  // namespace farfold::bench
