#include <cmath>
#include <limits>

#include "cpu/loops.hpp"
#include "folding.hpp"
#include "kernels/fixture.hpp"

namespace farfold::test {
namespace {

using namespace detail::cpu;
using detail::sign_flips;

class Modes : public TargetTest {};

constexpr int width = 64;
constexpr int stride = 96;

template <class Real>
void check_siblings(Direction direction) {
  SmallIntegers random;
  auto values = random.array<Real>(8 * stride);
  const auto signs = random.array<Real>(8 * width);
  std::vector<Real> expected = values.to_host();
  for (int a = 0; a < width; ++a) {
    for (int to = 0; to < 8; ++to) {
      Real& sum = expected[to * stride + a] = 0;
      for (int from = 0; from < 8; ++from) {
        const int octant = direction == Direction::to_classes ? from : to;
        const Real term = signs.data()[octant * width + a] * values.data()[from * stride + a];
        sum += sign_flips(from, to) ? -term : term;
      }
    }
  }
  loops<Real>().transform_siblings({values.data(), stride, width}, signs.data(), direction);
  EXPECT_EQ(values.to_host(), expected);
}

TEST_P(Modes, SiblingTransformEqualsPlainLoops) {
  for (const Direction direction : {Direction::to_classes, Direction::to_octants}) {
    check_siblings<float>(direction);
    check_siblings<double>(direction);
  }
}

template <class T>
void check_sums(int count) {
  constexpr int families = 5;
  SmallIntegers random;
  const auto sources = random.array<T>(9 * stride);
  auto sums = random.array<T>(count * families * width);
  std::vector<Neighbour> neighbours(count * families);
  for (Neighbour& neighbour : neighbours) neighbour = {random() + 4, 0.25F * random()};
  loops<double, T>().sum_neighbours(
      {count, neighbours, sources.data(), stride, sums.data(), width});

  for (int row = 0; row < count * families; ++row) {
    for (int mode = 0; mode < width * modes_in<T>; ++mode) {
      const auto at = [&](const T* modes) {
        return mode_of(modes[mode / modes_in<T>], mode % modes_in<T>);
      };
      double expected = 0;
      for (int s = 0; s < count; ++s) {
        const auto [source, factor] = neighbours[row % families * count + s];
        expected += (sign_flips(s, row / families) ? -factor : factor) *
                    at(sources.data() + source * stride);
      }
      ASSERT_EQ(at(sums.data() + row * width), expected) << "row " << row << ", mode " << mode;
    }
  }
}

TEST_P(Modes, SumsOverNeighboursEqualPlainLoops) {
  for (const int count : {2, 4, 8}) {
    check_sums<BfloatPair>(count);
    check_sums<float>(count);
    check_sums<double>(count);
  }
}

/// Rounding to nearest moves a value by at most 2^-`bits` of itself.
template <class T, class Real>
void check_shortening(int exponent, int bits) {
  constexpr int short_width = width / modes_in<T>;
  SmallIntegers random;
  auto values = random.array<Real>(8 * stride);
  auto shortened = random.array<T>(8 * short_width);
  for (Real& value : std::span(values.data(), values.size())) {
    value = std::ldexp(value / 3 + Real(random()) / 71, exponent);
  }
  values.data()[5 * stride + 37] = std::ldexp(Real{-3}, exponent);
  const FamilyRows<Real> from{values.data(), stride, width};
  const FamilyRows<T> to{shortened.data(), short_width, short_width};

  const Real unit = loops<Real>().find_unit(from);
  ASSERT_EQ(unit, std::ldexp(Real{2}, exponent));
  loops<Real, T>().shorten(from, unit, to);
  for (int row = 0; row < 8; ++row) {
    for (int mode = 0; mode < width; ++mode) {
      const double expected = from[row][mode] / unit;
      ASSERT_NEAR(mode_of(to[row][mode / modes_in<T>], mode % modes_in<T>), expected,
                  std::ldexp(std::abs(expected), -bits));
    }
  }
}

TEST_P(Modes, ShorteningRoundsToNearestOnAnyScale) {
  for (const int exponent : {-110, 0, 120}) check_shortening<BfloatPair, float>(exponent, 8);
  for (const int exponent : {-1000, 0, 1000}) {
    check_shortening<BfloatPair, double>(exponent, 8);
    check_shortening<float, double>(exponent, 24);
  }
}

template <class Real>
void check_units() {
  using Limits = std::numeric_limits<Real>;
  Array<Real> values(Device::cpu(), width, "a test");
  for (const Real value :
       {Real{0}, Limits::denorm_min(), Limits::max(), -Limits::infinity(), Limits::quiet_NaN()}) {
    std::fill_n(values.data(), width, value);
    const Real unit = loops<Real>().find_unit({values.data(), width, width, 1});
    EXPECT_TRUE(unit > 0 && std::isnormal(unit) && std::isnormal(1 / unit)) << value;
  }
}

TEST_P(Modes, UnitsAndTheirInversesAreNormalWhateverTheValues) {
  check_units<float>();
  check_units<double>();
}

FARFOLD_ON_EVERY_TARGET(Modes);

}  // namespace
}  // namespace farfold::test
