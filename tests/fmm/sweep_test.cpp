// The tolerance, over kernels, inputs and precisions.

#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "fmm/harness.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

struct Request {
  std::string device;
  std::string kernel;
  int digits;
  bool in_float = false;
  bool derivatives = false;
  /// Whether the tolerance may be beyond the highest order.
  bool may_be_direct = false;

  friend std::ostream& operator<<(std::ostream& out, const Request& request) {
    return out << request.device << '_' << request.kernel << (request.in_float ? "_f32_" : "_f64_")
               << request.digits << "_digits" << (request.derivatives ? "_derivatives" : "");
  }
};

/// Each has its own scale within the inputs' unit cube.
Kernel built_in(const std::string& name) {
  if (name == "yukawa") return Kernel::yukawa(3);
  if (name == "gaussian") return Kernel::gaussian(0.3);
  if (name == "plummer") return Kernel::plummer(0.05);
  return Kernel::laplace();
}

/// Signed charges and positive ones, each kind judged alone.
template <class Real>
void expect_tolerance(Solver<Real>& solver, std::size_t right_hand_sides) {
  Values charges = signed_charges(right_hand_sides * solver.problem.sources.size());
  for (const char* kind : {"signed", "positive"}) {
    SCOPED_TRACE(kind);
    solver.expect_accurate(charges);
    for (double& charge : charges) charge = std::abs(charge);
  }
}

template <class Real>
void sweep_shapes(const Request& request) {
  // The default leaves of high orders would hold so few points with no far field at all.
  Solver<Real> solver(request.device == "cuda" ? Device::cuda() : Device::cpu(),
                      built_in(request.kernel),
                      {.tolerance = std::stod("1e-" + std::to_string(request.digits)),
                       .derivatives = request.derivatives,
                       .leaf_size = 60});
  for (const Shape shape : all_shapes) {
    SCOPED_TRACE(name_of(shape));
    solver.set_points(make_points(shape, shape == Shape::line ? 1500 : 5000));
    EXPECT_TRUE(solver.m2l_pairs() > 0 || request.may_be_direct);
    expect_tolerance(solver, 1);
  }
}

class ToleranceSweep : public testing::TestWithParam<Request> {};

TEST_P(ToleranceSweep, MeetsTheDirectSum) {
  const Request& request = GetParam();
  if (request.device == "cuda") FARFOLD_NEED_GPU();
  request.in_float ? sweep_shapes<float>(request) : sweep_shapes<double>(request);
}

std::vector<Request> requests() {
  std::vector<Request> all;
  for (const std::string device : {"cpu", "cuda"}) {
    for (const std::string kernel : {"laplace", "yukawa", "gaussian", "plummer"}) {
      const bool laplace = kernel == "laplace";
      // The host builds the same operators for both devices, which is dear for many levels.
      const int most_digits = laplace ? 12 : device == "cpu" ? 10 : 8;
      for (int digits = 2; digits <= most_digits; digits += laplace ? 1 : 2) {
        all.push_back({device, kernel, digits, false, false, digits > (laplace ? 10 : 8)});
      }
      for (const int digits : {3, 5}) {
        all.push_back({device, kernel, digits, true});
        all.push_back({device, kernel, digits, digits == 3, true});
      }
    }
    all.push_back({device, "laplace", 4, true, true});
    all.push_back({device, "laplace", 5, true, true});
    all.push_back({device, "laplace", 8, false, true});
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(On, ToleranceSweep, testing::ValuesIn(requests()),
                         testing::PrintToStringParamName());

class RandomSweep : public DeviceTest {};

/// Up to three clouds of random shapes, sizes and places, some of them twice.
Points random_scene(Random& random) {
  Points points;
  for (auto clouds = 1 + random() % 3; clouds > 0; --clouds) {
    const Shape shape = all_shapes[random() % all_shapes.size()];
    const int count = static_cast<int>(std::pow(40, 1 + uniform(random)));
    const double size = std::pow(30, uniform(random) - 1);
    const Points cloud = make_points(shape, count, random());
    points = joined(points, moved(cloud, size, uniform_point(random)));
    if (random() % 8 == 0) points = joined(points, points);
  }
  return points;
}

template <class Real>
void sweep_scenes(const Device& device, std::uint64_t seed) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  Random random(seed);
  Solver<Real> solver(device, seed % 3 == 0 ? Kernel::plummer(0.01) : Kernel::laplace(),
                      {.tolerance = 1e-3,
                       .derivatives = seed % 3 == 1,
                       .near_radius = seed % 4 == 0 ? 0.01 : 0,
                       .leaf_size = 1 + random() % 40});
  std::int64_t pairs = 0;
  for (int step = 0; step < 12; ++step) {
    SCOPED_TRACE("step " + std::to_string(step));
    const Points points = random_scene(random);
    if (step % 3 == 0) solver.set_points(points);
    if (step % 3 == 1) solver.set_targets(points);
    if (step % 3 == 2) solver.set_points(points, random_scene(random));
    // A small cloud acts from afar by its net charge, which one draw may bring close to zero.
    expect_tolerance(solver, 4);
    pairs += solver.m2l_pairs();
  }
  EXPECT_GT(pairs, 0);
}

TEST_P(RandomSweep, ScenesMeetTheTolerance) {
  for (std::uint64_t seed = 0; seed < 12; seed += 2) {
    sweep_scenes<double>(device(), seed);
    sweep_scenes<float>(device(), seed + 1);
  }
}

FARFOLD_ON_EACH_DEVICE(RandomSweep);

}  // namespace
}  // namespace farfold::test
