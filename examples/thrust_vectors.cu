// The FMM between Thrust calls: on your vectors, in your stream, and with memory from your
// allocator.

#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/inner_product.h>
#include <thrust/mr/allocator.h>
#include <thrust/mr/memory_resource.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <farfold/farfold.hpp>
#include <memory>
#include <new>
#include <random>
#include <vector>

using Point = std::array<float, 3>;

/// Stands for your program's pool. This one only keeps count.
struct Memory final : thrust::mr::memory_resource<thrust::device_ptr<void>> {
  std::size_t allocations = 0;
  std::size_t bytes_in_use = 0;

  pointer do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* array = nullptr;
    if (cudaMalloc(&array, bytes) != cudaSuccess) throw std::bad_alloc();
    ++allocations;
    bytes_in_use += bytes;
    return pointer(array);
  }

  void do_deallocate(pointer array, std::size_t bytes, std::size_t /*alignment*/) override {
    cudaFree(array.get());
    bytes_in_use -= bytes;
  }
};

template <class T>
using Vector = thrust::device_vector<T, thrust::mr::allocator<T, Memory>>;

/// Lends that memory to farfold.
class Lender final : public farfold::Allocator {
 public:
  explicit Lender(Memory& memory) : memory_(memory) {}

  void* allocate(std::size_t bytes) override { return memory_.allocate(bytes, 64).get(); }
  void deallocate(void* array, std::size_t bytes) noexcept override {
    memory_.deallocate(Memory::pointer(array), bytes, 64);
  }

 private:
  Memory& memory_;
};

/// A unit charge spread over the unit sphere has the energy 1/2.
bool check_sphere(Memory& memory, cudaStream_t stream) {
  constexpr int count = 200000;
  std::mt19937 random;
  std::normal_distribution<float> normal;
  std::vector<Point> host_points(count);
  for (Point& point : host_points) {
    point = {normal(random), normal(random), normal(random)};
    const float length = std::hypot(point[0], point[1], point[2]);
    for (float& coordinate : point) coordinate /= length;
  }
  const Vector<Point> points(host_points.begin(), host_points.end(), &memory);
  Vector<float> charges(count, &memory);
  Vector<float> potential(count, &memory);
  const std::size_t for_vectors = memory.bytes_in_use;

  const auto device = farfold::Device::cuda(0, std::make_shared<Lender>(memory));
  farfold::Fmm<float> fmm(device, farfold::Kernel::laplace(), {.tolerance = 1e-4});
  fmm.set_points(points, stream);
  const std::size_t for_farfold = memory.bytes_in_use - for_vectors;
  const std::size_t allocations = memory.allocations;

  // With the check off, the host waits only for the last of the three.
  const auto in_stream = thrust::cuda::par_nosync.on(stream);
  thrust::fill(in_stream, charges.begin(), charges.end(), 1.0F / count);
  fmm.apply({.charges = charges}, {.potential = potential}, stream, {.check = false});
  const double energy =
      thrust::inner_product(in_stream, charges.begin(), charges.end(), potential.begin(), 0.0) / 2;

  std::printf("energy %.5f; farfold borrowed %zu bytes\n", energy, for_farfold);
  return std::abs(energy - 0.5) < 5e-4 && for_farfold > 0 && memory.allocations == allocations;
}

int main() try {
  if (farfold::Device::cuda_count() == 0) {
    std::puts("no GPU");
    return 77;
  }
  cudaStream_t stream = nullptr;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) return 1;
  Memory memory;
  const bool right = check_sphere(memory, stream);
  cudaStreamDestroy(stream);
  return right && memory.bytes_in_use == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
