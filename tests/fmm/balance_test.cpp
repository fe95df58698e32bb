#include "fmm/near/balance.hpp"

#include <cmath>
#include <random>

#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

using detail::balanced_box;
using detail::Box;

TEST(Balance, FillsLeavesAlikeForAnyNumberOfPoints) {
  constexpr std::int64_t leaf_size = 100;
  const Box cube{{-3, 0, 5}, {-2, 1, 6}};
  for (std::int64_t points = 50'000; points < 100'000'000; points += points / 10) {
    const Box box = balanced_box(cube, points, leaf_size);
    EXPECT_EQ(box.low, cube.low);
    double filling = static_cast<double>(points) * std::pow(detail::root_width(box), 3);
    while (filling > leaf_size) filling /= 8;
    EXPECT_GT(filling, 26) << points;
    EXPECT_LT(filling, 62) << points;
  }
}

TEST(Balance, LeavesFewOrFlatPointsAlone) {
  const Box cube{{0, 0, 0}, {1, 1, 1}};
  const Box plane{{0, 0, 0}, {1, 1, 0}};
  EXPECT_EQ(balanced_box(cube, 10'000, 100).high, cube.high);
  EXPECT_EQ(balanced_box(plane, 300'000, 100).high, plane.high);
}

TEST(Balance, NeedsARightHandSide) {
  EXPECT_THAT([] { Fmm<float>(Device::cpu(), Kernel::laplace(), {.right_hand_sides = 0}); },
              fails_with(ErrorCode::invalid_argument, "right_hand_sides is 0"));
}

class Balanced : public DeviceTest {};

TEST_P(Balanced, TreesForManySidesHaveFewerCellsAndTheSameResult) {
  constexpr std::ptrdiff_t count = 60'000;
  constexpr int nrhs = 9;
  constexpr double tolerance = 1e-2;
  std::mt19937 random(1);
  std::uniform_real_distribution<float> draw(-1, 1);
  std::vector<std::array<float, 3>> points(count);
  for (auto& point : points) point = {draw(random), draw(random), draw(random)};
  std::vector<float> charges(nrhs * count);
  for (float& charge : charges) charge = draw(random);
  const auto inputs = copy_to(device(), charges);
  detail::Buffer<float> potential(device(), charges.size(), "u");

  const auto cells_for = [&](int expected, std::ptrdiff_t given) {
    Fmm<float> fmm(device(), Kernel::laplace(),
                   {.tolerance = tolerance, .right_hand_sides = expected});
    fmm.set_points(points);
    const Inputs<float> in{.charges = {inputs.data(), given * count}};
    const Outputs<float> out{.potential = {potential.data(), given * count}};
    fmm.apply(in, out);
    EXPECT_LT(fmm.estimate_error(in, out, 200).potential, tolerance);
    return fmm.levels().back().cells;
  };
  EXPECT_LT(3 * cells_for(16, nrhs), 2 * cells_for(1, 1));
}

FARFOLD_ON_EACH_DEVICE(Balanced);

}  // namespace
}  // namespace farfold::test
