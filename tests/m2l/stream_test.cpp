// Streams, graphs and the kinds of CUDA memory.

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "m2l/variant.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/streams.hpp"

namespace farfold::test {
namespace {

/// A plan with its arrays on the GPU, and a stream that does not wait for the null stream.
template <class Real>
struct Scene {
  explicit Scene(const Variant& variant)
      : m2l(variant.device(), problem.operators, problem.lists, variant.options),
        bound(variant.bound(problem.operators)) {}

  void apply(M2LApplyOptions options = {}) { m2l.apply(multipoles, locals, stream.get(), options); }

  /// Enqueues the filling of the multipoles, which hold zeros until then.
  void fill() {
    check(cudaMemcpyAsync(multipoles.data(), charges.data(), charges.bytes(), cudaMemcpyDefault,
                          stream.get()));
  }

  /// Waits for the stream alone, and expects the far field `times` over.
  void expect_field(int times) const {
    EXPECT_LT(relative_error(converted<double>(locals.to_host(stream.get())),
                             scaled(reference_locals(problem), times)),
              bound);
  }

  Problem problem{laplace_operators(), joined(full_level(1), block({3, 1, 1, 1}, 4))};
  std::vector<Real> zeros = std::vector<Real>(problem.local_count());
  detail::Buffer<Real> charges = copy_to(Device::cuda(), converted<Real>(problem.multipoles));
  detail::Buffer<Real> multipoles = copy_to(Device::cuda(), zeros);
  detail::Buffer<Real> locals = copy_to(Device::cuda(), zeros);
  OwnStream stream;
  M2L<Real> m2l;
  double bound;
};

class Streams : public VariantTest {
 protected:
  template <class Body>
  static void in_scene(Body body) {
    if (GetParam().precision == Precision::f32) {
      body(Scene<float>(GetParam()));
    } else {
      body(Scene<double>(GetParam()));
    }
  }
};

TEST_P(Streams, OrderTheWorkAfterTheCallersOwn) {
  for (const bool checked : {false, true}) {
    in_scene([&](auto&& scene) {
      scene.apply();  // of zeros: loading a kernel for the first time may wait for all streams
      scene.stream.stall();
      scene.fill();
      scene.apply({.check = checked});
      scene.expect_field(1);
    });
  }
}

TEST_P(Streams, CaptureAFirstApplyInAGraph) {
  in_scene([](auto&& scene) {
    const Graph graph(scene.stream, [&] { scene.apply(); });

    scene.fill();
    for (const int launches : {1, 2}) {
      graph.launch();
      scene.expect_field(launches);
    }
  });
}

TEST(Graphs, On_cuda_OutliveARefinement) {
  if (Device::cuda_count() == 0) GTEST_SKIP() << "no GPU";
  Problem problem(Operators(Kernel::laplace(), 1, {5, 1e-3}), block({3, 1, 1, 1}, 5));
  problem.multipoles = neutral_multipoles(5, problem.sources.size());
  M2L<double> m2l(Device::cuda(), problem.operators, problem.lists);
  const auto multipoles = copy_to(Device::cuda(), problem.multipoles);
  auto locals = copy_to(Device::cuda(), Values(problem.local_count()));
  const OwnStream stream;
  const auto apply = [&] { m2l.apply(multipoles, locals, stream.get(), {.overwrite = true}); };
  const Graph graph(stream, apply);

  graph.launch();
  const Values guess = locals.to_host(stream.get());
  EXPECT_GT(relative_error(guess, reference_locals(problem)), 1e-3);
  apply();
  EXPECT_LT(relative_error(locals.to_host(stream.get()), reference_locals(problem)), 1e-3);
  graph.launch();
  EXPECT_EQ(locals.to_host(stream.get()), guess);
}

std::vector<Variant> cuda_variants() {
  std::vector<Variant> variants = all_variants();
  std::erase_if(variants, [](const Variant& variant) { return !variant.cuda; });
  return variants;
}

INSTANTIATE_TEST_SUITE_P(On, Streams, testing::ValuesIn(cuda_variants()),
                         testing::PrintToStringParamName());

TEST(ManagedMemory, SuitsPlansOn_cuda_AndOnTheCpu) {
  FARFOLD_NEED_GPU();
  const Problem problem(laplace_operators(), full_level(2));
  const std::size_t length = problem.local_count();
  void* pointer = nullptr;
  check(cudaMallocManaged(&pointer, 2 * length * sizeof(double)));
  const std::unique_ptr<void, decltype(&cudaFree)> owner(pointer, cudaFree);
  const std::span multipoles(static_cast<double*>(pointer), length);
  const std::span locals(multipoles.data() + length, length);
  std::ranges::copy(problem.multipoles, multipoles.begin());
  for (const Device& device : {Device::cuda(), Device::cpu()}) {
    std::ranges::fill(locals, 0);
    M2L<double> m2l(device, problem.operators, problem.lists);
    m2l.apply(multipoles, locals);
    check(cudaDeviceSynchronize());
    EXPECT_LT(relative_error({locals.begin(), locals.end()}, reference_locals(problem)), 1e-3);
  }
}

TEST(SecondDevice, LeavesTheCurrent_cuda_DeviceUnchanged) {
  FARFOLD_NEED_GPU();
  if (Device::cuda_count() < 2) GTEST_SKIP() << "unverified: this machine has one GPU";
  const Problem problem(laplace_operators(), full_level(2));
  const Device second = Device::cuda(1);
  check(cudaSetDevice(0));
  M2L<double> m2l(second, problem.operators, problem.lists);
  const auto multipoles = copy_to(second, problem.multipoles);
  auto locals = copy_to(second, Values(problem.local_count()));
  m2l.apply(multipoles, locals);
  int current = -1;
  check(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);
  EXPECT_LT(relative_error(locals.to_host(), reference_locals(problem)), 1e-3);
}

}  // namespace
}  // namespace farfold::test
