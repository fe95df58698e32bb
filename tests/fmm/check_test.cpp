// Errors that are planted in a good result, and how often the check finds them.

#include "fmm/check/check.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <numeric>

#include "fmm/harness.hpp"
#include "fmm/solver.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

constexpr double tolerance = 1e-3;

/// Potentials that are a thousand times better than the tolerance.
class Plantation {
 public:
  Plantation(const Device& device, const Points& sources, const Points& targets)
      : device_(device),
        solver_(detail::Setup(device, Kernel::laplace(), {.tolerance = tolerance / 1000}, false)),
        charges_(copy_to(device, signed_charges(sources.size()))),
        potential_(copy_to(device, Values(targets.size()))),
        check_(solver_.summation(), tolerance, detail::Check::Against::result) {
    solver_.set_points({sources.data(), false, std::ssize(sources)},
                       detail::PointArray{targets.data(), false, std::ssize(targets)}, {});
    solver_.apply(detail::Direction::forward, arrays(), {}, {});
    good_ = potential_.to_host();
  }

  /// With an error of `excess` times the bound, shared equally among the `victims`.
  bool passes(std::span<const std::size_t> victims, double excess) {
    Values values = good_;
    const double norm =
        std::sqrt(std::inner_product(good_.begin(), good_.end(), good_.begin(), 0.0));
    for (const std::size_t i : victims) {
      values[i] += excess * tolerance * norm / std::sqrt(static_cast<double>(victims.size()));
    }
    potential_ = copy_to(device_, values);
    return check_.run(device_, solver_.call(detail::Direction::forward, arrays(), {})).holds;
  }

  /// The share of the trials that pass, with so many victims drawn at random.
  double fooled(std::size_t count, double excess, int trials) {
    std::vector<std::size_t> all(good_.size());
    std::iota(all.begin(), all.end(), 0);
    int passed = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::ranges::shuffle(all, random_);
      passed += passes(std::span(all).first(count), excess) ? 1 : 0;
    }
    return static_cast<double>(passed) / trials;
  }

 private:
  detail::CallArrays arrays() {
    return solver_.check<double>(detail::Direction::forward, {charges_}, {potential_});
  }

  Device device_;
  detail::Solver solver_;
  detail::Buffer<double> charges_, potential_;
  detail::Check check_;
  Values good_;
  Random random_{1};  // NOLINT(bugprone-random-generator-seed)
};

class PlantedErrors : public DeviceTest {};

// FARFOLD_TRIALS=500 gives the table in docs/accuracy.md. On a GPU so few points get more targets.
TEST_P(PlantedErrors, FoolTheCheckOnlyAtFewTargets) {
  const char* const given = std::getenv("FARFOLD_TRIALS");
  const int trials = given != nullptr ? std::stoi(given) : 50;
  const Points points = make_points(Shape::cube, 20'000);
  Plantation cube(device(), points, points);
  EXPECT_EQ(cube.fooled(20'000, 0.2, 10), 1);
  for (const double excess : {1.1, 3.0, 100.0, 1000.0}) {
    std::cout << excess << " times the bound:";
    for (const std::size_t victims : {20'000, 6000, 2000, 600, 200, 20, 1}) {
      const double share = cube.fooled(victims, excess, trials);
      std::cout << ' ' << victims << ": " << share;
      // As 32 uniform draws would, with room for chance.
      const double unseen = std::pow(1 - static_cast<double>(victims) / 20'000, 32);
      EXPECT_LE(share, 1.5 * unseen + (victims == 20'000 ? 0 : 0.1));
      if (excess == 1000) {
        EXPECT_LE(share, 0.06);
      }
    }
    std::cout << '\n';
  }
}

TEST_P(PlantedErrors, AreFoundAtAnOutlierAndAtTheNearestTarget) {
  const Points sources = make_points(Shape::cube, 20'000);
  const Points targets = with(
      with(moved(make_points(Shape::cube, 20'000, 2), 1, {0.9, 0, 0}), {30, 9, 4}), {-7, 1, 1});
  Plantation outliers(device(), sources, targets);
  EXPECT_TRUE(outliers.passes({}, 0));
  EXPECT_FALSE(outliers.passes(std::array<std::size_t, 1>{20'000}, 3));

  Plantation apart(device(), sources, with(moved(sources, 1, {3, 0, 0}), {2.9, 0.5, 0.5}));
  EXPECT_TRUE(apart.passes({}, 0));
  EXPECT_FALSE(apart.passes(std::array<std::size_t, 1>{20'000}, 1.1));
}

/// Floats at their own sources, whose check begins with rough sums.
class FloatPlantation {
 public:
  FloatPlantation(const Device& device, const Point& period, bool float_points,
                  const Values& charges)
      : device_(device),
        solver_(detail::Setup(
            device, Kernel::laplace(),
            {.tolerance = 1e-5, .period = period, .neutralise = period != Point{}}, true)),
        charges_(copy_to(device, converted<float>(charges))),
        potential_(device, charges.size(), "the potential"),
        gradient_(device, charges.size(), "the gradient"),
        check_(solver_.summation(), tolerance, detail::Check::Against::result) {
    const Points points = make_points(Shape::cube, static_cast<int>(charges.size()));
    std::vector<float> floats;
    for (const Point& x : points) floats.insert(floats.end(), x.begin(), x.end());
    const void* const first =
        float_points ? static_cast<const void*>(floats.data()) : points.data();
    solver_.set_points({first, float_points, std::ssize(points)}, std::nullopt, {});
    solver_.apply(detail::Direction::forward, arrays(), {}, {});
    good_ = gradient_.to_host();
  }

  /// With gradients that are too large by `excess` times the tolerance.
  detail::Finding judge(double excess) {
    auto values = good_;
    for (auto& vector : values) {
      for (float& value : vector) value *= static_cast<float>(1 + excess * tolerance);
    }
    gradient_ = copy_to(device_, values);
    return check_.run(device_, solver_.call(detail::Direction::forward, arrays(), {}));
  }

 private:
  detail::CallArrays arrays() {
    return solver_.check<float>(detail::Direction::forward, {charges_}, {potential_, gradient_});
  }

  Device device_;
  detail::Solver solver_;
  detail::Buffer<float> charges_, potential_;
  detail::Buffer<std::array<float, 3>> gradient_;
  detail::Check check_;
  std::vector<std::array<float, 3>> good_;
};

TEST_P(PlantedErrors, AreMeasuredByRoughSums) {
  for (const auto& [period, float_points] :
       {std::pair{Point{}, true}, {{}, false}, {{1, 1, 1}, true}}) {
    FloatPlantation cube(device(), period, float_points, signed_charges(3000));
    EXPECT_LT(cube.judge(0).excess, 0.1);
    EXPECT_TRUE(cube.judge(0.2).holds);
    EXPECT_FALSE(cube.judge(1.1).holds);
    // A sample follows the result's last bits, and one alone scatters by a third.
    constexpr int samples = 6;
    double norm = 0;
    for (int seed = 0; seed < samples; ++seed) {
      FloatPlantation other(device(), period, float_points, signed_charges(3000, seed));
      norm = std::hypot(norm, other.judge(0.2).excess);
    }
    EXPECT_NEAR(norm / std::sqrt(samples), 0.2, 0.06);
  }
}

FARFOLD_ON_EACH_DEVICE(PlantedErrors);

}  // namespace
}  // namespace farfold::test
