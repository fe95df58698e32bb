// Streams, graphs, and where arrays live.

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "farfold/direct_sum.hpp"
#include "farfold/stages.hpp"
#include "fmm/functors.hpp"
#include "fmm/harness.hpp"
#include "support/arrays.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/streams.hpp"

namespace farfold::test {
namespace {

/// The grid on a GPU, with charges that are zero until `fill`.
struct Scene {
  explicit Scene(std::optional<std::int64_t> leaf_size)
      : fmm(device, Kernel::laplace(), {.leaf_size = leaf_size}) {
    fmm.set_points(points);
    EXPECT_FALSE(fmm.levels().empty());
  }

  template <class T>
  void enqueue_copy(detail::Buffer<T>& to, const detail::Buffer<T>& from) const {
    check(cudaMemcpyAsync(to.data(), from.data(), from.bytes(), cudaMemcpyDefault, stream.get()));
  }

  void fill() { enqueue_copy(charges, units); }
  void apply() { fmm.apply({charges}, {potential, gradient}, stream.get()); }

  /// Waits for the stream alone.
  void expect_corner(double times) const {
    EXPECT_NEAR(potential.to_host(stream.get())[0] / corner_potential, times, 1e-3 * times);
  }

  /// Captures `work`, fills, and runs it.
  template <class Work>
  void capture_and_launch(Work work) {
    const Graph graph(stream, work);
    fill();
    for (int launch = 0; launch < 2; ++launch) graph.launch();
    check(cudaStreamSynchronize(stream.get()));
  }

  Device device = Device::cuda();
  detail::Buffer<Point> points = copy_to(device, grid());
  detail::Buffer<double> units = copy_to(device, ones(points.size()));
  detail::Buffer<double> charges = copy_to(device, Values(points.size()));
  detail::Buffer<double> potential = copy_to(device, Values(points.size()));
  detail::Buffer<Point> gradient = copy_to(device, Points(points.size()));
  OwnStream stream;
  Fmm<double> fmm;
};

TEST(Streams, CaptureAPeriodic_cuda_ProductUnlessItChecksTheNetCharge) {
  FARFOLD_NEED_GPU();
  Scene scene(std::nullopt);
  Fmm<double> checking(scene.device, Kernel::laplace(), {.period = {17, 17, 17}});
  checking.set_points(scene.points);
  scene.fmm =
      Fmm<double>(scene.device, Kernel::laplace(), {.period = {17, 17, 17}, .neutralise = true});
  scene.fmm.set_points(scene.points);
  scene.apply();
  scene.capture_and_launch([&] {
    EXPECT_THAT([&] { checking.apply({scene.charges}, {scene.potential}, scene.stream.get()); },
                fails_with(ErrorCode::unsupported, "net charge"));
    scene.apply();
  });
  // Wigner's simple cubic crystal.
  EXPECT_NEAR(scene.potential.to_host(scene.stream.get())[0], -2.837297479481, 3e-3);
}

TEST(Streams, CaptureTheFirst_cuda_GradientOfAFunctor) {
  FARFOLD_NEED_GPU();
  Scene scene(std::nullopt);
  // NVRTC compiles it during the capture.
  scene.fmm = Fmm<double>(scene.device, by_nvcc(Radial{Radial::logarithm}));
  scene.fmm.set_points(scene.points);
  scene.capture_and_launch([&] { scene.apply(); });
  const Points captured = scene.gradient.to_host(scene.stream.get());
  scene.fmm.apply({scene.charges}, {scene.potential, scene.gradient}, scene.stream.get(),
                  {.check = false});
  EXPECT_NE(captured[0], Point{});
  EXPECT_EQ(captured, scene.gradient.to_host(scene.stream.get()));
}

TEST(Streams, OrderThe_cuda_WorkAfterTheCallersOwn) {
  FARFOLD_NEED_GPU();
  for (const auto leaf_size : leaf_sizes) {
    Scene scene(leaf_size);
    scene.apply();  // of zeros: loading a kernel for the first time may wait for all streams
    scene.stream.stall();
    scene.fill();
    scene.apply();
    scene.expect_corner(1);

    const auto doubled = copy_to(scene.device, moved(grid(), 2));
    scene.stream.stall();
    scene.enqueue_copy(scene.points, doubled);
    scene.fmm.set_points(scene.points, scene.stream.get());
    scene.stream.stall();
    scene.apply();
    EXPECT_LT(scene.fmm.estimate_error({scene.charges}, {scene.potential}, 100, scene.stream.get())
                  .potential,
              1e-4);
    scene.expect_corner(0.5);

    const auto original = copy_to(scene.device, grid());
    scene.stream.stall();
    scene.enqueue_copy(scene.points, original);
    direct_sum(scene.device, Kernel::laplace(), scene.points, {scene.charges}, {scene.potential},
               {.stream = scene.stream.get()});
    scene.expect_corner(1);
  }
}

TEST(Streams, CaptureAFirstApplyInA_cuda_Graph) {
  FARFOLD_NEED_GPU();
  for (const auto leaf_size : leaf_sizes) {
    Scene scene(leaf_size);
    scene.capture_and_launch([&] { scene.apply(); });
    scene.expect_corner(1);
  }
}

TEST(Streams, KeepA_cuda_GraphValidWhileThePlanRefines) {
  FARFOLD_NEED_GPU();
  Scene scene(20);
  const Graph graph(scene.stream, [&] { scene.apply(); });
  EXPECT_FALSE(scene.fmm.measured_error());
  const auto replay = [&] {
    scene.fill();
    graph.launch();
    return scene.potential.to_host(scene.stream.get());
  };
  const Values before = replay();

  const int guess = scene.fmm.levels()[0].order;
  Values salt = ones(scene.points.size());
  for (std::size_t i = 0; i < salt.size(); i += 2) salt[i] = -1;
  const auto ions = copy_to(scene.device, salt);
  scene.fmm.apply({ions}, {scene.potential, scene.gradient}, scene.stream.get());
  EXPECT_GT(scene.fmm.levels()[0].order, guess);
  EXPECT_EQ(replay(), before);
  scene.expect_corner(1);
}

TEST(Streams, CaptureTheStagesInA_cuda_Graph) {
  FARFOLD_NEED_GPU();
  Scene scene(std::nullopt);
  Stages<double> stages(scene.device, Operators(Kernel::laplace(), 32, {.order = 4}), {0, 0, 0},
                        Cells{{1, 0, 0, 0}, {0, 0, 0, 0}});
  stages.set_points(scene.points, std::vector<int>(scene.points.size()));
  auto expansions = copy_to(scene.device, Values(128));
  const auto work = [&] {
    stages.p2m({scene.charges}, expansions, scene.stream.get());
    stages.m2m(expansions, scene.stream.get());
    stages.l2l(expansions, scene.stream.get());
    stages.l2p(expansions, {scene.potential}, scene.stream.get());
  };
  scene.capture_and_launch(work);
  const Values captured = scene.potential.to_host();
  EXPECT_NE(captured, Values(captured.size()));
  work();
  EXPECT_EQ(scene.potential.to_host(scene.stream.get()), captured);
}

TEST(MemorySpaces, OfPointsAreFreeButNotThoseOf_cuda_Fields) {
  FARFOLD_NEED_GPU();
  Scene scene(std::nullopt);
  const Points points = grid();
  const Values charges = ones(points.size());
  Values potential(points.size());
  scene.fmm.set_points(points, scene.points);
  EXPECT_THAT([&] { scene.fmm.apply({charges}, {scene.potential}); },
              fails_with(ErrorCode::wrong_memory, "charges"));
  EXPECT_THAT([&] { scene.fmm.apply({scene.charges}, {potential}); },
              fails_with(ErrorCode::wrong_memory, "potential"));
  scene.fill();
  scene.apply();
  scene.expect_corner(1);

  Fmm<double> on_cpu(Device::cpu(), Kernel::laplace());
  on_cpu.set_points(scene.points);
  EXPECT_THAT([&] { on_cpu.apply({scene.charges}, {potential}); },
              fails_with(ErrorCode::wrong_memory, "charges"));
  on_cpu.apply({charges}, {potential});
  EXPECT_NEAR(potential[0] / corner_potential, 1, 1e-3);
}

TEST(SecondDevice, LeavesTheCurrent_cuda_DeviceUnchanged) {
  FARFOLD_NEED_GPU();
  if (Device::cuda_count() < 2) GTEST_SKIP() << "unverified: this machine has one GPU";
  check(cudaSetDevice(0));
  for (const auto leaf_size : leaf_sizes) {
    Solver<double> solver(Device::cuda(1), Kernel::laplace(), {.leaf_size = leaf_size});
    solver.set_points(grid());
    EXPECT_NEAR(solver.apply(ones(4913)).potential[0] / corner_potential, 1, 1e-3);
    solver.expect_accurate_far_field();
  }
  int current = -1;
  check(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);
}

}  // namespace
}  // namespace farfold::test
