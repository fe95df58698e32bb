// Products on a GPU that other work keeps busy. It delays some warps and loads by far more than
// others, so a missing wait or fence changes the bits.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <latch>
#include <stop_token>
#include <thread>

#include "farfold/farfold.hpp"
#include "fmm/harness.hpp"
#include "load/settings.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#include "support/streams.hpp"

namespace farfold::test {
namespace {

using detail::Buffer;

/// Each lane has a cache line of its own.
__global__ void scatter(float* values, std::size_t count) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count / 4; i += threads) {
    values[4 * i * 7919 % count] += 1;
  }
}

/// With one to four small blocks a multiprocessor, which leave room for others.
void keep_busy(const std::stop_token& stop, std::latch* started) {
  int multiprocessors = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  Buffer<float> values(Device::cuda(), 1 << 24, "a test");
  const OwnStream stream;
  const auto round = [&] {
    for (const int blocks : {4, 1, 4, 2}) {
      scatter<<<blocks * multiprocessors, 128, 0, stream.get()>>>(values.data(), values.size());
    }
    check(cudaStreamSynchronize(stream.get()));
  };
  round();
  started->count_down();
  while (!stop.stop_requested()) round();
}

template <class Real>
__global__ void compare(const Real* a, const Real* b, std::size_t count, int* differs) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count && a[i] != b[i]) *differs = 1;
}

/// Expects `product(input, output, stream)` to give the bits that it gave on an idle GPU. Two
/// inputs take turns, since a read that comes too early would otherwise find the right values.
template <class Real>
void expect_same_bits(std::size_t input_size, std::size_t output_size, const auto& product) {
  const OwnStream stream;
  const auto input = [&](int seed) {
    return copy_to(Device::cuda(), converted<Real>(signed_charges(input_size, seed)));
  };
  const auto output = [&] { return Buffer<Real>(Device::cuda(), output_size, "a test"); };
  const std::array inputs = {input(1), input(2)};
  std::array expected = {output(), output()};
  std::array results = {output(), output()};
  const std::int64_t repeats = setting("REPEATS", 100);
  auto differs = copy_to(Device::cuda(), std::vector<int>(repeats + 1));
  const auto note = [&](const Buffer<Real>& a, const Buffer<Real>& b, std::int64_t at) {
    compare<<<output_size / 256 + 1, 256, 0, stream.get()>>>(a.data(), b.data(), output_size,
                                                             differs.data() + at);
  };
  for (const int i : {0, 1}) product(inputs[i], expected[i], stream.get());
  note(expected[0], expected[1], repeats);
  ASSERT_EQ(differs.to_host(stream.get()).back(), 1);

  std::latch started(1);
  const std::jthread other_work(keep_busy, &started);
  started.wait();
  for (std::int64_t first = 0; first + 1 < repeats; first += 2) {
    for (const int i : {0, 1}) product(inputs[i], results[i], stream.get());
    for (const int i : {0, 1}) note(results[i], expected[i], first + i);
  }
  const std::vector<int> changed = differs.to_host(stream.get());
  EXPECT_EQ(std::count(changed.begin(), changed.end() - 1, 1), 0) << "of " << repeats;
}

template <class Real>
void repeat_m2l(int order, double tolerance, const M2LOptions& options = {}) {
  // Large levels stream their operators. The modes of small ones could stay in a cache.
  for (const int level : {2, 4, 5}) {
    const Cells cells = full_level(level);
    const Operators operators(Kernel::laplace(), 1, {order, tolerance});
    M2L<Real> m2l(Device::cuda(), operators, Interactions::from_cells(cells), options);
    const LevelReport& report = m2l.levels()[0];
    SCOPED_TRACE(testing::Message() << "level " << level << ", rank " << report.rank << " with "
                                    << report.full_precision_rank << " in full precision");
    const std::size_t size = cells.size() * operators.nodes();
    expect_same_bits<Real>(size, size, [&](const auto& in, auto& out, Stream stream) {
      m2l.apply(in, out, stream, {.overwrite = true, .check = false});
    });
  }
}

/// Potentials and gradients, each time on a new tree of the same points.
template <class Real>
void repeat_fmm(const Kernel& kernel, Shape shape, int count, const FmmOptions& options) {
  const auto points = copy_to(Device::cuda(), make_points(shape, count));
  const std::size_t size = points.size() * options.right_hand_sides * kernel.source_components() *
                           (kernel.is_complex() ? 2 : 1);
  Fmm<Real> fmm(Device::cuda(), kernel, options);
  expect_same_bits<Real>(size, 4 * size, [&](const auto& in, auto& out, Stream stream) {
    auto* const gradient = reinterpret_cast<std::array<Real, 3>*>(out.data() + size);
    fmm.set_points(points, stream);
    fmm.apply({in}, {{out.data(), size}, {gradient, size}}, stream, {.check = false});
  });
  EXPECT_FALSE(fmm.levels().empty());
}

class Contention : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(On, Contention, testing::Values("cuda"),
                         [](const auto& test) { return test.param; });

// The ranks differ, and so do the tiles of the streamed product.

TEST_P(Contention, LeavesTheBitsOfM2LInFloat) {
  repeat_m2l<float>(4, 1e-3);
  repeat_m2l<float>(5, 1e-4);
  repeat_m2l<float>(6, 1e-5);
  repeat_m2l<float>(7, 1e-6);
  repeat_m2l<float>(5, 1e-4, {.reduced_precision = false});
}

TEST_P(Contention, LeavesTheBitsOfM2LInDouble) {
  repeat_m2l<double>(5, 1e-4);
  repeat_m2l<double>(6, 1e-5);
  repeat_m2l<double>(8, 1e-7);
  repeat_m2l<double>(5, 1e-4, {.reduced_precision = false});
}

TEST_P(Contention, LeavesTheBitsOfGemm) {
  repeat_m2l<float>(5, 1e-4, {Method::gemm});
  repeat_m2l<double>(6, 1e-5, {Method::gemm});
}

TEST_P(Contention, LeavesTheBitsOfManyRightHandSides) {
  repeat_fmm<double>(Kernel::laplace(), Shape::cube, 1'000'000,
                     {.tolerance = 1e-6, .derivatives = true, .right_hand_sides = 16});
}

TEST_P(Contention, LeavesTheBitsOfEachKindOfFmm) {
  constexpr int count = 200'000;
  repeat_fmm<float>(Kernel::laplace(), Shape::plummer, 5 * count, {});
  repeat_fmm<double>(Kernel::laplace(), Shape::sphere, count, {.tolerance = 1e-10});
  repeat_fmm<float>(Kernel::stokeslet(), Shape::cube, count, {.tolerance = 1e-3});
  repeat_fmm<float>(Kernel::helmholtz(100), Shape::sphere, count, {.tolerance = 1e-3});
  for (const Period& period : {Period(1, 1, 1), Period({1, 0, 0}, {0.3, 1, 0}, {0.2, 0.4, 1})}) {
    repeat_fmm<float>(Kernel::laplace(), Shape::cube, count,
                      {.period = period, .neutralise = true});
  }
}

}  // namespace
}  // namespace farfold::test
