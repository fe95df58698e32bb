// A kernel of your own for the whole FMM, written once for the CPU and the GPU. It runs on a GPU if
// nvcc compiles this file, and its gradient is derived from its formula.

#include <array>
#include <cstdio>
#include <farfold/farfold.hpp>
#include <farfold/functor.hpp>
#include <random>

#include "shared_vector.hpp"

/// 1 / (1 + (r / width)^2), as a function of r^2.
struct Lorentzian {
  double width;

  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& r_squared) const {
    return 1.0 / (1.0 + r_squared / (width * width));
  }
};

int main() {
  using namespace farfold;
  constexpr int count = 20000;
  constexpr double tolerance = 1e-4;

  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): runs repeat
  std::uniform_real_distribution<float> uniform(-1, 1);
  SharedVector<std::array<float, 3>> points(count);
  SharedVector<float> charges(count);
  for (auto& point : points) point = {uniform(random), uniform(random), uniform(random)};
  for (float& charge : charges) charge = uniform(random);

  SharedVector<float> potential(count);
  SharedVector<std::array<float, 3>> gradient(count);
  const Device device = best_device();
  Fmm<float> fmm(device, make_kernel(Lorentzian{0.1}), {.tolerance = tolerance});
  fmm.set_points(points);
  fmm.apply({charges}, {potential, gradient});

  const ErrorEstimate error = fmm.estimate_error({charges}, {potential, gradient});
  std::printf("on %s, the potential errs by %.1e and the gradient by %.1e\n", device.name().c_str(),
              error.potential, error.gradient);
  return error.potential <= tolerance && error.gradient <= tolerance ? 0 : 1;
}
