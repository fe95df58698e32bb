// Long runs and many threads.

#include <gtest/gtest.h>
#include <malloc.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <thread>

#include "farfold/farfold.hpp"
#include "fmm/harness.hpp"
#include "load/floats.hpp"
#include "load/settings.hpp"
#include "support/allocators.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#if FARFOLD_WITH_CUDA
#include "support/streams.hpp"
#endif

namespace farfold::test {
namespace {

using detail::Buffer;

class EnduranceSweep : public DeviceTest {};
FARFOLD_ON_EACH_DEVICE(EnduranceSweep);

/// In bytes.
struct Usage {
  double allocator, heap, card;
};

Usage usage(const Device& device, const CountingAllocator& allocator) {
  const auto heap = mallinfo2();
  Usage now{static_cast<double>(allocator.live_bytes),
            static_cast<double>(heap.uordblks + heap.hblkhd), 0};
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    now.card = static_cast<double>(total - free);
  }
#endif
  (device.is_cuda() ? now.card : now.heap) -= now.allocator;
  return now;
}

TEST_P(EnduranceSweep, CyclesOfNewPointsKeepMemoryFlat) {
  const std::int64_t cycles = setting("CYCLES", 300);
  const auto allocator = std::make_shared<CountingAllocator>(device());
  // malloc counts the small blocks that each thread caches as in use.
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const Deadline deadline;
  std::int64_t done = 0;
  Usage early{};
  Usage late{};
  {
    // Its operators depend on the root's width, so it has to let go of old ones.
    Solver<float> solver(device(allocator), Kernel::plummer(0.1),
                         {.tolerance = 0.05, .leaf_size = 16});
    const Operators operators(Kernel::laplace(), 1, {2, 1e-2});
    M2L<float> m2l(device(allocator), operators, Interactions::from_cells(full_level(2)));
    Random random(setting("SEED", 0));
    constexpr int most_points = 1000;
    const auto charges = copy_to(device(), Floats(most_points, 1));
    auto potential = copy_to(device(), Floats(most_points));
    const auto cycle = [&](const Points& points) {
      solver.fmm.set_points(points);
      solver.fmm.apply({{charges.data(), points.size()}}, {{potential.data(), points.size()}});
    };
    const auto all_else = [&](const Points& points) {
      solver.set_points(points);
      solver.expect_accurate(ones(points.size()));
      solver.set_targets(moved(points, 0.9));
      EXPECT_GT(solver.apply_transposed(ones(points.size())).potential[0], 0);
      const Octree tree(points, {.leaf_size = 8, .device = device(allocator)});
      m2l.set_interactions(Interactions::from_cells(tree.cells(), {device(allocator)}));
      Buffer<float> locals(device(allocator), 8 * tree.nodes().size(), "a test");
      m2l.apply(random_floats(device(), locals.size()), locals, {}, {.overwrite = true});
      detail::synchronize(device());
    };
    // What a plan holds depends on its latest points, so measure after the same ones.
    const auto settle = [&] {
      const Points points = make_points(Shape::lattice, 512);
      cycle(moved(points, 100));
      for (int round = 0; round < 8; ++round) all_else(points);
      EXPECT_GT(solver.m2l_pairs(), 0);
      return usage(device(), *allocator);
    };
    for (; done < cycles && !deadline.has_passed(); ++done) {
      if (done == cycles / 4) early = settle();
      const Shape shape = all_shapes[random() % all_shapes.size()];
      const int count = 300 + static_cast<int>(random() % 400);
      const Points points = moved(make_points(shape, count, random()),
                                  std::pow(3, std::sin(static_cast<double>(done) / 1000)));
      cycle(points);
      if (done % 50 == 0) all_else(points);
      if (done % 2500 == 2499) std::cout << done + 1 << " cycles so far\n" << std::flush;
    }
    late = settle();
  }
  omp_set_num_threads(threads);
  std::cout << done << " cycles: the allocator's bytes went from " << early.allocator << " to "
            << late.allocator << ", other host memory grew by " << late.heap - early.heap
            << " and other device memory by " << late.card - early.card << '\n';
  EXPECT_EQ(done, cycles);
  EXPECT_EQ(allocator->live_bytes, 0U);
  EXPECT_LE(late.allocator, 1.25 * early.allocator);
  // Lists of another length may call for one more set of operators, of 160 kB. The driver has
  // caches of its own, and takes device memory in blocks of 2 MiB.
  EXPECT_LE(late.heap - early.heap, device().is_cuda() ? 1 << 20 : 1 << 18);
  EXPECT_LE(late.card - early.card, 8 << 20);
}

/// Plans on `operators` and applies, many times over, all on a stream of its own.
Floats work_alone(const Device& device, const Operators& operators, int worker) {
  Stream stream;
#if FARFOLD_WITH_CUDA
  std::optional<OwnStream> own;
  if (device.is_cuda()) stream = own.emplace().get();
#endif
  constexpr std::array methods = {Method::folded, Method::gemm, Method::gemv_batched,
                                  Method::reference};
  Floats results;
  const auto keep = [&](const Buffer<float>& values) {
    std::ranges::copy(values.to_host(stream), std::back_inserter(results));
  };
  M2L<float> m2l(device, operators, Interactions::from_cells(full_level(2)), {methods[worker % 4]});
  Fmm<float> fmm(device, Kernel::laplace(), {.tolerance = 1e-2, .leaf_size = 20});
  for (std::int64_t round = 0; round < setting("ROUNDS", 2); ++round) {
    const Points points = make_points(all_shapes[worker % 3], 600, 8 * round + worker);
    const Octree tree(points, {.leaf_size = 20, .device = device, .stream = stream});
    m2l.set_interactions(Interactions::from_cells(tree.cells(), {.stream = stream}), stream);
    const auto multipoles = random_floats(device, tree.nodes().size() * operators.nodes());
    Buffer<float> locals(device, multipoles.size(), "a test");
    m2l.apply(multipoles, locals, stream, {.overwrite = true});
    m2l.apply_transposed(multipoles, locals, stream);
    fmm.set_points(points, stream);
    const auto charges = random_floats(device, points.size());
    Buffer<float> potential(device, points.size(), "a test");
    fmm.apply({charges}, {potential}, stream);
    keep(locals);
    keep(potential);
  }
  return results;
}

TEST_P(EnduranceSweep, EightThreadsShareColdOperatorsAndGetTheBitsOfOne) {
  constexpr int workers = 8;
  const auto cold = [] { return Operators(Kernel::yukawa(2), 1, {3, 1e-3}); };
  std::vector<Floats> results(2 * workers);
  {
    const Operators shared = cold();
    std::array<std::jthread, workers> threads;
    for (int i = 0; i < workers; ++i) {
      threads[i] = std::jthread([&, i] {
        omp_set_num_threads(2);
        results[i] = work_alone(device(), shared, i);
      });
    }
  }
  const Operators shared = cold();
#pragma omp parallel for num_threads(workers)
  for (int i = 0; i < workers; ++i) results[workers + i] = work_alone(device(), shared, i);
  const Operators alone = cold();
  for (int i = 0; i < workers; ++i) {
    const Floats expected = work_alone(device(), alone, i);
    EXPECT_TRUE(results[i] == expected && results[workers + i] == expected) << "thread " << i;
  }
}

}  // namespace
}  // namespace farfold::test
